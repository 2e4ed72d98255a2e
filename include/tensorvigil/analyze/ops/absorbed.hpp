#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/analyze/ops/inquiry.hpp>
#include <tensorvigil/simd/float_environment.hpp>

// Finds the infinities that leave no trace in an op's output but wrong numbers.
namespace tensorvigil::detail::ops {

inline double squared_deviations(const std::vector<double>& row, bool centred) noexcept {
  double mean = 0;
  for (const double value : row) {
    mean += centred ? value / static_cast<double>(row.size()) : 0;
  }
  double total = 0;
  for (const double value : row) {
    total += (value - mean) * (value - mean);
  }
  return total;
}

/// A norm whose variance overflows divides by Inf, and leaves a row of zeros, or of its bias. Only
/// a constant row or a weight of zeros does that soundly. In a sound tensor, one value of each row
/// is read.
inline explanation collapsed_row(const op_call& call, const op_output& output) {
  const tensor_layout& layout = output.values.layout();
  const std::uint64_t length = row_length(layout.shape);
  if (call.inputs.empty() || !call.inputs[0].values || !output.values.device().empty() ||
      call.inputs[0].values->layout().shape != layout.shape || length < 2) {
    return {};
  }
  std::vector<const tensor_data*> affine; // the weight, and then the bias
  for (const op_input& input : call.inputs.subspan(1)) {
    if (input.values && outline_of(*input.values).size() == length) {
      affine.push_back(&*input.values);
    }
  }
  const auto bias = [&](std::uint64_t count) {
    return affine.size() > 1 ? read_values(*affine[1], 0, count) : std::vector<double>(count);
  };
  const ieee_environment environment;
  const std::vector<double> zeros_or_bias = bias(1);
  const auto heads =
      read_values(output.values, 0, outline_of(output.values).size() / length, length);
  for (std::uint64_t row = 0; row < heads.size() && !zeros_or_bias.empty(); ++row) {
    if (heads[row] != zeros_or_bias[0] ||
        read_values(output.values, row * length, length) != bias(length)) {
      continue;
    }
    const double squares = squared_deviations(
        read_values(*call.inputs[0].values, row * length, length), subtracts_mean(call.type));
    if (squares < limits_of(dtype::f16).overflow ||
        (!affine.empty() && squared_deviations(read_values(*affine[0], 0, length), false) == 0)) {
      continue;
    }
    const axes place = row_at(row * length, layout.shape);
    const bool wide = squares >= limits_of(dtype::f32).overflow;
    return {.note = text(
                {"In row ", place, " of ", quoted{call.inputs[0].name}, " the squares add up to ",
                 about(squares), ", which overflows ", wide ? "f32" : "f16", ". The op ", call.type,
                 " divided by that infinity, and the row collapsed to ",
                 affine.size() > 1 ? "its bias. " : "zeros. ",
                 wide ? "Find where its input began to grow." : "Compute the variance in f32."}),
            .cause = root_cause{mechanism::absorbed_infinity, std::string(call.type),
                                std::string(call.inputs[0].name), place}};
  }
  return {};
}

/// A sigmoid is a softmax of two, so it may consume a mask.
inline explanation saturated(std::string_view type, std::span<const operand> inputs) {
  const expect allowed =
      family_of(type) == family::sigmoid ? expect::negative_infinity : expect::nothing;
  for (const operand& input : inputs) {
    if (input.kind != input_kind::constant && input.bad.without(allowed).total() != 0) {
      return {.note = text({"The op ", type, " read ", describe(input),
                            ", and made finite values of that.",
                            input.spoiled() ? "" : " If it is a mask, apply it after this op."}),
              .cause = root_cause{mechanism::absorbed_infinity, std::string(type), input.name}};
    }
  }
  return {};
}

} // namespace tensorvigil::detail::ops
