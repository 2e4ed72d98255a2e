#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/moments.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/simd/target.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// Where a block's powers are summed from: d = x * 2^-exponent - shift.
///
/// Float sums are fast but fragile. Squares of 1e30 overflow and those of 1e-30 vanish, which the
/// exponent cures; a mean of 1e4 drowns a deviation of 0.01, which the shift cures. Neither is
/// known before the block is read, so each block tries the frame that the last one left, and is
/// summed again from the cache if that frame turns out not to suit it.
struct frame {
  int exponent = 0;
  double shift = 0;

  [[nodiscard]] double scale() const noexcept {
    return power_of_two(-exponent);
  }

  /// The exponent that brings a magnitude near 1, as far as `Real` can hold the scale.
  template <class Real>
  static int exponent_for(double magnitude) noexcept {
    constexpr int limit = std::numeric_limits<Real>::max_exponent - 2;
    const int exponent = static_cast<int>(bits_of(magnitude) >> 52U) - 1023;
    return std::clamp(exponent, -limit, limit);
  }

  /// Whether powers up to `Order` stay in range, even of values that differ by one last place.
  template <class Real, int Order>
  [[nodiscard]] bool covers(const value_range& range) const noexcept {
    constexpr int wide = sizeof(Real) == 8 ? 128 : 32;
    constexpr bool tight = sizeof(Real) == 4 && Order == 4;
    constexpr int below = tight ? 6 : wide;
    constexpr int above = tight ? 20 : wide;
    const int excess = exponent_for<Real>(range.abs_max()) - exponent;
    return excess >= -below && excess <= above &&
           (shift == 0 || std::abs(shift) <= 4 * (range.abs_max() * scale()));
  }

  /// Whether the shift is within one deviation of the mean, so that little cancels.
  static bool centred(const double (&powers)[4], double count) noexcept {
    return 2 * powers[0] * powers[0] <= count * powers[1];
  }

  /// Turns sums around the shift into sums around the mean.
  [[nodiscard]] moments central(const double (&powers)[4], double magnitudes,
                                double count) const noexcept {
    return central_moments(powers, magnitudes, count, shift, exponent);
  }

  /// Prepares for a block like this one. A mean near zero is summed best with no shift at all.
  void follow(const moments& block) noexcept {
    shift = 4 * block.count * block.mean * block.mean > block.m2 ? block.mean : 0;
  }
};

/// The moments of `count` equal values.
inline moments constant_moments(double value, double count) noexcept {
  const int exponent = value == 0 ? 0 : frame::exponent_for<double>(std::abs(value));
  const double scaled = value * power_of_two(-exponent);
  return {count, scaled, 0, 0, 0, std::abs(scaled) * count, exponent};
}

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
