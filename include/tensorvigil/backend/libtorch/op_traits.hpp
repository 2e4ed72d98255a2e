#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/function_schema.h>
#include <ATen/record_function.h>

#include <tensorvigil/analyze/ops/family.hpp>
#include <tensorvigil/core/hints.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::libtorch {

enum class op_nature : std::uint8_t {
  /// A marker of the profiler, or an op that only runs others. What it runs is watched.
  transparent,
  /// It computes no value: a view, a copy, a selection, a fill. Its output may hold memory that was
  /// never written, or a mask, and a bad value in it is found by the next op that computes.
  moves,
  casts,
  /// It works value by value or picks among them, so the infinities of a mask pass through.
  carries,
  /// A product of matrices, a normalisation or a loss, which no mask passes through.
  mixes
};

struct op_traits {
  std::string type; ///< without "aten::"
  op_nature nature = op_nature::transparent;
  activation_kind activation = activation_kind::unknown;
  std::size_t arguments = 0;
  std::size_t returns = 0;
  std::vector<std::size_t> written = {}; ///< arguments, by position
  std::vector<std::string> argument_names = {};
  ops::family family = ops::family::other;
};

/// `base` has no leading or trailing underscore.
inline op_nature nature_of(std::string_view base, bool gives_a_view) noexcept {
  if (matches("to|to_copy|copy|type_as|autocast_to_*", base)) {
    return op_nature::casts;
  }
  constexpr std::string_view moving[] = {
      "empty*|new_*|zero|zeros*|ones*|full*|fill*|scalar_tensor|resize*|set|lift*|*_copy|*_view",
      "clone|cat|concat*|*stack|repeat*|tile|flip*|roll|triu|tril|diag*|*pad*|pin_memory",
      "index|index_select|index_put*|index_fill|gather|take*|put|scatter|*_scatter|where",
      "masked_fill|masked_select|foreach_zero|unsafe_*|rot90|*shuffle|block_diag|chunk_cat",
      // These give or touch a tensor as it is, though their schemas do not say so.
      "data|set_data|record_stream|retain_grad|atleast_?d|broadcast_tensors|meshgrid|lazy_clone",
      "copy_from*|reshape_from_tensor|*flatten_dense_tensors|from_file",
      // A collective returns before its results have arrived.
      "c10d*"};
  for (const std::string_view pattern : moving) {
    if (gives_a_view || matches(pattern, base)) {
      return op_nature::moves;
    }
  }
  // addmm can add a mask too, but is nearly always a linear layer.
  return matches("*linear|matmul|mm|addmm|bmm|mv|dot|einsum|conv*|*norm|embedding*|*loss*|*entropy*"
                 "|lstm*|gru*|rnn*|addmv|addbmm|addmm_*|*_mm|*_mm_*|*_matmul|tensordot|vdot|inner"
                 "|*_conv*|*batch_norm*",
                 base)
             ? op_nature::mixes
             : op_nature::carries;
}

inline op_traits traits_from(const c10::FunctionSchema& schema) {
  std::string_view name = schema.name();
  name.remove_prefix(name.starts_with("aten::") ? 6 : 0);
  op_traits traits{.type = std::string(name),
                   .arguments = schema.arguments().size(),
                   .returns = schema.returns().size()};
  traits.family = ops::family_of(name);
  for (std::size_t index = 0; index < traits.arguments; ++index) {
    traits.argument_names.push_back(schema.arguments()[index].name());
    const c10::AliasInfo* const alias = schema.arguments()[index].alias_info();
    if (alias != nullptr && alias->isWrite()) {
      traits.written.push_back(index);
    }
  }
  if (traits.returns == 0 && traits.written.empty()) {
    return traits;
  }
  name.remove_prefix(name.starts_with('_') ? 1 : 0);
  name.remove_suffix(name.ends_with('_') ? 1 : 0);
  const bool aliases = traits.returns != 0 && schema.returns()[0].alias_info() != nullptr;
  const bool only_marks =
      matches("*squeeze|t|transpose|swap*|as_strided|detach|requires_grad", name);
  traits.nature = nature_of(name, only_marks || (aliases && traits.written.empty()));
  for (const auto kind : {activation_kind::relu, activation_kind::sigmoid, activation_kind::tanh}) {
    traits.activation = name == name_of(kind) ? kind : traits.activation;
  }
  return traits;
}

/// Asking LibTorch for a schema copies it, so each thread remembers what it has asked.
class op_catalogue {
public:
  /// Null for what is transparent.
  const op_traits* find(const at::RecordFunction& call) {
    key_.assign(call.name()).append(".").append(call.overload_name());
    const op_traits* traits = known_.find(key_);
    if (traits == nullptr) {
      const std::optional<c10::FunctionSchema> schema = call.operator_schema();
      op_traits* const place = schema ? known_.find_or_add(key_) : nullptr;
      traits = place != nullptr ? &(*place = traits_from(*schema)) : nullptr;
    }
    return traits != nullptr && traits->nature != op_nature::transparent ? traits : nullptr;
  }

private:
  name_table<op_traits> known_;
  std::string key_;
};

} // namespace tensorvigil::detail::libtorch
