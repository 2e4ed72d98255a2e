#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include <tensorvigil/analyze/diff/dense.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/float_format.hpp>

// The textbook distances between two tensors of one size.
namespace tensorvigil::detail::diffing {

/// A power of two that brings a magnitude near 1, so that squares neither overflow nor vanish.
inline double unit_for(double largest) noexcept {
  return largest > 0 ? power_of_two(-std::clamp(std::ilogb(largest), -1000, 1000)) : 1;
}

/// For the bits of two doubles, of which at least one is not finite.
constexpr bool alike(std::uint64_t a, std::uint64_t b) noexcept {
  return f64_format::classify(a) == f64_format::classify(b);
}

constexpr std::uint64_t gap(std::int64_t a, std::int64_t b) noexcept {
  return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
}

/// Numbers a format's values in order, and gives the nearest one's number.
template <class Format>
std::int64_t ordinal(std::uint64_t bits) noexcept {
  const auto steps = static_cast<std::int64_t>(Format::narrow(bits) & Format::magnitude_mask);
  return (bits & f64_format::sign) != 0 ? -steps : steps;
}

inline std::uint64_t ulps_between(std::uint64_t a, std::uint64_t b, dtype type) noexcept {
  static constexpr std::int64_t (*ordinals[])(std::uint64_t) noexcept = {order_key,
                                                                         ordinal<f32_format>,
                                                                         ordinal<f16_format>,
                                                                         ordinal<bf16_format>,
                                                                         ordinal<e4m3_format>,
                                                                         ordinal<e5m2_format>};
  const auto number = ordinals[static_cast<int>(type)];
  return gap(number(a), number(b));
}

/// How far apart two integers are whose doubles are equal, as they may be beyond 2^53.
inline std::uint64_t hidden_gap(const dense& a, const dense& b, std::uint64_t position) noexcept {
  const auto wide = [](const dense& tensor) {
    return tensor.whole().type() == dtype::i64 || tensor.whole().type() == dtype::u64;
  };
  if (!wide(a) || !wide(b)) {
    return 0;
  }
  const auto apart = element_at<std::uint64_t>(a.whole().data(), position) -
                     element_at<std::uint64_t>(b.whole().data(), position);
  return std::min(apart, 0 - apart);
}

struct figures {
  double max_error = 0;
  std::uint64_t max_error_at = 0;
  std::uint64_t max_ulps = 0;
  std::optional<double> relative_l2 = {};
  std::optional<double> cosine = {};
  std::uint64_t different = 0; ///< finite elements that are not equal
  std::uint64_t non_finite_mismatches = 0;
  std::uint64_t first_mismatch = 0;
  bool any_finite = false; ///< on both sides

  /// ULPs are counted in `type`.
  figures(const dense& reference, const dense& run, dtype type) {
    double largest = 0;
    for (std::uint64_t at = 0; at < reference.size(); ++at) {
      const std::uint64_t a = reference.bits(at);
      const std::uint64_t b = run.bits(at);
      if (finite_bits(a) && finite_bits(b)) {
        const auto x = std::bit_cast<double>(a);
        const auto y = std::bit_cast<double>(b);
        any_finite = true;
        largest = std::max({largest, std::abs(x), std::abs(y)});
        if (order_key(a) != order_key(b)) {
          const double half = std::abs(y / 2 - x / 2);
          add_error(at, 2 * std::min(half, std::numeric_limits<double>::max() / 2));
          max_ulps = is_floating(type) ? std::max(max_ulps, ulps_between(a, b, type)) : 0;
        } else if (const std::uint64_t apart = hidden_gap(reference, run, at); apart != 0) {
          add_error(at, static_cast<double>(apart));
        }
      } else if (!alike(a, b) && non_finite_mismatches++ == 0) {
        first_mismatch = at;
      }
    }
    add_norms(reference, run, unit_for(largest));
  }

  void write_to(tensor_comparison& out, dtype type) const {
    out.relative_l2 = relative_l2;
    out.cosine = cosine;
    out.max_error = any_finite ? std::optional(max_error) : std::nullopt;
    out.non_finite_mismatches = non_finite_mismatches;
    if (different != 0) {
      out.max_error_at = unravel(max_error_at, out.reference.shape);
    }
    if (is_floating(type)) {
      out.max_ulps = max_ulps;
    }
  }

private:
  void add_error(std::uint64_t position, double error) noexcept {
    if (different++ == 0 || error > max_error) {
      max_error = error;
      max_error_at = position;
    }
  }

  void add_norms(const dense& reference, const dense& run, double unit) noexcept {
    double xx = 0;
    double yy = 0;
    double xy = 0;
    double dd = 0;
    for (std::uint64_t at = 0; at < reference.size(); ++at) {
      const std::uint64_t a = reference.bits(at);
      const std::uint64_t b = run.bits(at);
      if (finite_bits(a) && finite_bits(b)) {
        const double x = std::bit_cast<double>(a) * unit;
        const double y = std::bit_cast<double>(b) * unit;
        xx += x * x;
        yy += y * y;
        xy += x * y;
        dd += (y - x) * (y - x);
      }
    }
    if (xx > 0 || different == 0) {
      relative_l2 = different == 0 ? 0 : std::sqrt(dd) / std::sqrt(xx);
    }
    if (xx > 0 && yy > 0) {
      cosine = different == 0 ? 1 : std::clamp(xy / std::sqrt(xx) / std::sqrt(yy), -1.0, 1.0);
    }
  }
};

} // namespace tensorvigil::detail::diffing
