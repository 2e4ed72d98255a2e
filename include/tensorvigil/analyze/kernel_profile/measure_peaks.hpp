#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <utility>

#include <tensorvigil/analyze/kernel_profile/peaks.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/simd/dispatch.hpp>
#include <tensorvigil/stat/finite_check.hpp>

namespace tensorvigil {

namespace detail::inline TENSORVIGIL_FLAGS {

/// Twelve independent chains: enough for two units with a latency of four or five, and few enough
/// to stay in sixteen registers.
struct multiply_adds {
  /// Gives the FLOPs that it did.
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(std::size_t rounds, float* sink) noexcept {
    return chains<Lanes>(rounds, sink, std::make_index_sequence<12>());
  }

  template <class Lanes, std::size_t... Chain>
  TENSORVIGIL_INLINE static std::size_t chains(std::size_t rounds, float* sink,
                                               std::index_sequence<Chain...> /*all*/) noexcept {
    using floats = batch<Lanes, float>;
    floats half(0.5F);
    Lanes::pin(half);
    floats sums[] = {floats(static_cast<float>(Chain))...};
    for (std::size_t round = 0; round < rounds; ++round) {
      ((sums[Chain] = fma(sums[Chain], half, half)), ...);
      (Lanes::pin(sums[Chain]), ...);
    }
    const floats total = (sums[Chain] + ...);
    std::memcpy(sink, &total.data, sizeof(float));
    return rounds * sizeof...(Chain) * 2 * floats::size;
  }
};

/// Others can only slow a trial down, so the best is the peak. `work()` gives how much it did.
inline std::optional<double> best_rate(std::uint64_t nanoseconds, const auto& work) noexcept {
  double best = 0;
  for (std::uint64_t spent = 0; spent <= nanoseconds;) {
    const std::uint64_t began = steady_clock();
    const auto done = static_cast<double>(work());
    const std::uint64_t taken = steady_clock() - began;
    spent += std::max<std::uint64_t>(taken, 1);
    best = taken != 0 ? std::max(best, 1e9 * done / static_cast<double>(taken)) : best;
  }
  return best > 0 ? std::optional(best) : std::nullopt;
}

inline std::optional<double> measure_flops() noexcept {
  return best_rate(50'000'000, [] {
    constexpr std::size_t rounds = 20'000;
    float sum = 0;
    std::size_t flops = run_vectorised<multiply_adds>(rounds, &sum);
    flops = flops != 0 ? flops : scalar_lanes::run<multiply_adds>(rounds, &sum);
    return sum > 0 ? flops : 0; // the result is used, so the work is done
  });
}

/// It reads in turn parts that are short enough to fit in a time slice, for several passes.
inline std::optional<double> measure_reading(std::size_t bytes) noexcept {
  constexpr std::size_t parts = 16;
  const std::size_t part = bytes / parts / 64 * 64;
  const std::unique_ptr<std::byte[]> memory(new (std::nothrow) std::byte[part * parts]);
  if (!memory) {
    return std::nullopt;
  }
  std::memset(memory.get(), 1, part * parts);
  const packed_format& format = packed(dtype::f32);
  std::size_t next = 0;
  return best_rate(bytes / 4, [&] {
    return all_finite(format, memory.get() + next++ % parts * part, part) ? part : 0;
  });
}

} // namespace detail::inline TENSORVIGIL_FLAGS

inline namespace TENSORVIGIL_FLAGS {

/// What the calling thread can do: f32 multiply-adds in the widest registers, and reads of a buffer
/// of `bytes`, which should be several times the last cache. It takes a few tenths of a second, and
/// finds too little in a file that is built without optimisation.
inline machine_peaks measure_peaks(std::size_t bytes = std::size_t{256} << 20U) noexcept {
  return {detail::measure_reading(bytes), detail::measure_flops()};
}

} // namespace TENSORVIGIL_FLAGS

} // namespace tensorvigil
