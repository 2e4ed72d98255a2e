#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "export/lane.hpp"

namespace tensorvigil::tool::exporting {

/// Viewers read microseconds into doubles, which would round a time since 1970 to 250 ns. So a run
/// is shifted to put its first time here. Not at 0: outer ops come later, and begin earlier.
inline constexpr std::int64_t first_time = 3'600'000'000'000;
/// Small enough that a sum of three fits.
inline constexpr std::int64_t last_time = std::int64_t{1} << 61U;

/// Where one run's rows lie on the timeline.
class run_clock {
public:
  /// Puts both on one axis, if this one has placed nothing yet.
  void follow(const run_clock& leader) noexcept {
    first_ = first_ ? first_ : leader.first_;
  }

  /// A row with no time lies at the latest time so far.
  std::uint64_t place(std::optional<std::uint64_t> time) {
    if (!time) {
      return latest_;
    }
    first_ = first_.value_or(*time);
    const std::int64_t since =
        *time < *first_ ? -bounded(*first_ - *time) : bounded(*time - *first_);
    const std::uint64_t placed = on_axis(first_time + since);
    latest_ = std::max(latest_, placed);
    return placed;
  }

  /// A slice with no time follows the one before.
  interval place(std::optional<std::uint64_t> end, std::uint64_t length) {
    if (!end) {
      laid_end_to_end = true;
      const std::uint64_t start = latest_;
      latest_ = on_axis(bounded(start) + bounded(length));
      return {start, latest_};
    }
    const std::uint64_t placed = place(end);
    return {on_axis(bounded(placed) - bounded(length)), placed};
  }

  bool laid_end_to_end = false;
  bool clipped = false;

private:
  static std::int64_t bounded(std::uint64_t nanoseconds) noexcept {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(nanoseconds, last_time));
  }

  std::uint64_t on_axis(std::int64_t time) noexcept {
    clipped = clipped || time < 0 || time > last_time;
    return static_cast<std::uint64_t>(std::clamp<std::int64_t>(time, 0, last_time));
  }

  std::optional<std::uint64_t> first_;
  std::uint64_t latest_ = first_time;
};

} // namespace tensorvigil::tool::exporting
