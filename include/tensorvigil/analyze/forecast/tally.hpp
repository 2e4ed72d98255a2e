#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tensorvigil/analyze/forecast/result.hpp>
#include <tensorvigil/analyze/ops/values.hpp>

namespace tensorvigil::detail::forecasting {

/// Counts the values of one tensor, in row-major order, into a part.
class tally {
public:
  tally(part_forecast& part, std::uint64_t row_length) noexcept
      : part_(part), row_length_(row_length) {}

  /// Takes a magnitude that is finite.
  void add(double magnitude) noexcept {
    ++part_.count;
    row_max_ = std::max(row_max_, magnitude);
    if (magnitude > narrowest.largest || (magnitude <= narrowest.flush && magnitude > 0)) {
      for (std::size_t type = 0; type < part_.by_dtype.size(); ++type) {
        part_.by_dtype[type].overflows += magnitude >= limits[type].overflow ? 1 : 0;
        part_.by_dtype[type].flushes += magnitude <= limits[type].flush ? 1 : 0;
      }
    }
    pass();
  }

  /// Leaves a value out.
  void pass() noexcept {
    if (++column_ < row_length_) {
      return;
    }
    part_.abs_max = std::max(part_.abs_max, row_max_);
    for (std::size_t type = 0; row_max_ > 0 && type < part_.by_dtype.size(); ++type) {
      part_.by_dtype[type].lost_rows += row_max_ <= limits[type].flush ? 1 : 0;
    }
    column_ = 0;
    row_max_ = 0;
  }

private:
  static constexpr ops::float_limits limits[] = {
      ops::limits_of(dtype::f64),       ops::limits_of(dtype::f32),
      ops::limits_of(dtype::f16),       ops::limits_of(dtype::bf16),
      ops::limits_of(dtype::f8_e4m3fn), ops::limits_of(dtype::f8_e5m2)};
  static constexpr ops::float_limits narrowest = ops::limits_of(dtype::f8_e4m3fn);

  part_forecast& part_;
  std::uint64_t row_length_;
  std::uint64_t column_ = 0;
  double row_max_ = 0;
};

/// A mask's lowest value becomes -Inf in a narrow dtype, which masks as well.
inline bool counts(double value, dtype type) noexcept {
  return is_finite(value) && (value > -65504 || !ops::is_mask_value(value, type));
}

inline void add_values(part_forecast& part, const tensor_data& tensor) {
  tally counter(part, ops::row_length(tensor.layout().shape));
  const dtype type = tensor.layout().type;
  ops::for_each_value(tensor, [&](double value) {
    if (counts(value, type)) {
      counter.add(std::abs(value));
    } else {
      counter.pass();
      part.faulty +=
          is_finite(value) || classify(value) == float_class::negative_infinity ? 0U : 1U;
    }
  });
}

/// A row that is masked all over with a finite value has a softmax. With -Inf it has none.
inline void add_masked_rows(std::optional<double>& lowest, const tensor_data& scores) {
  const std::uint64_t length = ops::row_length(scores.layout().shape);
  const dtype type = scores.layout().type;
  std::uint64_t position = 0;
  std::optional<double> highest;
  ops::for_each_value(scores, [&](double value) {
    if (is_finite(value)) {
      highest = std::max(highest.value_or(value), value);
    }
    if (++position % length == 0) {
      if (highest && !counts(*highest, type)) {
        lowest = std::min(lowest.value_or(0), *highest);
      }
      highest.reset();
    }
  });
}

inline void add_squares(part_forecast& part, const tensor_data& tensor) {
  tally counter(part, ops::row_length(tensor.layout().shape));
  ops::for_each_value(tensor, [&](double value) {
    is_finite(value * value) ? counter.add(value * value) : counter.pass();
  });
}

/// Counts the peak of the running sum of each stretch of `length` values, or of their squares.
inline void add_running_sums(part_forecast& part, const tensor_data& tensor, std::uint64_t length,
                             bool squared) {
  tally counter(part, 1);
  std::uint64_t taken = 0;
  double sum = 0;
  double peak = 0;
  ops::for_each_value(tensor, [&](double value) {
    sum += squared ? value * value : value;
    peak = is_finite(sum) ? std::max(peak, std::abs(sum)) : peak;
    if (++taken == length) {
      counter.add(peak);
      taken = 0;
      sum = peak = 0;
    }
  });
}

} // namespace tensorvigil::detail::forecasting
