#pragma once

#include <cstdint>
#include <ctime>

#if defined(_WIN32)
#include <chrono>
#endif

// The two clocks, in nanoseconds. <chrono> would cost every user of the umbrella compile time.
namespace tensorvigil::detail {

inline std::uint64_t nanoseconds_of(const std::timespec& time) noexcept {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U +
         static_cast<std::uint64_t>(time.tv_nsec);
}

/// Since 1970.
inline std::uint64_t wall_clock() noexcept {
  std::timespec now{};
  std::timespec_get(&now, TIME_UTC);
  return nanoseconds_of(now);
}

inline std::uint64_t steady_clock() noexcept {
#if defined(_WIN32)
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
#else
  std::timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return nanoseconds_of(now);
#endif
}

} // namespace tensorvigil::detail
