#pragma once

#include <cstdint>
#include <optional>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/windows.hpp>

namespace tensorvigil::detect {

/// Finds memory that only ever grows, from `memory_usage`. It follows the least of each 16 reports,
/// which temporary buffers do not reach. A cache grows too, so growth is Low until it passes
/// `allowance`.
struct memory_leak {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "memory_leak";
  static constexpr auto group = feature_group::memory_profiling;

  std::uint64_t allowance = std::uint64_t{1} << 30U; ///< the bytes by which caches may grow

  class state;
};

class memory_leak::state {
public:
  explicit state(const memory_leak& settings) noexcept
      : allowance_(static_cast<double>(settings.allowance)) {}

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.kind != scalar_kind::memory_usage) {
      return;
    }
    const std::optional<double> floor = window_.add(event.value);
    if (!floor) {
      return;
    }
    // An allocator takes memory in lumps, so a leak may stand still for a while.
    still_ = *floor > highest_ ? 0 : still_ + 1;
    if (windows_ == 0 || *floor < (first_ + highest_) / 2 || still_ > max_still) {
      first_ = highest_ = *floor;
      since_ = event.run.step;
      windows_ = rises_ = still_ = 0;
    } else if (*floor > highest_) {
      highest_ = *floor;
      ++rises_;
    }
    if (rises_ >= min_rises && still_ == 0) {
      const bool beyond = highest_ - first_ > allowance_;
      episode_.flag(report, event.site, beyond ? severity::high : severity::low,
                    [&] { return write_up(); });
    }
    ++windows_;
    episode_.end_round();
  }

private:
  static constexpr std::uint64_t reports = 16;
  static constexpr std::uint64_t min_rises = 4;
  static constexpr std::uint64_t max_still = 16;

  [[nodiscard]] TENSORVIGIL_COLD finding write_up() const {
    const double growth = highest_ - first_;
    const double rate = growth / static_cast<double>(windows_ * reports);
    finding found{.kind = "memory_leak"};
    found.message = detail::text({"has grown by ", growth / 0x1p20, " MiB since step ", since_,
                                  ", ", rate, " bytes a step, and has not come back."});
    found.advice = "Look for tensors or graphs that are kept from step to step, such as losses in "
                   "a list. If it is "
                   "a cache, set memory_leak's allowance to its limit.";
    found.add_evidence("bytes_per_step", rate);
    found.add_evidence("growth_bytes", growth);
    found.add_evidence("first_bytes", first_);
    found.add_evidence("since_step", static_cast<double>(since_));
    return found;
  }

  double allowance_;
  detail::tumbling_window<reports, 0> window_;
  double first_ = 0;
  double highest_ = 0;
  std::uint64_t since_ = 0;
  std::uint64_t windows_ = 0;
  std::uint64_t rises_ = 0;
  std::uint64_t still_ = 0;
  detail::episode episode_{"", max_still + 1};
};

} // namespace tensorvigil::detect
