#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <tensorvigil/analyze/ops/family.hpp>
#include <tensorvigil/analyze/ops/operand.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/privacy.hpp>

namespace tensorvigil::detail::ops {

/// An op whose output is wrong.
struct inquiry {
  family op;
  std::span<const operand> inputs;
  const op_output& output;

  [[nodiscard]] dtype type() const noexcept {
    return output.values.layout().type;
  }
  [[nodiscard]] bool gave_nan() const noexcept {
    return output.bad.nan.count != 0;
  }
  /// Of the first NaN, or else of the first infinity.
  [[nodiscard]] axes index() const noexcept {
    return unravel(gave_nan() ? output.bad.nan.first : output.bad.first().value_or(0),
                   output.values.layout().shape);
  }
  /// What an input gave to that value of the output.
  [[nodiscard]] std::optional<double> argument(std::size_t position) const {
    return position < inputs.size() ? inputs[position].at(index()) : std::nullopt;
  }
  /// Whether the inputs are known to have no mask at that value. A row that is masked entirely has
  /// one at each of its values.
  [[nodiscard]] bool unmasked() const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const dtype given = inputs[i].layout.type;
      const std::optional<double> value = argument(i);
      if (!value || !is_floating(given) || !is_finite(*value) || is_mask_value(*value, given)) {
        return false;
      }
    }
    return true;
  }
  /// A value of some tensor, as a note may give it.
  [[nodiscard]] double shown(double value) const noexcept {
    return output.statistics_only ? blurred(value, 4).value_or(0) : value;
  }
};

/// The outcome of an inquiry.
struct diagnosis {
  tensorvigil::mechanism mechanism = tensorvigil::mechanism::unknown;
  std::string sentences = {};
  const operand* input = nullptr;
  std::optional<int> scale_exponent = {};
  std::optional<std::int64_t> slot = {};
};

inline diagnosis masked_row() {
  return {mechanism::masked_row,
          "Leave each row one position, such as its own, or set the output of padding rows to 0."};
}

/// The index of a position, without its last axis.
inline axes row_at(std::uint64_t position, const axes& shape) noexcept {
  const axes index = unravel(position, shape);
  return std::span(index.begin(), index.size() - 1);
}

/// Says whether whole rows of the output are wrong, or one channel.
inline void locate(const tensor_data& output, root_cause& cause) {
  const axes& shape = output.layout().shape;
  const std::uint64_t length = row_length(shape);
  if (shape.size() < 2) {
    return;
  }
  std::uint64_t position = 0;
  std::uint64_t in_row = 0;
  std::optional<std::uint64_t> whole_row;
  std::optional<std::uint64_t> channel;
  bool one_channel = length > 1;
  for_each_value(output, [&](double value) {
    const std::uint64_t column = position % length;
    in_row = column == 0 ? 0 : in_row;
    if (!is_finite(value)) {
      one_channel = one_channel && column == channel.value_or(column);
      channel = column;
      whole_row = ++in_row == length ? whole_row.value_or(position) : whole_row;
    }
    ++position;
  });
  if (whole_row) {
    cause.row = row_at(*whole_row, shape);
  } else if (one_channel && channel) {
    cause.channel = static_cast<std::int64_t>(*channel);
  }
}

} // namespace tensorvigil::detail::ops
