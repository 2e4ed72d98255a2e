#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/simd/widen.hpp>
#include <tensorvigil/stat/magnitude_count.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// A request's thresholds, such that `low - x` is negative just if x is above the low one, and
/// `x + minus_high` just if it is below the high one. Neither is -0, or a tie could give -0.
struct float_thresholds {
  float low = 0;
  float minus_high = 0;

  static float_thresholds of(const channel_request& request) noexcept {
    return {round_down(bits_of(request.low)), round_down(bits_of(request.high) ^ f64_format::sign)};
  }

private:
  static float round_down(std::uint64_t wide) noexcept {
    const std::uint32_t nearest = f32_format::narrow(wide);
    const bool negative = order_key(wide) < 0;
    std::uint32_t magnitude = nearest & f32_format::magnitude_mask;
    if (order_key(f32_format::widen(nearest)) > order_key(wide)) {
      magnitude = negative ? magnitude + 1 : magnitude - 1;
    }
    magnitude = magnitude < f32_format::first_non_finite ? magnitude : f32_format::first_non_finite;
    return std::bit_cast<float>(negative ? magnitude | f32_format::sign : magnitude);
  }
};

/// Sums of values and of their squares, one pair for each lane.
template <std::size_t Width>
struct lane_sums {
  double values[Width] = {};
  double squares[Width] = {};
};

/// Registers that count and sum `Width` finite floats at a time, each lane in the order of arrival.
/// The sums are doubles, in which a float's square is exact: they need no frame, and a fused
/// multiply-add gives the same bits as a plain one.
template <class Lanes, std::size_t Width>
struct channel_accumulator {
  using floats = batch<Lanes, float>;
  using doubles = batch<Lanes, double>;
  using words = batch<Lanes, std::uint32_t>;
  static constexpr std::size_t parts = Width / doubles::size;

  floats low;
  floats minus_high;
  words non_zero{0U};
  words above_low{0U};
  words below_high{0U};
  doubles values[parts];
  doubles squares[parts];

  TENSORVIGIL_INLINE channel_accumulator(float_thresholds bounds,
                                         const lane_sums<Width>& start) noexcept
      : low(bounds.low), minus_high(bounds.minus_high) {
    TENSORVIGIL_UNROLL
    for (std::size_t part = 0; part < parts; ++part) {
      values[part] = load<doubles>(start.values + part * doubles::size);
      squares[part] = load<doubles>(start.squares + part * doubles::size);
    }
  }

  TENSORVIGIL_INLINE void add(const std::byte* source) noexcept {
    TENSORVIGIL_UNROLL
    for (std::size_t offset = 0; offset < Width * sizeof(float); offset += sizeof(floats)) {
      const auto x = load<floats>(source + offset);
      non_zero = non_zero + one_if_not_zero(load_magnitudes<words>(source + offset));
      above_low = above_low + (reinterpret<words>(low - x) >> 31);
      below_high = below_high + (reinterpret<words>(x + minus_high) >> 31);
    }
    TENSORVIGIL_UNROLL
    for (std::size_t part = 0; part < parts; ++part) {
      const doubles x = load_doubles<Lanes>(source + part * doubles::size * sizeof(float));
      values[part] = values[part] + x;
      squares[part] = fma(x, x, squares[part]);
      Lanes::pin(values[part]);
      Lanes::pin(squares[part]);
    }
  }

  TENSORVIGIL_INLINE void save(lane_sums<Width>& out) const noexcept {
    TENSORVIGIL_UNROLL
    for (std::size_t part = 0; part < parts; ++part) {
      store(values[part], out.values + part * doubles::size);
      store(squares[part], out.squares + part * doubles::size);
    }
  }
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
