#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/simd/dispatch.hpp>
#include <tensorvigil/simd/target.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// The type in which a format's values are summed within a block.
template <class Format>
using real_of = std::conditional_t<Format::width == 64, double, float>;

/// Converts finite halves, given in the upper 16 bits of each lane, with no conversion instruction.
template <class Floats, class Words>
TENSORVIGIL_INLINE Floats widen_f16_bits(const Words& words) noexcept {
  // Rebiasing the exponent gives a normal half's value, a. For a subnormal it gives
  // 2^-15 (1 + f) where 2^-14 f = 2a - 2^-14 is wanted, and that is below a only for subnormals.
  const Words magnitude = (words & Words(0x7fff'0000U)) >> 3;
  const auto a = reinterpret<Floats>(magnitude + Words(112U << 23U));
  const Floats value = min(a, a + a - Floats(0x1p-14F));
  return reinterpret<Floats>(reinterpret<Words>(value) | (words & Words(0x8000'0000U)));
}

/// One register of 16-bit elements makes two of floats: part 0 and part 1.
template <class Lanes, class Format>
inline constexpr std::size_t parts_per_register =
    batch<Lanes, typename Format::bits>::size / batch<Lanes, real_of<Format>>::size;

/// The values of one part of the register at `source`. Sums do not care which lanes a part holds.
template <class Lanes, class Format, std::size_t Part>
TENSORVIGIL_INLINE batch<Lanes, real_of<Format>> load_values(const std::byte* source) noexcept {
  using values = batch<Lanes, real_of<Format>>;
  using words = batch<Lanes, std::uint32_t>;
  constexpr bool half = std::is_same_v<Format, f16_format>;

  if constexpr (Format::width >= 32) {
    return load<values>(source);
  } else if constexpr (half && requires { &Lanes::widen_f16; }) {
    values result;
    Lanes::widen_f16(source + Part * sizeof(values) / 2, result);
    return result;
  } else {
    words upper;
    if constexpr (values::size == 1) {
      upper = words(load<batch<Lanes, std::uint16_t>>(source).data) << 16;
    } else if constexpr (Part == 0) {
      upper = load<words>(source) << 16;
    } else {
      upper = load<words>(source) & words(0xffff'0000U);
    }
    if constexpr (half) {
      return widen_f16_bits<values>(upper);
    } else {
      return reinterpret<values>(upper);
    }
  }
}

/// Fills a batch's lanes, in order, from as many values of a narrower type.
template <class Batch, class Narrow>
TENSORVIGIL_INLINE Batch load_widened(const std::byte* source) noexcept {
  using wide = typename Batch::value_type;
#if defined(__GNUC__)
  if constexpr (Batch::size > 1) {
    builtin_batch<wide, Batch::size> result;
    result.data = __builtin_convertvector(load<builtin_batch<Narrow, Batch::size>>(source).data,
                                          decltype(result.data));
    return reinterpret<Batch>(result);
  }
#endif
  wide values[Batch::size];
  for (std::size_t lane = 0; lane < Batch::size; ++lane) {
    values[lane] = element_at<Narrow>(source, lane);
  }
  return load<Batch>(values);
}

/// A register of doubles, from the floats at `source`.
template <class Lanes>
TENSORVIGIL_INLINE batch<Lanes, double> load_doubles(const std::byte* source) noexcept {
  if constexpr (requires { &Lanes::widen_f32; }) {
    batch<Lanes, double> result;
    Lanes::widen_f32(source, result);
    return result;
  } else {
    return load_widened<batch<Lanes, double>, float>(source);
  }
}

/// Writes finite 16-bit values as floats, in order.
template <class Format>
struct widening_kernel {
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(const std::byte* data, std::size_t count,
                                            float* out) noexcept {
    using floats = batch<Lanes, float>;
    using words = batch<Lanes, std::uint32_t>;
    constexpr bool half = std::is_same_v<Format, f16_format>;

    const std::size_t taken = count - count % floats::size;
    for (std::size_t i = 0; i < taken; i += floats::size) {
      if constexpr (half && requires { &Lanes::widen_f16; }) {
        store(load_values<Lanes, Format, 0>(data + 2 * i), out + i);
      } else if constexpr (half) {
        store(widen_f16_bits<floats>(load_widened<words, std::uint16_t>(data + 2 * i) << 16),
              out + i);
      } else {
        store(load_widened<words, std::uint16_t>(data + 2 * i) << 16, out + i);
      }
    }
    return taken;
  }
};

template <class Format>
run to_floats(run halves, float* out) noexcept {
  using kernel = widening_kernel<Format>;
  const std::size_t taken = run_vectorised<kernel>(halves.data, halves.count, out);
  scalar_lanes::run<kernel>(halves.data + 2 * taken, halves.count - taken, out + taken);
  return {reinterpret_cast<const std::byte*>(out), halves.count};
}

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
