#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>

#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil {

/// The mean and central sums of some values, in units of 2^exponent. The exponent is 0 unless the
/// values are doubles so large or so small that their fourth powers would leave a double's range.
struct moments {
  double count = 0;
  double mean = 0;
  double m2 = 0; ///< sum of (x - mean)^2
  double m3 = 0;
  double m4 = 0;
  double abs_sum = 0;
  int exponent = 0;
  double mean_rest = 0; ///< what rounding took from `mean`; it matters if values differ as little

  /// Adds to the mean, and keeps what is rounded off.
  TENSORVIGIL_ANYWHERE void move_mean(double change) noexcept {
    const double step = fixed(mean_rest + change);
    const double moved = fixed(mean + step);
    mean_rest = step - fixed(moved - mean);
    mean = moved;
  }

  /// A quantity in this record's units, as a plain number.
  [[nodiscard]] double unscaled(double value) const noexcept {
    return exponent == 0 ? value : std::ldexp(value, exponent);
  }

  /// Changes the units, keeping the values.
  TENSORVIGIL_ANYWHERE void rescale(int new_exponent) noexcept {
    const int change = exponent - new_exponent;
    if (change != 0) {
      mean = std::ldexp(mean, change);
      mean_rest = std::ldexp(mean_rest, change);
      m2 = std::ldexp(m2, 2 * change);
      m3 = std::ldexp(m3, 3 * change);
      m4 = std::ldexp(m4, 4 * change);
      abs_sum = std::ldexp(abs_sum, change);
      exponent = new_exponent;
    }
  }

  /// Each side's sums are moved to the joint mean by the binomial expansion, and then added. No
  /// large sums are subtracted, so a mean far from zero costs no accuracy.
  TENSORVIGIL_ANYWHERE void merge(moments other) noexcept {
    if (other.count == 0) {
      return;
    }
    if (count == 0) {
      *this = other;
      return;
    }
    if (exponent != other.exponent) {
      const bool ours = other.all_zero() || (!all_zero() && exponent > other.exponent);
      const int common = ours ? exponent : other.exponent;
      rescale(common);
      other.rescale(common);
    }
    const double total = count + other.count;
    const double gap = fixed(other.mean - mean) + (other.mean_rest - mean_rest);
    const double shift = gap * (other.count / total);
    recentre(shift);
    other.recentre(shift - gap);
    count = total;
    move_mean(shift);
    m2 += other.m2;
    m3 += other.m3;
    m4 += other.m4;
    abs_sum += other.abs_sum;
  }

  /// As if every value had been seen `times` times.
  void repeat(std::uint64_t times) noexcept {
    for (double* sum : {&count, &m2, &m3, &m4, &abs_sum}) {
      *sum *= static_cast<double>(times);
    }
  }

private:
  /// Stops -ffast-math from regrouping sums across this value.
  TENSORVIGIL_ANYWHERE static double fixed(double value) noexcept {
    return detail::same_bits<double>(detail::bits_of(value));
  }

  [[nodiscard]] TENSORVIGIL_ANYWHERE bool all_zero() const noexcept {
    return mean == 0 && m2 == 0;
  }

  /// Turns the central sums into sums around `mean + shift`.
  TENSORVIGIL_ANYWHERE void recentre(double shift) noexcept {
    const double square = shift * shift;
    m4 += square * (6 * m2 + count * square) - 4 * shift * m3;
    m3 -= shift * (3 * m2 + count * square);
    m2 += count * square;
  }
};

namespace detail {

/// Turns the sums of the first four powers of x * 2^-exponent - shift into sums around the mean.
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE moments central_moments(const double (&powers)[4],
                                                                double magnitudes, double count,
                                                                double shift,
                                                                int exponent) noexcept {
  const double offset = powers[0] / count;
  const double m2 = powers[1] - offset * powers[0];
  const double m3 = powers[2] - offset * (3 * powers[1] - 2 * offset * powers[0]);
  const double m4 =
      powers[3] - offset * (4 * powers[2] - offset * (6 * powers[1] - 3 * offset * powers[0]));
  moments result{count, shift, m2, m3, m4, magnitudes, exponent};
  result.move_mean(offset);
  return result;
}

/// Returns to plain units wherever a double can hold the fourth powers.
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE moments in_plain_units(moments block) noexcept {
  if (block.exponent >= -150 && block.exponent <= 128) {
    block.rescale(0);
  }
  return block;
}

} // namespace detail

} // namespace tensorvigil
