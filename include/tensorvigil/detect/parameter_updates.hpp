#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>
#include <tensorvigil/detect/detail/update_report.hpp>
#include <tensorvigil/detect/detail/update_tracker.hpp>

namespace tensorvigil::detect {

/// Watches what the optimiser does to the parameters. It finds one that has gradients and never
/// changes, updates that are lost to rounding, and updates too large or too small for their
/// weights. These are one detector because the first two look alike, and only one is the cause.
struct parameter_updates {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "parameter_updates";
  static constexpr auto group = feature_group::model_diagnostics;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    constexpr need by_role[] = {need::nothing, need::moments | need::zeros,
                                need::moments | need::sketch, need::nothing};
    return by_role[static_cast<int>(which)];
  }

  std::uint64_t window = 30; ///< in updates
  double min_ratio = 1e-6;   ///< of an update's L2 norm to its weight matrix's
  double max_ratio = 0.1;

  [[nodiscard]] std::string_view problem() const noexcept {
    const bool valid = window != 0 && is_finite(min_ratio) && is_finite(max_ratio) &&
                       min_ratio >= 0 && min_ratio < max_ratio;
    return valid ? ""
                 : "parameter_updates: window must be above 0, and 0 <= min_ratio < max_ratio.";
  }

  class state;
};

class parameter_updates::state {
public:
  explicit state(const parameter_updates& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.site.role == role::activation || !detail::usable_in_training(event)) {
      return;
    }
    tracker& each = parameters_.at(event.site, event.site.name);
    if (event.site.role == role::gradient) {
      each.on_gradient(event);
    } else {
      each.on_parameter(event);
    }
  }

  void on_step(const step_event& event, reporter& report) {
    const bool updated = !event.skipped && event.run.learning_rate.value_or(1) != 0;
    bool any = false;
    for (tracker& each : parameters_.entries) {
      any = each.end_step(updated, event.run.step) || any;
    }
    first_rate_ = updates_ == 0 ? event.run.learning_rate : first_rate_;
    if (any && ++updates_ == settings_.window) {
      judge(event.run.learning_rate, report);
      for (tracker& each : parameters_.entries) {
        each.window = {};
      }
      updates_ = 0;
      ++windows_;
    }
  }

private:
  using tracker = detail::update_tracker;

  struct model {
    double gradient_rms = 0; // the largest
    double update_rms = 0;   // the largest
    std::optional<double> rate;
    bool warming_up = false;
  };

  /// Whether a parameter was pushed for most of the window, by more than rounding noise.
  [[nodiscard]] bool is_pushed(const tracker& each, const model& all) const noexcept {
    return 2 * each.window.updates > static_cast<double>(updates_) &&
           each.trainable.value_or(true) && each.window.gradient_rms > 1e-4 * all.gradient_rms;
  }

  /// Whether even a parameter's smallest values are too coarse for the update that it would get.
  static bool rounding_explains(const tracker& each, const model& all) noexcept {
    const double update = all.rate ? *all.rate * each.window.gradient_rms : all.update_rms;
    if (update == 0) {
      return size_of(each.type) <= 2;
    }
    return update / each.window.updates < each.smallest * detail::relative_spacing(each.type);
  }

  void judge(std::optional<double> rate, reporter& report) {
    model all{.rate = rate, .warming_up = rate && first_rate_ && *rate > 1.01 * *first_rate_};
    for (const tracker& each : parameters_.entries) {
      all.gradient_rms = std::max(all.gradient_rms, each.window.gradient_rms);
      all.update_rms = std::max(all.update_rms, each.window.update_rms);
    }
    const tracker* worst = nullptr; // the one that loses the most updates
    double lost = 0;
    double values = 0;
    for (const tracker& each : parameters_.entries) {
      if (!is_pushed(each, all)) {
        continue;
      }
      if (each.window.moves == 0 && !rounding_explains(each, all)) {
        stuck_.flag(report, report.site_of(each.site), severity::high,
                    [&] { return detail::describe_stuck(each, all.update_rms > 0); });
        continue;
      }
      const double own = each.window.lost_share() * each.count;
      worst = worst == nullptr || own > worst->window.lost_share() * worst->count ? &each : worst;
      lost += own;
      values += each.count;
    }
    if (worst != nullptr && !judge_rounding(*worst, lost / values, all, report)) {
      judge_ratios(all, report);
    }
    for (detail::episode* each : {&stuck_, &rounding_, &ratio_}) {
      each->end_round();
    }
  }

  /// A run that has moved well before is settling, and one that warms up has yet to start.
  bool judge_rounding(const tracker& worst, double lost, const model& all, reporter& report) {
    const bool stalled = lost > 0.8 && !moved_well_ && !all.warming_up;
    moved_well_ = moved_well_ || lost < 0.5;
    if (stalled || (worst.window.lost_share() > 0.5 && size_of(worst.type) <= 2)) {
      rounding_.flag(report, report.site_of(worst.site), stalled ? severity::high : severity::low,
                     [&] { return detail::describe_lost(worst, lost, all.rate); });
    }
    return stalled;
  }

  void judge_ratios(const model& all, reporter& report) {
    const tracker* fastest = nullptr;
    for (const tracker& each : parameters_.entries) {
      if (each.matrix && is_pushed(each, all) && (!each.began_at_zero || windows_ >= 10) &&
          (fastest == nullptr || each.window.ratio() > fastest->window.ratio())) {
        fastest = &each;
      }
    }
    if (fastest == nullptr) {
      return;
    }
    const double ratio = fastest->window.ratio();
    kept_pace_ = kept_pace_ || ratio >= settings_.min_ratio;
    const bool too_large = ratio > settings_.max_ratio && windows_ != 0;
    if (too_large || (!kept_pace_ && !all.warming_up)) {
      ratio_.flag(report, report.site_of(fastest->site), severity::medium,
                  [&] { return detail::describe_ratio(*fastest, too_large, all.rate); });
    }
  }

  static constexpr std::string_view causes =
      "non_finite|exploding_gradient|divergence|accumulating_gradient|vanishing_gradient|dead_"
      "units|saturated_units";

  parameter_updates settings_;
  detail::name_map<tracker> parameters_;
  std::uint64_t updates_ = 0; // in this window
  std::uint64_t windows_ = 0;
  std::optional<double> first_rate_;
  bool moved_well_ = false;
  bool kept_pace_ = false;
  detail::episode stuck_{"non_finite|loss_scaler", 3};
  detail::episode rounding_{causes, 10};
  detail::episode ratio_{causes, 3};
};

} // namespace tensorvigil::detect
