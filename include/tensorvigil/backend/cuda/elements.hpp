#pragma once

#include <cstdint>
#include <type_traits>

#include <tensorvigil/backend/cuda/packets.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/core/non_finite_counts.hpp>

// What the bits in a packet mean. Nothing here changes if the device flushes subnormals.
namespace tensorvigil::detail::gpu {

/// Calls `use(Format{})` if the dtype is a floating-point one.
template <class Use>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void with_format(dtype type, const Use& use) {
  switch (type) {
  case dtype::f64:
    return use(f64_format{});
  case dtype::f32:
    return use(f32_format{});
  case dtype::f16:
    return use(f16_format{});
  case dtype::bf16:
    return use(bf16_format{});
  case dtype::f8_e4m3fn:
    return use(e4m3_format{});
  case dtype::f8_e5m2:
    return use(e5m2_format{});
  default:
    return;
  }
}

/// Whether a float holds every value of the dtype. The others are summed as doubles.
constexpr bool fits_float(dtype type) noexcept {
  return size_of(type) <= 2 || type == dtype::f32;
}

/// What a kernel must know of a dtype.
struct element_kind {
  dtype type;
  /// Adding `headroom` to a magnitude carries into the sign bit if it is not finite. Each of these
  /// is repeated to fill a word, which tests all its elements at once.
  std::uint64_t signs = 0;
  std::uint64_t headroom = 0;
  std::uint64_t min_normal = 1; ///< as the bits of the float or double that it is widened to

  explicit element_kind(dtype given) noexcept : type(given) {
    with_format(type, describe{*this});
  }

  /// Not 0 if the packet has a NaN or an infinity.
  [[nodiscard]] TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE std::uint64_t
  alarms(const packet& bits) const noexcept {
    return (((bits.low & ~signs) + headroom) | ((bits.high & ~signs) + headroom)) & signs;
  }

private:
  struct describe {
    element_kind& kind;

    template <class Format>
    TENSORVIGIL_ANYWHERE void operator()(Format /*format*/) const noexcept {
      const std::uint64_t ones = ~std::uint64_t{0} / (Format::sign | Format::magnitude_mask);
      kind.signs = ones * Format::sign;
      kind.headroom = ones * (std::uint64_t{Format::sign} - Format::first_non_finite);
      using wide = std::conditional_t<Format::width == 64, f64_format, f32_format>;
      kind.min_normal = std::uint64_t{wide::bias + 1 - Format::bias} * wide::min_normal;
    }
  };
};

/// Counts the NaNs and infinities in a packet whose first element is at `position`, and gives a bit
/// for each.
TENSORVIGIL_NOINLINE TENSORVIGIL_ANYWHERE inline unsigned
count_non_finite(dtype type, packet bits, std::uint64_t position, non_finite_counts& out) noexcept {
  unsigned found = 0;
  with_format(type, [&](auto format) {
    using bits_type = typename decltype(format)::bits;
    for (unsigned element = 0; element < 16 / sizeof(bits_type); ++element) {
      const float_class seen = format.classify(bits.at<bits_type>(element));
      if (seen > float_class::normal) {
        occurrences& infinity =
            seen == float_class::positive_infinity ? out.positive_infinity : out.negative_infinity;
        (seen == float_class::nan ? out.nan : infinity).merge({1, position + element});
        found |= 1U << element;
      }
    }
  });
  return found;
}

template <class Real>
using format_of = std::conditional_t<std::is_same_v<Real, float>, f32_format, f64_format>;

/// The bits of the float with the same finite value. `Format::widen` would need doubles, which most
/// cards are slow at.
template <class Format>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE std::uint32_t float_bits(std::uint32_t value) noexcept {
  constexpr std::uint32_t rebias = std::uint32_t{f32_format::bias - Format::bias} << 23U;
  if constexpr (rebias == 0) {
    return value << (32 - Format::width);
  } else {
    const std::uint32_t magnitude = value & Format::magnitude_mask;
    const std::uint32_t normal = (magnitude << (23 - Format::mantissa_bits)) + rebias;
    // A subnormal is given a leading one, which is then taken away.
    const float small = same_bits<float>(normal + f32_format::min_normal) -
                        same_bits<float>(rebias + f32_format::min_normal);
    return (value ^ magnitude) << (32 - Format::width) |
           (magnitude < Format::min_normal ? same_bits<std::uint32_t>(small) : normal);
  }
}

/// Element `index` of a packet, as the bits of a `Real`. `Element` is a format or an integer type.
template <class Real, class Element>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE typename format_of<Real>::bits
widened(const packet& bits, unsigned index) noexcept {
  using wide = typename format_of<Real>::bits;
  if constexpr (std::is_same_v<Element, bool>) {
    return same_bits<wide>(bits.at<std::uint8_t>(index) != 0 ? Real{1} : Real{0});
  } else if constexpr (std::is_integral_v<Element>) {
    return same_bits<wide>(static_cast<Real>(bits.at<Element>(index)));
  } else if constexpr (Element::width == 64) {
    return bits.at<wide>(index);
  } else {
    return float_bits<Element>(bits.at<typename Element::bits>(index));
  }
}

/// Widens the first elements of some packets.
template <class Real, class Element, unsigned Size, class Bits, unsigned Count>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void widen_as(const packet* from,
                                                      Bits (&to)[Count]) noexcept {
  for (unsigned i = 0; i < Count; ++i) {
    to[i] = widened<Real, Element>(from[i / (16 / Size)], i % (16 / Size));
  }
}

/// For a dtype that `fits_float`.
template <unsigned Count>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void widen(dtype type, const packet* from,
                                                   std::uint32_t (&to)[Count]) noexcept {
  switch (type) {
  case dtype::f32:
    return widen_as<float, f32_format, 4>(from, to);
  case dtype::f16:
    return widen_as<float, f16_format, 2>(from, to);
  case dtype::bf16:
    return widen_as<float, bf16_format, 2>(from, to);
  case dtype::f8_e4m3fn:
    return widen_as<float, e4m3_format, 1>(from, to);
  case dtype::f8_e5m2:
    return widen_as<float, e5m2_format, 1>(from, to);
  case dtype::i16:
    return widen_as<float, std::int16_t, 2>(from, to);
  case dtype::u16:
    return widen_as<float, std::uint16_t, 2>(from, to);
  case dtype::i8:
    return widen_as<float, std::int8_t, 1>(from, to);
  case dtype::u8:
    return widen_as<float, std::uint8_t, 1>(from, to);
  default:
    return widen_as<float, bool, 1>(from, to);
  }
}

/// For any other.
template <unsigned Count>
TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void widen(dtype type, const packet* from,
                                                   std::uint64_t (&to)[Count]) noexcept {
  switch (type) {
  case dtype::f64:
    return widen_as<double, f64_format, 8>(from, to);
  case dtype::i64:
    return widen_as<double, std::int64_t, 8>(from, to);
  case dtype::u64:
    return widen_as<double, std::uint64_t, 8>(from, to);
  case dtype::i32:
    return widen_as<double, std::int32_t, 4>(from, to);
  default:
    return widen_as<double, std::uint32_t, 4>(from, to);
  }
}

} // namespace tensorvigil::detail::gpu
