#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/stat/channel_accumulator.hpp>
#include <tensorvigil/stat/channel_cursor.hpp>

// Both kernels take finite floats, starting at the cursor.
namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// For runs, as in [N, C, H, W]. It starts at a round, and goes on while it can read a whole one.
class channel_run_kernel {
  static constexpr std::size_t round = channel_cursor::round;

public:
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(const std::byte* data, std::size_t count,
                                            float_thresholds bounds, channel_cursor* at) noexcept {
    std::size_t done = 0;
    while (count - done >= round) {
      const std::size_t readable = (count - done) / round * round;
      const auto length =
          static_cast<std::size_t>(std::min<std::uint64_t>(readable, at->run_length - at->place));
      add<Lanes>(data + done * sizeof(float), length, bounds, *at);
      at->advance(length);
      done += length;
    }
    return done;
  }

private:
  template <class Lanes>
  TENSORVIGIL_INLINE static void add(const std::byte* data, std::size_t length,
                                     float_thresholds bounds, channel_cursor& at) noexcept {
    channel_accumulator<Lanes, round> totals(bounds, at.place == 0 ? nothing : at.dealt);
    const std::size_t rest = length % round;
    for (std::size_t i = 0; i < length - rest; i += round) {
      totals.add(data + i * sizeof(float));
    }
    std::size_t padding = 0;
    if (rest != 0) {
      std::byte last[round * sizeof(float)];
      pad_with_zeros<Lanes>(data + (length - rest) * sizeof(float), rest, last);
      totals.add(last);
      padding = round - rest;
    }
    totals.save(at.dealt);

    const std::size_t padding_above = padding * (std::bit_cast<std::uint32_t>(bounds.low) >> 31U);
    const std::size_t padding_below =
        padding * (std::bit_cast<std::uint32_t>(bounds.minus_high) >> 31U);
    channel_counts& counts = at.counts[at.channel];
    counts.zero += length - sum_of_lanes<std::uint32_t>(totals.non_zero);
    counts.low += length + padding_above - sum_of_lanes<std::uint32_t>(totals.above_low);
    counts.high += length + padding_below - sum_of_lanes<std::uint32_t>(totals.below_high);
  }

  /// Copies a round, of which only the first `kept` values are this channel's.
  template <class Lanes>
  TENSORVIGIL_INLINE static void pad_with_zeros(const std::byte* source, std::size_t kept,
                                                std::byte* out) noexcept {
    using words = batch<Lanes, std::uint32_t>;
    TENSORVIGIL_UNROLL
    for (std::size_t i = 0; i < round; i += words::size) {
      const auto mask = load<words>(ones_then_zeros + round - kept + i);
      store(load<words>(source + i * sizeof(float)) & mask, out + i * sizeof(float));
    }
  }

  static constexpr lane_sums<round> nothing = {};
  static constexpr std::int32_t ones_then_zeros[2 * round] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                              -1, -1, -1, -1, -1, -1, -1, -1};
};

/// For the last axis, as in [N, T, C]. It walks down the rows, a register of columns at a time.
class channel_column_kernel {
public:
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(const std::byte* data, std::size_t columns,
                                            std::size_t rows, float_thresholds bounds,
                                            channel_cursor* at) noexcept {
    constexpr std::size_t width = batch<Lanes, float>::size;
    const std::size_t pitch = at->extent * sizeof(float);
    const std::size_t taken = columns - columns % width;
    channel_sums unwanted[width];

    for (std::size_t column = 0; column < taken; column += width) {
      channel_sums* const sums = at->sums != nullptr ? at->sums + at->channel + column : unwanted;
      lane_sums<width> so_far;
      TENSORVIGIL_UNROLL
      for (std::size_t lane = 0; lane < width; ++lane) {
        so_far.values[lane] = sums[lane].values;
        so_far.squares[lane] = sums[lane].squares;
      }
      channel_accumulator<Lanes, width> totals(bounds, so_far);
      for (std::size_t row = 0; row < rows; ++row) {
        totals.add(data + row * pitch + column * sizeof(float));
      }
      totals.save(so_far);

      const lanes_of non_zero(totals.non_zero);
      const lanes_of above_low(totals.above_low);
      const lanes_of below_high(totals.below_high);
      channel_counts* const counts = at->counts + at->channel + column;
      TENSORVIGIL_UNROLL
      for (std::size_t lane = 0; lane < width; ++lane) {
        sums[lane] = {so_far.values[lane], so_far.squares[lane]};
        counts[lane].zero += rows - non_zero.values[lane];
        counts[lane].low += rows - above_low.values[lane];
        counts[lane].high += rows - below_high.values[lane];
      }
    }
    at->channel += taken;
    return taken;
  }
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
