#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include <tensorvigil/analyze/ops/factors.hpp>
#include <tensorvigil/analyze/ops/inquiry.hpp>

// The ways in which an op makes NaN or Inf out of finite inputs. Most follow from the op and from
// which of the two it made, so they hold even if it wrote over its inputs.
namespace tensorvigil::detail::ops {

inline const operand* largest_input(const inquiry& seen) noexcept {
  const operand* largest = nullptr;
  for (const operand& input : seen.inputs) {
    if (is_floating(input.layout.type) && !input.at_limit() &&
        input.abs_max() > (largest != nullptr ? largest->abs_max() : 0)) {
      largest = &input;
    }
  }
  return largest;
}

/// `what` is too large for `type`.
inline diagnosis overflow(const inquiry& seen, const char* what, dtype type) {
  diagnosis out{mechanism::overflow, text({what, " overflowed ", name_of(type), ", which ends at ",
                                           number{bits_of(limits_of(type).largest), 5}})};
  const operand* const largest = out.input = largest_input(seen);
  if (largest != nullptr) {
    append(out.sentences,
           {"; ", quoted{largest->name}, " reaches ", seen.shown(largest->abs_max())});
  }
  if (seen.op == family::cast && largest != nullptr) {
    out.scale_exponent = fitting_exponent(largest->abs_max(), type);
    append(out.sentences, {", and would fit if scaled by 2^", *out.scale_exponent});
  }
  const bool narrow = limits_of(type).largest < 1e5;
  out.sentences += narrow ? ". Keep this op in f32 or bf16, or scale its inputs down."
                          : ". Find where its inputs began to grow.";
  return out;
}

inline diagnosis zero_by_zero(const char* detail) {
  return {mechanism::zero_by_zero, text({"It divided zero by zero", detail})};
}

inline diagnosis division(const inquiry& seen) {
  const operand* const divisor = seen.inputs.empty() ? nullptr : &seen.inputs.back();
  const std::optional<double> by = seen.argument(seen.inputs.size() - 1);
  diagnosis out{mechanism::division_by_zero,
                "It divided by zero. Add an epsilon to the divisor, large enough for its dtype."};
  if (by && *by != 0) {
    return overflow(seen, "The quotient", seen.type());
  }
  if (seen.gave_nan()) {
    out = zero_by_zero(", as when values that have all underflowed are normalised. Subtract their "
                       "maximum before the exponential, or add an epsilon to the sum.");
  }
  out.input = divisor;
  return out;
}

inline diagnosis of_negative(const inquiry& seen, mechanism which, const char* function) {
  diagnosis out{which, text({"It took the ", function, " of a negative number"}),
                seen.inputs.empty() ? nullptr : seen.inputs.data()};
  if (const std::optional<double> value = seen.argument(0); value && !seen.output.statistics_only) {
    append(out.sentences, {", ", *value});
  }
  out.sentences += ". Clamp the input, or find why it is negative: a variance taken as "
                   "E[x^2] - E[x]^2 can be, by rounding.";
  return out;
}

/// With the row's maximum subtracted, a softmax of finite values is finite.
inline diagnosis softmax(const inquiry& seen) {
  if (std::ranges::any_of(seen.inputs, &operand::at_limit) && !seen.unmasked()) {
    return masked_row();
  }
  const operand* const scores = seen.inputs.empty() ? nullptr : seen.inputs.data();
  const float_limits limits = limits_of(seen.type());
  const std::optional<double> score = seen.argument(0);
  if (score && std::exp(*score) <= limits.min_normal && seen.gave_nan()) {
    return zero_by_zero(": every exponential of a row underflowed. Subtract the row's maximum.");
  }
  if (scores != nullptr && scores->range && scores->range->max > std::log(limits.largest)) {
    return {mechanism::overflow,
            text({"An exponential overflowed: ", quoted{scores->name}, " reaches ",
                  seen.shown(scores->range->max), ". Subtract the row's maximum first."}),
            scores};
  }
  return {};
}

inline diagnosis product(const inquiry& seen) {
  const float_limits half = limits_of(dtype::f16);
  const std::optional<factors> both = factors_of(seen.op, seen.inputs);
  const operand* const largest = largest_input(seen);
  const double reach = largest != nullptr ? largest->abs_max() : 0;
  // No sum can pass this. Where the factors are not known, it is only a rough figure.
  const double bound =
      both ? both->left.abs_max() * both->right.abs_max() * static_cast<double>(both->depth())
           : reach * reach * 1e4;
  const bool may_overflow = bound >= limits_of(seen.type()).overflow;
  if (reach >= half.overflow && (seen.type() == dtype::f16 || !may_overflow)) {
    const int exponent = fitting_exponent(reach, dtype::f16);
    return {mechanism::hidden_cast,
            text({quoted{largest->name}, " reaches ", seen.shown(reach),
                  ", so the op must cast it to f16 inside, which ends at 65504. Scale it by 2^",
                  exponent, " before the op and undo that after it, or run the op in f32."}),
            largest, exponent};
  }
  if (may_overflow || (both && bound >= half.overflow)) {
    return overflow(seen, "A sum of products", may_overflow ? seen.type() : dtype::f16);
  }
  return {};
}

inline diagnosis squares(const inquiry& seen) {
  if (seen.inputs.empty() || !seen.inputs[0].range) {
    return {};
  }
  const operand& input = seen.inputs[0];
  const auto length = static_cast<double>(row_length(input.layout.shape));
  if (input.abs_max() * input.abs_max() * length >= limits_of(input.layout.type).overflow) {
    return overflow(seen, "A sum of squares", input.layout.type);
  }
  if (seen.op == family::row_norm && input.values != nullptr && seen.gave_nan()) {
    const std::uint64_t count = row_length(input.layout.shape);
    const auto row = read_values(*input.values, seen.output.bad.nan.first / count * count, count);
    if (!row.empty() && std::ranges::min(row) == std::ranges::max(row)) {
      return zero_by_zero(": a row is constant, and the epsilon is 0 or underflows in this dtype.");
    }
  }
  return {};
}

inline diagnosis from_finite(const inquiry& seen) {
  // e4m3fn has no infinity, and overflows to NaN.
  const bool nan = seen.gave_nan() && seen.type() != dtype::f8_e4m3fn;
  const auto unless_nan = [&](const char* what) {
    return nan ? diagnosis{} : overflow(seen, what, seen.type());
  };
  switch (seen.op) {
  case family::add:
    return unless_nan("The sum");
  case family::multiply:
    return unless_nan("The product");
  case family::cast:
    return unless_nan("The cast");
  case family::exp:
    return unless_nan("The exponential");
  case family::divide:
    return division(seen);
  case family::reciprocal:
    return nan ? of_negative(seen, mechanism::root_of_negative, "root") : division(seen);
  case family::log:
    return nan ? of_negative(seen, mechanism::log_of_negative, "log")
               : diagnosis{mechanism::log_of_zero,
                           "It took log(0), as in log(softmax(x)), where log-softmax would be "
                           "finite. If it is meant, say so in the settings of "
                           "tv::detect::non_finite."};
  case family::root:
  case family::power:
    if (!nan && seen.argument(0) == 0.0) {
      return {mechanism::division_by_zero, "It raised 0 to a negative power."};
    }
    return nan ? of_negative(seen, mechanism::root_of_negative, "root") : unless_nan("The power");
  case family::sum:
    return !seen.inputs.empty() && seen.inputs[0].values != nullptr && !seen.inputs[0].range
               ? zero_by_zero(": it took the mean of no values.")
               : unless_nan("A partial sum");
  case family::softmax:
    return softmax(seen);
  default:
    break;
  }
  if (sums_squares(seen.op)) {
    return squares(seen);
  }
  return multiplies_matrices(seen.op) ? product(seen) : diagnosis{};
}

} // namespace tensorvigil::detail::ops
