#pragma once

#include <bit>
#include <cmath>

#include <tensorvigil/core/dtype.hpp>

// Where each floating dtype ends.
namespace tensorvigil::detail::ops {

struct float_limits {
  double largest;
  double overflow;   ///< the least magnitude that rounds to more than `largest`
  double min_normal; ///< below it, digits are lost
  double flush;      ///< the greatest magnitude that rounds to 0
};

template <class Format>
constexpr float_limits limits_from() noexcept {
  const auto value = [](auto bits) {
    return std::bit_cast<double>(Format::widen(static_cast<typename Format::bits>(bits)));
  };
  const double largest = value(Format::first_non_finite - 1);
  const double gap = largest - value(Format::first_non_finite - 2);
  // A tie goes to the even neighbour, which in e4m3fn is the largest value itself.
  const bool tie_stays = Format::first_non_finite % 2 == 1;
  return {largest, (largest + gap / 2) * (tie_stays ? 1 + 0x1p-52 : 1), value(Format::min_normal),
          value(1) / 2};
}

/// An integer dtype counts as f64.
constexpr float_limits limits_of(dtype type) noexcept {
  constexpr double most = 0x1.fffffffffffffp1023;
  constexpr float_limits all[] = {{most, most, 0x1p-1022, 0}, limits_from<f32_format>(),
                                  limits_from<f16_format>(),  limits_from<bf16_format>(),
                                  limits_from<e4m3_format>(), limits_from<e5m2_format>()};
  return all[is_floating(type) ? static_cast<int>(type) : 0];
}

/// The greatest power of two by which a positive magnitude may be multiplied and still fit.
inline int fitting_exponent(double magnitude, dtype type) noexcept {
  int own = 0;
  int limit = 0;
  const bool fits = std::frexp(magnitude, &own) <= std::frexp(limits_of(type).largest, &limit);
  return limit - own - (fits ? 0 : 1);
}

/// Whether it stands for -Inf in some masks. bf16's lowest value is a little above f32's, and may
/// have been cast up. Older code has -1e9.
inline bool is_mask_value(double value, dtype type) noexcept {
  const bool is_round = value <= -9.9e8 && std::abs(std::remainder(std::log10(-value), 1)) < 2e-3;
  return is_round || value <= -0x1.fep127 || (type == dtype::f16 && value == -65504);
}

} // namespace tensorvigil::detail::ops
