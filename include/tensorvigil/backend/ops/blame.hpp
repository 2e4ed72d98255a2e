#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/core/view.hpp>

// Says, for any engine, what an op's inputs have to do with the non-finite values in its output.
namespace tensorvigil::detail::ops {

enum class operand_kind : std::uint8_t {
  value,   ///< made by another op, or handed to the engine
  weight,  ///< a parameter, in which no non-finite value is meant
  constant ///< a number in the program, such as what a mask is filled with
};

/// What `operand` wants measured.
inline constexpr need operand_needs = need::extrema;

/// One floating input of an op.
struct operand {
  std::string name;
  operand_kind kind;
  axes shape;
  non_finite_counts bad;
  bool at_limit = false; ///< it holds a value that stands for -Inf in some masks
};

inline operand make_operand(std::string name, operand_kind kind, const tensor_layout& layout,
                            const statistics& found) {
  // bf16's lowest value is a little above f32's, and may have been cast up. Older code has -1e9.
  const double min = found.min().value_or(0);
  const bool is_round = min <= -9.9e8 && std::abs(std::remainder(std::log10(-min), 1)) < 2e-3;
  const bool at_limit =
      is_round || min <= -0x1.fep127 || (layout.type == dtype::f16 && min == -65504);
  return {std::move(name), kind, layout.shape, found.non_finite, at_limit};
}

inline std::string describe(const operand& input) {
  if (input.kind == operand_kind::constant) {
    return text({"a constant that is ", input.bad.nan.count != 0 ? "NaN" : "infinite"});
  }
  const std::uint64_t count = input.bad.total();
  return text({input.kind == operand_kind::weight ? "the weight " : "", quoted{input.name},
               ", which has ", count, count == 1 ? " non-finite value" : " non-finite values",
               ", first at index ", unravel(input.bad.first().value_or(0), input.shape)});
}

/// An infinity is a mask's if it was in an input already, and the op is one that `carries` masks:
/// an addition, a selection or a copy, as opposed to a product of matrices or a normalisation. One
/// that an earlier op made has been reported there. A NaN is never meant, and nor is anything that
/// comes out of a bad weight.
inline explanation blame(std::string_view op_type, bool carries, std::span<const operand> inputs) {
  const operand* culprit = nullptr;
  bool masked = false;
  for (const operand& input : inputs) {
    const bool infinite = input.bad.total() != input.bad.nan.count;
    if (input.kind == operand_kind::weight && input.bad.total() != 0) {
      return {.note = text({"The op ", op_type, " read ", describe(input),
                            ". Check how that weight was loaded, converted or last updated."})};
    }
    masked = masked || (input.kind != operand_kind::weight && (infinite || input.at_limit));
    if (input.bad.total() != 0 &&
        (culprit == nullptr || culprit->bad.nan.count < input.bad.nan.count)) {
      culprit = &input;
    }
  }
  explanation out{.expected = carries && masked ? expect::infinity : expect::nothing};
  if (culprit == nullptr) {
    out.note = text({"The op ", op_type, made_from_finite_inputs});
  } else {
    out.note = text({"The op ", op_type, " read ", describe(*culprit), "."});
    out.note += culprit->bad.nan.count == 0 ? " If that is a mask, look for a row that is masked "
                                              "entirely, or for 0 * Inf."
                                            : "";
  }
  return out;
}

} // namespace tensorvigil::detail::ops
