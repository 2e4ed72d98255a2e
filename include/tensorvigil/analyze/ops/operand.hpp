#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/limits.hpp>
#include <tensorvigil/analyze/ops/values.hpp>
#include <tensorvigil/core/op_call.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/pipeline/intake.hpp>

namespace tensorvigil::detail::ops {

/// What `operand` wants measured.
inline constexpr need operand_needs = need::extrema;

/// What is known of one input of an op. If it was overwritten unseen, it counts as finite.
struct operand {
  std::string name = {};
  input_kind kind = input_kind::value;
  tensor_layout layout = {};
  non_finite_counts bad = {};
  std::optional<value_range> range = {};
  const tensor_data* values = nullptr; ///< null if they are gone

  [[nodiscard]] double abs_max() const noexcept {
    return range ? range->abs_max() : 0;
  }
  /// It holds a finite value that stands for -Inf in some masks.
  [[nodiscard]] bool at_limit() const noexcept {
    return range && is_floating(layout.type) && is_mask_value(range->min, layout.type);
  }
  /// No mask holds these.
  [[nodiscard]] bool spoiled() const noexcept {
    return bad.total() != bad.negative_infinity.count;
  }

  /// Its value that went into the output's at `index`, in an op that works value by value.
  [[nodiscard]] std::optional<double> at(const axes& index) const {
    const auto position = values != nullptr ? matching_position(index, layout.shape) : std::nullopt;
    const auto found = position ? read_values(*values, *position, 1) : std::vector<double>();
    return found.empty() ? std::nullopt : std::optional(found.front());
  }
};

inline operand make_operand(std::string name, input_kind kind, const tensor_layout& layout,
                            const statistics& found) {
  return {std::move(name), kind, layout, found.non_finite, found.range};
}

/// The result refers to `input`.
inline operand examine(const op_input& input) {
  if (!input.values) {
    return {std::string(input.name), input.kind};
  }
  statistics found;
  measure_into<operand_needs>(found, *input.values, {}, operand_needs);
  operand out = make_operand(std::string(input.name), input.kind, input.values->layout(), found);
  out.values = &*input.values;
  return out;
}

inline std::vector<operand> examine(std::span<const op_input> inputs) {
  std::vector<operand> all;
  all.reserve(inputs.size());
  for (const op_input& input : inputs) {
    all.push_back(examine(input));
  }
  return all;
}

/// An input that is not finite.
inline std::string describe(const operand& input) {
  if (input.kind == input_kind::constant) {
    return text({"a constant that is ", input.bad.nan.count != 0 ? "NaN" : "infinite"});
  }
  constexpr const char* articles[] = {"", "the weight ", "the cache or buffer "};
  const std::uint64_t count = input.bad.total();
  return text({articles[static_cast<int>(input.kind)], quoted{input.name}, ", which has ", count,
               count == 1 ? " non-finite value" : " non-finite values", ", first at index ",
               unravel(input.bad.first().value_or(0), input.layout.shape)});
}

} // namespace tensorvigil::detail::ops
