#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/stat/channel_accumulator.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// Where a tensor's next value belongs, in row-major order, and the totals so far.
///
/// The consecutive values of one channel are a run. Unless runs are short, their values are dealt
/// in rounds to a fixed number of sums, which join the channel's when the run ends. So the order of
/// the additions depends only on the shape, and not on the instruction level or on where the tensor
/// is cut into pieces: equal channels get equal sums, to the last bit.
struct channel_cursor {
  static constexpr std::size_t round = 16;
  static constexpr std::size_t shortest_dealt_run = 8;

  channel_counts* counts = nullptr;
  channel_sums* sums = nullptr; ///< null if they are not needed
  std::size_t extent = 0;
  std::uint64_t run_length = 1;
  std::size_t channel = 0;
  std::uint64_t place = 0;     ///< in the run
  lane_sums<round> dealt = {}; ///< left over from the last run while `place` is 0

  [[nodiscard]] bool deals() const noexcept {
    return run_length >= shortest_dealt_run;
  }

  /// Moves on, by no more than what is left of a dealt run.
  TENSORVIGIL_INLINE void advance(std::size_t count) noexcept {
    place += count;
    if (place == run_length) {
      end_run();
    }
  }

private:
  /// Not inlined, or -ffast-math might give each copy an order of its own.
  TENSORVIGIL_NOINLINE void end_run() noexcept {
    if (sums != nullptr) {
      sums[channel].values += total(dealt.values);
      sums[channel].squares += total(dealt.squares);
    }
    place = 0;
    channel = channel + 1 == extent ? 0 : channel + 1;
  }

  TENSORVIGIL_INLINE static double total(const double (&lanes)[round]) noexcept {
    double quarters[4];
    for (std::size_t i = 0; i < 4; ++i) {
      quarters[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]);
    }
    return (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
  }
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
