#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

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
        const ops::float_limits limits = ops::limits_of(static_cast<dtype>(type));
        part_.by_dtype[type].overflows += magnitude >= limits.overflow ? 1 : 0;
        part_.by_dtype[type].flushes += magnitude <= limits.flush ? 1 : 0;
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
      const bool lost = row_max_ <= ops::limits_of(static_cast<dtype>(type)).flush;
      part_.by_dtype[type].lost_rows += lost ? 1 : 0;
    }
    column_ = 0;
    row_max_ = 0;
  }

private:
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
    counts(value, type) ? counter.add(std::abs(value)) : counter.pass();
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
