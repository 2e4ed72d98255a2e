#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <tensorvigil/analyze/ops/family.hpp>
#include <tensorvigil/analyze/ops/operand.hpp>

namespace tensorvigil::detail::ops {

/// The two inputs that a product of matrices multiplies. The shared axis is the last of `left`.
struct factors {
  const operand& left;
  const operand& right;
  std::size_t right_axis;

  [[nodiscard]] std::uint64_t depth() const noexcept {
    return row_length(left.layout.shape);
  }
};

/// The first two neighbours whose shapes fit. A bias may come before them or after.
inline std::optional<factors> factors_of(family op, std::span<const operand> inputs) {
  if (op != family::product && op != family::projection) {
    return std::nullopt;
  }
  const auto is_matrix = [](const operand& each) { return each.layout.shape.size() >= 2; };
  const bool bias_first = op == family::product && inputs.size() >= 3 && is_matrix(inputs[2]);
  for (std::size_t first = bias_first ? 1 : 0; first + 1 < inputs.size(); ++first) {
    const axes& left = inputs[first].layout.shape;
    const axes& right = inputs[first + 1].layout.shape;
    // ONNX's Gemm may have its second matrix either way round.
    for (std::size_t back = op == family::product ? 2 : 1; back > 0 && !left.empty(); --back) {
      if (right.size() >= back && right[right.size() - back] == left[left.size() - 1]) {
        return factors{inputs[first], inputs[first + 1], right.size() - back};
      }
    }
  }
  return std::nullopt;
}

/// Which position of a sequence holds the first bad value of some keys or values.
inline std::optional<std::int64_t> slot_of(const operand& culprit, family op,
                                           std::span<const operand> inputs) {
  const axes& shape = culprit.layout.shape;
  if (shape.size() < 2) {
    return std::nullopt;
  }
  const axes index = unravel(culprit.bad.first().value_or(0), shape);
  const std::size_t last = shape.size() - 1;
  if (op == family::attention) {
    const auto position = &culprit - inputs.data();
    return position == 1 || position == 2 ? std::optional(index[last - 1]) : std::nullopt;
  }
  const std::optional<factors> both = factors_of(op, inputs);
  if (!both || (&culprit != &both->left && &culprit != &both->right)) {
    return std::nullopt;
  }
  // Values are summed over positions, with probabilities; keys are not.
  const operand& other = &culprit == &both->left ? both->right : both->left;
  const std::size_t shared = &culprit == &both->left ? last : both->right_axis;
  if (other.kind == input_kind::value && other.range && other.range->min >= 0 &&
      other.range->max <= 1 && (culprit.kind == input_kind::cache || &culprit == &both->right)) {
    return index[shared];
  }
  return culprit.kind == input_kind::cache ? std::optional(index[shared == last ? last - 1 : last])
                                           : std::nullopt;
}

} // namespace tensorvigil::detail::ops
