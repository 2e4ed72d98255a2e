#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tensorvigil/analyze/gpu_profile/result.hpp>
#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/core/reporter.hpp>

// A full device is no fault: caching allocators fill theirs on purpose, in leaps that become rare.
// One that is nearly full and loses memory steadily is about to fail.
namespace tensorvigil::detail::gpus {

/// Follows the most memory that was free in each of some windows, which no temporary disturbs.
class drain {
public:
  explicit drain(std::uint64_t window) noexcept : window_(window) {}

  /// The bytes lost with each report, if this one ends a window, they go steadily, and the rest
  /// will soon be gone.
  std::optional<double> add(std::uint64_t free) noexcept {
    open_ = std::max(open_, free);
    if (++reports_ % window_ != 0) {
      return std::nullopt;
    }
    std::rotate(most_free_.begin(), most_free_.begin() + 1, most_free_.end());
    most_free_.back() = open_;
    open_ = 0;
    const auto lost = [&](std::size_t from, std::size_t to) {
      return static_cast<double>(most_free_[from]) - static_cast<double>(most_free_[to]);
    };
    const double usual = lost(0, windows - 1) / (windows - 1);
    bool steady = usual > 0 && static_cast<double>(most_free_.back()) < horizon * usual;
    for (std::size_t at = 1; at < windows; ++at) {
      steady = steady && lost(at - 1, at) >= usual / 4;
    }
    return steady ? std::optional(usual / static_cast<double>(window_)) : std::nullopt;
  }

private:
  static constexpr std::size_t windows = 8;
  static constexpr double horizon = 128; // in windows

  std::uint64_t window_;
  std::uint64_t reports_ = 0;
  std::uint64_t open_ = 0;
  std::array<std::uint64_t, windows> most_free_ = {};
};

class pressure_judge {
public:
  void add(const capacity_info& now, reporter& report) {
    const std::optional<double> quick = quick_.add(now.free);
    const std::optional<double> slow = slow_.add(now.free);
    const device_headroom room{now.total, now.free};
    const memory_pressure level = room.pressure();
    told_ = level == memory_pressure::low ? level : told_;
    if ((quick || slow) && level >= memory_pressure::high && level > told_) {
      told_ = level;
      report.raise(write_up(now.device, room, quick ? *quick : *slow));
    }
  }

private:
  TENSORVIGIL_COLD static finding write_up(std::string_view device, const device_headroom& room,
                                           double rate) {
    const bool critical = room.pressure() == memory_pressure::critical;
    const auto left = static_cast<std::uint64_t>(static_cast<double>(room.free) / rate);
    finding found{.kind = "memory_pressure",
                  .severity = critical ? severity::high : severity::medium,
                  .site = text({"gpu.", device}),
                  .role = role::scalar};
    found.message = text({"is ", percent(room.used_share()), " full, and loses ",
                          graphs::size_text(static_cast<std::uint64_t>(rate)),
                          " a step. At that rate, the last ", graphs::size_text(room.free),
                          " are gone in ", left, left == 1 ? " step." : " steps."});
    found.advice = "Look for tensors that are kept from step to step, or a cache with no bound. "
                   "tv::memory_profile names the owner. Another process may be the cause, too.";
    found.add_evidence("free_bytes", static_cast<double>(room.free));
    found.add_evidence("bytes_per_step", rate);
    found.add_evidence("steps_left", static_cast<double>(left));
    found.add_evidence("share", room.used_share());
    return found;
  }

  drain quick_{8};
  drain slow_{128}; // for a loss that shows only when the allocator takes another block
  memory_pressure told_ = memory_pressure::low;
};

} // namespace tensorvigil::detail::gpus
