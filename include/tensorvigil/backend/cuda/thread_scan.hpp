#pragma once

#include <cstdint>

#include <tensorvigil/backend/cuda/accumulator.hpp>
#include <tensorvigil/backend/cuda/elements.hpp>
#include <tensorvigil/backend/cuda/packets.hpp>
#include <tensorvigil/backend/cuda/tally.hpp>
#include <tensorvigil/core/attributes.hpp>

// All that one thread of a kernel does. Thread t of n takes the packets t, t + n, t + 2n and so on,
// so a warp's loads are adjacent.
namespace tensorvigil::detail::gpu {

struct scan_job {
  packets source;
  element_kind kind;
  tally* out; ///< one for each block
};

/// The packets that a thread loads before it looks at any, to keep the memory busy.
struct batch {
  static constexpr unsigned most = 4;

  packet bits[most] = {};
  unsigned finite = 0; ///< a bit for each such element, if there are no more than 16 in all

  /// Takes `count` packets, `step` apart, and counts their non-finite values.
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE batch(const scan_job& job, std::uint64_t first,
                                                std::uint64_t step, unsigned count,
                                                non_finite_counts& out) noexcept {
    const packets& source = job.source;
    if (source.plain(first, first + (count - 1) * step)) {
      for (unsigned i = 0; i < most; ++i) {
        bits[i] = i < count ? source.load(first + i * step) : packet{};
      }
      finite = ~0U;
    } else {
      for (unsigned i = 0; i < most; ++i) {
        if (i < count && first + i * step < source.count) {
          const partial_packet got = source.gather(first + i * step);
          bits[i] = got.bits;
          finite |= placed(got.present, i, source);
        }
      }
    }
    for (unsigned i = 0; i < most; ++i) {
      if (job.kind.alarms(bits[i]) != 0) {
        const std::uint64_t position = source.position(first + i * step, 0);
        finite &= ~placed(count_non_finite(job.kind.type, bits[i], position, out), i, source);
      }
    }
  }

private:
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static unsigned placed(unsigned elements, unsigned index,
                                                                 const packets& source) noexcept {
    return elements << index * source.per_packet % 32;
  }
};

/// Only the NaNs and infinities.
struct guard_scan {
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static non_finite_counts
  run(const scan_job& job, std::uint64_t thread, std::uint64_t threads) noexcept {
    non_finite_counts out;
    for (std::uint64_t first = thread; first < job.source.count; first += batch::most * threads) {
      [[maybe_unused]] const batch checked(job, first, threads, batch::most, out);
    }
    return out;
  }
};

/// Every cheap statistic.
template <class Real>
struct cheap_scan {
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static tally
  run(const scan_job& job, std::uint64_t thread, std::uint64_t threads) noexcept {
    using sums = accumulator<Real>;
    tally out;
    sums finite_values(job.kind.min_normal, out);
    const unsigned count = sums::tile_size / job.source.per_packet;
    for (std::uint64_t first = thread; first < job.source.count; first += count * threads) {
      const batch got(job, first, threads, count, out.non_finite);
      typename sums::tile values;
      widen(job.kind.type, got.bits, values);
      finite_values.add(values, got.finite & sums::whole_tile);
    }
    finite_values.flush();
    return out;
  }
};

} // namespace tensorvigil::detail::gpu
