#pragma once

#include <cstdint>

namespace tensorvigil {

/// A set of statistics; combine them with `|`. Each one includes those that it is computed from,
/// so a union of needs is always complete.
enum class need : std::uint16_t {
  nothing = 0,
  non_finite = 1U << 0U,                 ///< NaN, +Inf and -Inf: how many, and the first of each
  zeros = 1U << 1U | non_finite,         ///< how many zeros
  subnormals = 1U << 2U | zeros,         ///< how many subnormals
  extrema = 1U << 3U | non_finite,       ///< min, max, abs-max
  moments = 1U << 4U | extrema,          ///< mean, deviation, L2 norm
  l1_norm = 1U << 5U | moments,          ///< L1 norm, mean magnitude
  higher_moments = 1U << 6U | moments,   ///< skewness, kurtosis
  histogram = 1U << 7U | non_finite,     ///< distribution and percentiles
  channels = 1U << 8U | non_finite,      ///< counters for each index along one axis
  channel_moments = 1U << 9U | channels, ///< and each channel's sum and sum of squares
  sketch = 1U << 10U | non_finite,       ///< a stand-in, to compare with another step's
  sample = 1U << 11U | non_finite,       ///< a few of the values
  fingerprint = 1U << 12U | non_finite,  ///< a stand-in, to compare with another run's
  cheap = subnormals | l1_norm | higher_moments, ///< all that is measured in every step
  everything = (1U << 12U) - 1 ///< all that describes one run: not the fingerprint
};

constexpr need operator|(need a, need b) noexcept {
  return static_cast<need>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

constexpr need operator&(need a, need b) noexcept {
  return static_cast<need>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}

constexpr bool includes(need set, need part) noexcept {
  return (set & part) == part;
}

} // namespace tensorvigil
