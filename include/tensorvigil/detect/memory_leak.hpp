#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/growth_trend.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/windows.hpp>

namespace tensorvigil::detect {

/// Finds memory that only ever grows, from `memory_usage`. It follows the least of each 16 reports,
/// which temporary buffers do not reach. A cache grows too, so growth is Low until it passes
/// `allowance`. Beside `memory_profile`, which knows the owner, it is silent unless it can stop.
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

  void on_begin(const begin_event& event) noexcept {
    for (const std::string_view each : event.detectors) {
      profiled_ = profiled_ || each == "memory_profile";
    }
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.kind == scalar_kind::gauge) {
      profiled_ = profiled_ || event.site.name == detail::live_bytes_gauge ||
                  event.site.name == detail::resident_gauge;
    }
    if (event.kind != scalar_kind::memory_usage) {
      return;
    }
    const std::optional<double> floor = window_.add(event.value);
    if (!floor) {
      return;
    }
    if (trend_.add(*floor, {windows_++, event.run.step}) &&
        !(profiled_ && report.may_fold_into({.scope = event.run.scope}))) {
      episode_.flag(report, event.site,
                    trend_.growth() > allowance_ ? severity::high : severity::low,
                    [&] { return write_up(); });
    }
    episode_.end_round();
  }

private:
  struct moment {
    std::uint64_t window;
    std::uint64_t step;
  };

  using trend = detail::growth_trend<moment>;

  [[nodiscard]] TENSORVIGIL_COLD finding write_up() const {
    const double growth = trend_.growth();
    const moment& since = trend_.onset().when;
    const double rate =
        growth / static_cast<double>((trend_.top().when.window - since.window) * trend::window);
    finding found{.kind = "memory_leak"};
    found.message = detail::text({"has grown by ", growth / 0x1p20, " MiB since step ", since.step,
                                  ", ", rate, " bytes a step, and has not come back."});
    found.advice = "Look for tensors or graphs that are kept from step to step, such as losses in "
                   "a list. If it is a cache, set memory_leak's allowance to its limit.";
    found.add_evidence("bytes_per_step", rate);
    found.add_evidence("growth_bytes", growth);
    found.add_evidence("first_bytes", trend_.onset().bytes);
    found.add_evidence("since_step", static_cast<double>(since.step));
    return found;
  }

  double allowance_;
  detail::tumbling_window<trend::window, 0> window_;
  trend trend_;
  std::uint64_t windows_ = 0;
  bool profiled_ = false;
  detail::episode episode_{"", trend::max_still + 1};
};

} // namespace tensorvigil::detect
