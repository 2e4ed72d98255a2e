#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <ATen/core/ivalue.h>

#include <tensorvigil/backend/libtorch/op_traits.hpp>
#include <tensorvigil/backend/libtorch/session.hpp>
#include <tensorvigil/core/op_call.hpp>

namespace tensorvigil::detail::libtorch {

/// Calls `use(tensor)` for each defined tensor in an argument or a result.
void for_each_tensor(const c10::IValue& value, const auto& use) {
  const auto one = [&](const c10::IValue& item) {
    if (item.isTensor() && item.toTensor().defined()) {
      use(item.toTensor());
    }
  };
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) {
      one(item);
    }
  } else {
    one(value);
  }
}

/// One request's part of the tensors that have a batch's rank and length.
struct batch_row {
  std::int64_t rank;
  std::int64_t axis;
  std::int64_t row;
  std::int64_t rows;
};

/// Holds what the inputs of an `op_call` refer to.
class input_list {
public:
  struct held {
    at::Tensor whole = {}; ///< as the op was given it
    at::Tensor part = {};
    double number = 0;
    std::string name = {};
    std::optional<source> blocks = {};
    std::optional<view> in_place = {};
  };

  /// Without `identify`, weights and buffers are taken for values, which saves a search.
  input_list(const session& watch, std::optional<batch_row> row, bool identify) noexcept
      : watch_(watch), row_(row), identify_(identify) {}

  input_list(const input_list&) = delete;
  input_list& operator=(const input_list&) = delete;
  ~input_list() = default;

  void add(const at::Tensor& tensor, std::string_view argument) {
    const parameter* const weight = identify_ ? watch_.model().owner_of(tensor) : nullptr;
    const parameter* const buffer = identify_ ? watch_.model().buffer_of(tensor) : nullptr;
    const parameter* const known = weight != nullptr ? weight : buffer;
    input_kind kind = buffer != nullptr ? input_kind::cache : input_kind::value;
    if (weight != nullptr || (tensor.requires_grad() && tensor.is_leaf())) {
      kind = input_kind::weight;
    }
    const bool batched = row_ && kind != input_kind::weight &&
                         why_unreadable(tensor) == view_error::none && tensor.dim() == row_->rank &&
                         tensor.size(row_->axis) == row_->rows;
    held& kept = held_.emplace_back();
    kept.whole = tensor;
    kept.part = batched ? tensor.detach().narrow(row_->axis, row_->row, 1) : tensor;
    kept.name = known != nullptr ? known->name : argument;
    op_input& input = inputs_.emplace_back(op_input{.name = kept.name, .kind = kind});
    if (why_unreadable(tensor) == view_error::none) {
      kept.in_place = kept.blocks.emplace(watch_.read(kept.part)).whole();
      input.values = kept.in_place ? tensor_data(*kept.in_place) : tensor_data(*kept.blocks);
    }
  }

  void add(double number, std::string_view argument) {
    held& kept = held_.emplace_back(held{.number = number, .name = std::string(argument)});
    inputs_.push_back(
        {kept.name, kept.in_place.emplace(&kept.number, axes{}), input_kind::constant});
  }

  void add_overwritten(std::string_view argument) {
    const held& kept = held_.emplace_back(held{.name = std::string(argument)});
    inputs_.push_back({.name = kept.name, .overwritten = true});
  }

  [[nodiscard]] std::span<const op_input> inputs() const noexcept {
    return inputs_;
  }

  /// Undefined for a number, and for what was overwritten.
  [[nodiscard]] const at::Tensor& tensor(std::size_t position) const noexcept {
    return std::next(held_.begin(), static_cast<std::ptrdiff_t>(position))->whole;
  }

private:
  const session& watch_;
  std::optional<batch_row> row_;
  bool identify_;
  std::list<held> held_;
  std::vector<op_input> inputs_;
};

/// Whether a number takes part in the arithmetic, as in `x / 2`, or is a setting, as an epsilon is.
inline bool is_operand(const c10::IValue& argument, std::string_view name) {
  return (argument.isDouble() || argument.isInt()) &&
         (matches("self|other|exponent|value", name) ||
          (argument.isDouble() && !is_finite(argument.toDouble())));
}

/// The arguments that are no tensors, as LibTorch prints them.
inline std::vector<op_attribute> attributes_of(std::span<const c10::IValue> arguments,
                                               const op_traits& op, bool with_operands = false) {
  std::vector<op_attribute> all;
  for (std::size_t i = 0; i < arguments.size() && i < op.argument_names.size(); ++i) {
    bool skipped = arguments[i].isNone() || arguments[i].isTensor() ||
                   (!with_operands && is_operand(arguments[i], op.argument_names[i]));
    for_each_tensor(arguments[i], [&](const at::Tensor& /*input*/) { skipped = true; });
    if (!skipped) {
      std::ostringstream printed;
      printed << arguments[i];
      all.push_back({op.argument_names[i], printed.str()});
    }
  }
  return all;
}

} // namespace tensorvigil::detail::libtorch
