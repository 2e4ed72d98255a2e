#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/factors.hpp>

// The running sums inside a product of matrices. All of them would cost as much as the product, in
// scalar code, so they are followed for the few longest rows of one factor, in ascending order.
namespace tensorvigil::detail::forecasting {

struct chosen_row {
  std::uint64_t matrix; ///< its place in the batch
  std::vector<double> values;
};

inline std::uint64_t matrix_count(const axes& shape) noexcept {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    count *= shape[axis];
  }
  return static_cast<std::uint64_t>(count);
}

inline std::vector<chosen_row> longest_rows(const tensor_data& tensor, std::size_t most) {
  const std::uint64_t length = ops::row_length(tensor.layout().shape);
  std::vector<std::pair<double, std::uint64_t>> squares; // and the row
  std::uint64_t position = 0;
  ops::for_each_value(tensor, [&](double value) {
    if (position++ % length == 0) {
      squares.emplace_back(0, squares.size());
    }
    squares.back().first += is_finite(value) ? value * value : 0;
  });
  std::ranges::sort(squares, std::greater());
  std::vector<chosen_row> rows(std::min(most, squares.size()));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::uint64_t row = squares[i].second;
    rows[i] = {row / (squares.size() / matrix_count(tensor.layout().shape)),
               ops::read_values(tensor, row * length, length)};
  }
  return rows;
}

/// The shared axis is the last of `left`, and the last or the one before it of `right`.
inline double peak_partial_sum(const tensor_data& left, const tensor_data& right,
                               bool shared_is_last) {
  constexpr std::size_t followed = 4;
  const std::vector<chosen_row> rows = longest_rows(left, followed);
  const std::uint64_t width = ops::row_length(right.layout().shape);
  const std::uint64_t lefts = matrix_count(left.layout().shape);
  const std::uint64_t rights = matrix_count(right.layout().shape);
  if (rows.empty() || outline_of(right).size() == 0) {
    return 0;
  }
  const std::uint64_t height = outline_of(right).size() / rights / width;
  std::vector<double> sums;
  std::vector<const double*> partners; // the rows that meet this matrix
  std::uint64_t matrix = 0;
  std::uint64_t line = 0;
  std::uint64_t column = 0;
  double peak = 0;
  ops::for_each_value(right, [&](double value) {
    if (line == 0 && column == 0) {
      partners.clear();
      for (const chosen_row& row : rows) { // several heads may share one of the other side
        if (lefts > rights ? row.matrix * rights / lefts == matrix
                           : row.matrix == matrix * lefts / rights) {
          partners.push_back(row.values.data());
        }
      }
      sums.assign(followed * (shared_is_last ? height : width), 0);
    }
    double* const own = &sums[followed * (shared_is_last ? line : column)];
    for (std::size_t i = 0; i < partners.size(); ++i) {
      own[i] += partners[i][shared_is_last ? column : line] * value;
      peak = std::abs(own[i]) > peak && is_finite(own[i]) ? std::abs(own[i]) : peak;
    }
    if (++column == width) {
      column = 0;
      line = (line + 1) % height;
      matrix += line == 0 ? 1 : 0;
    }
  });
  return peak;
}

/// Empty if the factors cannot be told, or read. In attention they are the queries and the keys.
inline std::optional<double> peak_partial_sum(ops::family op, std::span<const op_input> inputs) {
  std::vector<ops::operand> shapes;
  shapes.reserve(inputs.size());
  for (const op_input& input : inputs) {
    shapes.push_back({.kind = input.kind,
                      .layout = input.values ? input.values->layout() : tensor_layout{},
                      .values = input.values ? &*input.values : nullptr});
  }
  const auto both =
      ops::factors_of(op == ops::family::attention ? ops::family::projection : op, shapes);
  if (!both || both->left.values == nullptr || both->right.values == nullptr) {
    return std::nullopt;
  }
  const bool shared_is_last = both->right_axis + 1 == both->right.layout.shape.size();
  // Outliers are in the activations, which ggml has second.
  return shared_is_last && both->left.kind == input_kind::weight
             ? peak_partial_sum(*both->right.values, *both->left.values, true)
             : peak_partial_sum(*both->left.values, *both->right.values, shared_is_last);
}

} // namespace tensorvigil::detail::forecasting
