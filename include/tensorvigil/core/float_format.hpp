#pragma once

#include <bit>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil {

enum class float_class : std::uint8_t {
  zero,
  subnormal,
  normal,
  positive_infinity,
  negative_infinity,
  nan
};

namespace detail {

/// std::bit_cast, which a CUDA kernel cannot call.
template <class To, class From>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE constexpr To same_bits(const From& value) noexcept {
  return __builtin_bit_cast(To, value);
}

/// 2^exponent, for exponents from -1022 to 1023.
TENSORVIGIL_ANYWHERE constexpr double power_of_two(int exponent) noexcept {
  return same_bits<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

/// The bit layout of a floating-point type. Everything here is integer arithmetic: under
/// -ffast-math, std::isnan is always false and subnormals compare equal to zero.
template <class Bits, unsigned MantissaBits, bool HasInfinity = true>
struct float_format {
  using bits = Bits;

  static constexpr unsigned width = 8 * sizeof(Bits);
  static constexpr unsigned mantissa_bits = MantissaBits;
  static constexpr int bias = (1 << (width - MantissaBits - 2)) - 1;
  static constexpr Bits sign = Bits{1} << (width - 1);
  static constexpr Bits magnitude_mask = sign - 1;
  static constexpr Bits min_normal = Bits{1} << MantissaBits;
  /// Magnitudes order as their bits do, and the non-finite ones come last.
  static constexpr Bits first_non_finite = HasInfinity ? sign - min_normal : magnitude_mask;

  TENSORVIGIL_ANYWHERE static constexpr float_class classify(Bits value) noexcept {
    const Bits magnitude = value & magnitude_mask;
    if (magnitude < min_normal) {
      return magnitude == 0 ? float_class::zero : float_class::subnormal;
    }
    if (magnitude < first_non_finite) {
      return float_class::normal;
    }
    if (!HasInfinity || magnitude != first_non_finite) {
      return float_class::nan;
    }
    return value == magnitude ? float_class::positive_infinity : float_class::negative_infinity;
  }

  /// The bits of the double with the same value.
  TENSORVIGIL_ANYWHERE static constexpr std::uint64_t widen(Bits value) noexcept {
    if constexpr (width == 64) {
      return value;
    } else {
      const std::uint64_t magnitude = value & magnitude_mask;
      const std::uint64_t wide_sign = static_cast<std::uint64_t>(value >> (width - 1)) << 63U;
      if (magnitude >= first_non_finite) {
        const bool infinite = HasInfinity && magnitude == first_non_finite;
        return wide_sign | (infinite ? 0x7ff0'0000'0000'0000U : 0x7ff8'0000'0000'0000U);
      }
      if (magnitude < min_normal) {
        const double unit = power_of_two(1 - bias - static_cast<int>(MantissaBits));
        const auto units = static_cast<double>(static_cast<std::int64_t>(magnitude));
        return wide_sign | same_bits<std::uint64_t>(units * unit);
      }
      return wide_sign | ((magnitude << (52 - MantissaBits)) + (std::uint64_t{1023 - bias} << 52U));
    }
  }

  /// The nearest value to the double with these bits, ties to even.
  static constexpr Bits narrow(std::uint64_t wide) noexcept {
    static_assert(width < 64);
    const std::uint64_t narrow_sign = (wide >> 63U) << (width - 1);
    const std::uint64_t magnitude = wide & (~std::uint64_t{0} >> 1U);
    if (magnitude > 0x7ff0'0000'0000'0000U) {
      return static_cast<Bits>(narrow_sign | first_non_finite | (min_normal >> 1U));
    }
    const int exponent = static_cast<int>(magnitude >> 52U) - 1023 + bias;
    const unsigned dropped =
        52 - MantissaBits + static_cast<unsigned>(exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) {
      return static_cast<Bits>(narrow_sign);
    }
    // The implicit bit stays in the significand, where it adds one to the exponent field.
    const std::uint64_t implicit = std::uint64_t{1} << 52U;
    const std::uint64_t significand = (magnitude & (implicit - 1)) | implicit;
    const std::uint64_t half =
        (std::uint64_t{1} << (dropped - 1)) - 1 + ((significand >> dropped) & 1U);
    const auto field = static_cast<std::uint64_t>(exponent < 1 ? 0 : exponent - 1);
    const std::uint64_t result = (field << MantissaBits) + ((significand + half) >> dropped);
    return static_cast<Bits>(narrow_sign | (result < first_non_finite ? result : first_non_finite));
  }
};

using f64_format = float_format<std::uint64_t, 52>;
using f32_format = float_format<std::uint32_t, 23>;
using f16_format = float_format<std::uint16_t, 10>;
using bf16_format = float_format<std::uint16_t, 7>;
using e4m3_format = float_format<std::uint8_t, 3, false>;
using e5m2_format = float_format<std::uint8_t, 2>;

/// A double's bits, hidden from an optimiser that was told that every double is finite.
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE std::uint64_t bits_of(double value) noexcept {
  auto bits = same_bits<std::uint64_t>(value);
#if defined(__GNUC__) && !defined(__CUDA_ARCH__)
  asm("" : "+r"(bits));
#endif
  return bits;
}

/// An integer that orders as the double with these bits does; both zeros give 0.
TENSORVIGIL_ANYWHERE constexpr std::int64_t order_key(std::uint64_t bits) noexcept {
  const auto magnitude = static_cast<std::int64_t>(bits & f64_format::magnitude_mask);
  return (bits & f64_format::sign) != 0 ? -magnitude : magnitude;
}

} // namespace detail

/// Like std::fpclassify, and still right under -ffast-math.
inline float_class classify(double value) noexcept {
  return detail::f64_format::classify(detail::bits_of(value));
}

/// Like std::isfinite, and still right under -ffast-math.
inline bool is_finite(double value) noexcept {
  return classify(value) <= float_class::normal;
}

} // namespace tensorvigil
