#pragma once

#include <cstdint>

#if defined(_WIN32)
#include <chrono>
#include <thread>
#else
#include <ctime>

#include <sched.h>
#endif

// Times are in nanoseconds. <chrono> and <thread> would cost every user compile time.
namespace tensorvigil::detail {

#if defined(_WIN32)

template <class Clock>
std::uint64_t read_clock() noexcept {
  return static_cast<std::uint64_t>(Clock::now().time_since_epoch() / std::chrono::nanoseconds(1));
}

inline std::uint64_t wall_clock() noexcept {
  return read_clock<std::chrono::system_clock>();
}

inline std::uint64_t steady_clock() noexcept {
  return read_clock<std::chrono::steady_clock>();
}

inline void yield_thread() noexcept {
  std::this_thread::yield();
}

inline void sleep_briefly() noexcept {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

#else

// Inlined, so that a timer in a file with other -m flags leaves no copy to the linker.
[[gnu::always_inline]] inline std::uint64_t read_clock(::clockid_t clock) noexcept {
  std::timespec now{};
  ::clock_gettime(clock, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000U +
         static_cast<std::uint64_t>(now.tv_nsec);
}

/// Since 1970.
inline std::uint64_t wall_clock() noexcept {
  return read_clock(CLOCK_REALTIME);
}

[[gnu::always_inline]] inline std::uint64_t steady_clock() noexcept {
  return read_clock(CLOCK_MONOTONIC);
}

inline void yield_thread() noexcept {
  ::sched_yield();
}

inline void sleep_briefly() noexcept {
  const std::timespec pause{0, 100'000};
  ::nanosleep(&pause, nullptr);
}

#endif

} // namespace tensorvigil::detail
