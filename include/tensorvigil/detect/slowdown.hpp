#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/step_gauges.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/windows.hpp>

namespace tensorvigil::detect {

/// Finds steps that have become slower and stay so, from `step_time`. It follows the median of each
/// 15 reports, and needs three slow ones in a row, so stalls and checkpoints raise nothing. While
/// `kernel_profile` compares the steps, which knows the cause, it is silent unless it can stop.
struct slowdown {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "slowdown";
  static constexpr auto group = feature_group::model_diagnostics;

  double factor = 2; ///< over the usual time

  [[nodiscard]] std::string_view problem() const noexcept {
    return is_finite(factor) && factor > 1 ? ""
                                           : "slowdown: factor must be a finite number above 1.";
  }

  class state;
};

class slowdown::state {
public:
  explicit state(const slowdown& settings) noexcept : factor_(settings.factor) {}

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.kind == scalar_kind::gauge && event.site.name == detail::step_kinds_gauge) {
      by_phase_[static_cast<std::size_t>(event.run.phase)].profiled = true;
    }
    if (event.kind != scalar_kind::step_time || !is_finite(event.value)) {
      return;
    }
    pace& past = by_phase_[static_cast<std::size_t>(event.run.phase)];
    past.since = past.slow == 0 && past.fresh ? event.run.step : past.since;
    const std::optional<double> median = past.window.add(event.value);
    past.fresh = median.has_value();
    if (!median) {
      return;
    }
    // The usual time is the best that two windows in a row have kept to.
    if (past.previous > 0) {
      const double held = std::max(past.previous, *median);
      past.usual = past.usual == 0 ? held : std::min(past.usual, held);
    }
    past.previous = *median;
    past.slow = past.usual > 0 && *median > factor_ * past.usual ? past.slow + 1 : 0;
    const bool profiled = std::exchange(past.profiled, false);
    if (past.slow >= 3 && !(profiled && report.may_fold_into({.scope = event.run.scope}))) {
      episode_.flag(report, event.site, severity::medium, [&] { return write_up(past); });
    }
    episode_.end_round();
  }

private:
  struct pace {
    detail::tumbling_window<15, 7> window;
    double usual = 0;
    double previous = 0;
    std::uint64_t slow = 0;
    std::uint64_t since = 0;
    bool fresh = true;     // the window is empty
    bool profiled = false; // in this window
  };

  TENSORVIGIL_COLD static finding write_up(const pace& past) {
    finding found{.kind = "slowdown"};
    found.message = detail::text({"has been ", past.previous, " s since about step ", past.since,
                                  ", ", detail::about(past.previous / past.usual),
                                  " times the usual ", past.usual, " s."});
    found.advice = "Unless the batches have grown, check the data loader, memory pressure, "
                   "throttling, and other jobs on this machine.";
    found.add_evidence("seconds", past.previous);
    found.add_evidence("usual_seconds", past.usual);
    found.add_evidence("since_step", static_cast<double>(past.since));
    return found;
  }

  double factor_;
  std::array<pace, 3> by_phase_;
  detail::episode episode_{"memory_leak|slow_step|*_regression|subnormal_slowdown", 10};
};

} // namespace tensorvigil::detect
