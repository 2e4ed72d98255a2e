#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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

  /// The bytes lost with each step, if this report begins a window, they go steadily, and the rest
  /// will soon be gone. A step may have any number of reports, or none.
  std::optional<double> add(std::uint64_t free, std::uint64_t steps) noexcept {
    if (open_ && steps - open_->began < window_) {
      open_->most_free = std::max(open_->most_free, free);
      return std::nullopt;
    }
    std::rotate(closed_.begin(), closed_.begin() + 1, closed_.end());
    closed_.back() = std::exchange(open_, span{steps, free}).value_or(span{});
    if (++opened_ <= windows) {
      return std::nullopt;
    }
    const auto rate = [&](std::size_t from, std::size_t to) {
      return (static_cast<double>(closed_[from].most_free) -
              static_cast<double>(closed_[to].most_free)) /
             static_cast<double>(closed_[to].began - closed_[from].began);
    };
    const double usual = rate(0, windows - 1);
    bool steady = usual > 0 && static_cast<double>(closed_.back().most_free) <
                                   static_cast<double>(horizon * window_) * usual;
    for (std::size_t at = 1; at < windows; ++at) {
      steady = steady && rate(at - 1, at) >= usual / 4;
    }
    return steady ? std::optional(usual) : std::nullopt;
  }

private:
  static constexpr std::size_t windows = 8;
  static constexpr std::uint64_t horizon = 128; // in windows

  struct span {
    std::uint64_t began = 0;
    std::uint64_t most_free = 0;
  };

  std::uint64_t window_; // in steps
  std::uint64_t opened_ = 0;
  std::optional<span> open_;
  std::array<span, windows> closed_ = {};
};

class pressure_judge {
public:
  /// `steps` have ended, in the pipeline or in any request.
  void add(const capacity_event& event, std::uint64_t steps, reporter& report) {
    const capacity_info& now = event.capacity;
    const std::optional<double> quick = quick_.add(now.free, steps);
    const std::optional<double> slow = slow_.add(now.free, steps);
    const device_headroom room{now.total, now.free};
    const memory_pressure level = room.pressure();
    told_ = level == memory_pressure::low ? level : told_;
    if ((quick || slow) && level >= memory_pressure::high && level > told_) {
      told_ = level;
      tell(event, quick ? *quick : *slow, report);
    }
  }

private:
  /// Whether it is a leak on that device, at half the rate or more. Only its message says where.
  static bool explains(const finding& earlier, std::string_view device, double rate) {
    const double leaked = earlier.measured("bytes_per_step")
                              .value_or(earlier.measured("bytes_per_request").value_or(0));
    return earlier.kind == "memory_leak" && leaked >= rate / 2 &&
           earlier.message.find(text({"memory on ", quoted{device}, ":"})) != std::string::npos;
  }

  /// A leak is of the whole process and is said once, so its request and its age do not matter.
  TENSORVIGIL_COLD static void tell(const capacity_event& event, double rate, reporter& report) {
    const capacity_info& now = event.capacity;
    finding found = write_up(now.device, {now.total, now.free}, rate);
    const auto leak_of = [&](severity level) {
      return report.earlier_finding([&](const finding& each) {
        return each.severity >= level && explains(each, now.device, rate);
      });
    };
    if (const finding* const cause = leak_of(found.severity);
        cause != nullptr && report.may_fold_into({.scope = event.run.scope})) {
      report.fold(cause->id, {found.site, found.role});
      return;
    }
    if (const finding* const leak = leak_of(severity::low)) {
      found.advice =
          text({"See the memory_leak at ", quoted{leak->site}, ", which grows as fast."});
    }
    report.raise(found);
  }

  TENSORVIGIL_COLD static finding write_up(std::string_view device, const device_headroom& room,
                                           double rate) {
    const bool critical = room.pressure() == memory_pressure::critical;
    const auto left = static_cast<std::uint64_t>(static_cast<double>(room.free) / rate);
    finding found{.kind = "memory_pressure",
                  .severity = critical ? severity::high : severity::medium,
                  .site = text({"gpu.", device}),
                  .role = role::scalar};
    found.message =
        text({"is ", percent(room.used_share()), " full, and loses ", memory::size_text(rate),
              " a step. At that rate, the last ", memory::size_text(room.free), " are gone in ",
              left, left == 1 ? " step." : " steps."});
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
