#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil {

/// What a pipeline has cost, and what it gave up to stay within its budget.
struct overhead_result {
  std::optional<double> percent = {}; ///< its own time over the host's; empty before a step ends
  std::uint64_t steps = 0;
  std::uint64_t thinned_steps = 0; ///< had only the cheap statistics, because of the budget
};

/// Times the pipeline's own work, and measures the costly statistics only as often as keeps that
/// within a share of the host's time. The cheap ones, and so the non-finite check, are never
/// skipped.
struct overhead_budget {
  static constexpr auto kind = policy_kind::collector;

  double percent = 2;

  [[nodiscard]] std::string_view problem() const noexcept {
    return is_finite(percent) && percent > 0 ? "" : "overhead_budget: percent must be above 0.";
  }

  class state;
};

/// Keeps an account. The host's time pays into it and ours draws on it, and a burst of steps is
/// sampled only if it is not overdrawn.
class overhead_budget::state {
public:
  explicit state(const overhead_budget& settings) noexcept : share_(settings.percent / 100) {}

  [[nodiscard]] overhead_result result() const noexcept {
    return {host_ > 0 ? std::optional(100 * own_ / host_) : std::nullopt, steps_, thinned_};
  }

  void charge(std::uint64_t nanoseconds) noexcept {
    unbooked_ += nanoseconds;
  }

  /// Whether the step that begins may have the costly statistics.
  bool affords(const run_state& run) {
    const auto [known, is_new] = streams_.try_emplace(run.request);
    if (is_new) {
      known->second.since = detail::steady_clock();
    }
    if (is_new || run.step % detail::steps_per_burst == 0) {
      known->second.affords = balance_ >= 0;
    }
    known->second.thinned = run.watched && run.sampled && !known->second.affords;
    return known->second.affords;
  }

  void on_step(const step_event& event) {
    stream& ended = streams_[event.run.request];
    book(ended, event.run.sampled);
    steps_ += event.run.watched ? 1 : 0;
    thinned_ += ended.thinned ? 1 : 0;
    if (ended.thinned && thinned_ == 1) {
      notice_ = {severity::info, "To stay within its overhead budget, the pipeline now leaves out "
                                 "histograms, channel counters and sketches in some steps."};
    }
  }

  void on_end(const end_event& event) {
    if (auto ended = streams_.extract(event.run.request); ended && event.run.scope) {
      book(ended.mapped(), event.run.sampled);
    } else if (thinned_ != 0 || result().percent > 100 * share_) {
      word_notice();
    }
  }

  notice take_notice() noexcept {
    return std::exchange(notice_, {});
  }

private:
  struct stream {
    std::uint64_t since = 0;
    bool affords = true;
    bool thinned = false;
  };

  /// So that an idle hour does not pay for a slow minute.
  static constexpr double max_saved_host_time = 1e9;

  void book(stream& of, bool sampled) noexcept {
    const std::uint64_t now = detail::steady_clock();
    const auto own = static_cast<double>(std::exchange(unbooked_, 0));
    const double host = static_cast<double>(now - std::exchange(of.since, now)) - own;
    own_ += own;
    host_ += host;
    balance_ = std::min(balance_ + share_ * host - own, share_ * max_saved_host_time);
    // A debt that the cheap statistics ran up cannot be thinned away, and must not last for ever.
    deepest_ = sampled ? std::min(balance_, 0.0) : deepest_;
    balance_ = std::max(balance_, deepest_ - share_ * max_saved_host_time);
  }

  void word_notice() {
    const double taken = result().percent.value_or(0);
    notice_ = {severity::info,
               detail::text({"The pipeline took ", detail::about(taken), "% of the host's time, ",
                             "with a budget of ", 100 * share_, "%. ", thinned_, " of ", steps_,
                             " steps went without histograms, channel counters and sketches."})};
  }

  double share_;
  std::uint64_t unbooked_ = 0;
  std::map<std::uint64_t, stream> streams_; // by request
  double balance_ = 0;                      // in nanoseconds
  double deepest_ = 0;
  double own_ = 0;
  double host_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t thinned_ = 0;
  notice notice_;
};

} // namespace tensorvigil
