#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/loss_history.hpp>
#include <tensorvigil/detect/detail/loss_jump.hpp>
#include <tensorvigil/detect/detail/loss_report.hpp>
#include <tensorvigil/detect/detail/step_conditions.hpp>

namespace tensorvigil {

/// `flat` stands for a plateau or convergence when the settings switch that judgement off.
enum class loss_trend : std::uint8_t { too_early, improving, flat, plateau, converged, diverging };

constexpr std::string_view name_of(loss_trend trend) noexcept {
  constexpr const char* names[] = {"too_early", "improving", "flat",
                                   "plateau",   "converged", "diverging"};
  return names[static_cast<int>(trend)];
}

namespace detect {

/// Follows the training loss. It finds spikes, divergence and plateaus, and its state names the
/// trend.
///
/// A spike is recorded as soon as the loss is seen, so that the gradients' jump folds into it. Its
/// actions wait for `end_step`, when that step's gradient norm is known.
struct training_dynamics {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "training_dynamics";
  static constexpr auto group = feature_group::model_diagnostics | feature_group::training_dynamics;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::moments : need::nothing;
  }

  training_dynamics_config config = {};

  [[nodiscard]] std::string_view problem() const noexcept {
    const auto is_size = [](double value) { return is_finite(value) && value >= 0; };
    const bool valid = config.moving_average_window != 0 && config.max_history_length != 0 &&
                       is_size(config.convergence_tolerance) && is_size(config.plateau_threshold);
    return valid ? ""
                 : "training_dynamics: its lengths must be above 0, and its thresholds finite and "
                   "not negative.";
  }

  class state;
};

class training_dynamics::state {
public:
  explicit state(const training_dynamics& settings)
      : config_(settings.config),
        losses_(config_.moving_average_window, config_.max_history_length) {}

  void configure(const debug_config& given) {
    training_dynamics changed{config_};
    detail::overlay(changed.config, given.training_dynamics_config);
    if (changed.config != config_ && changed.problem().empty()) {
      *this = state(changed);
    }
  }

  /// Compares the last quarter of the kept losses with the one before, allowing for their noise.
  [[nodiscard]] loss_trend trend() const noexcept {
    if (losses_.size() < 8 || losses_.count() < config_.min_epochs_for_convergence) {
      return loss_trend::too_early;
    }
    const auto [earlier, later, error, steps] = losses_.last_quarters();
    const double scale = std::abs(losses_.first());
    if (has_diverged() || later - earlier > 4 * error + 0.05 * scale) {
      return loss_trend::diverging;
    }
    const bool exhausted = std::abs(later) <= config_.convergence_tolerance * scale;
    const double least = config_.plateau_threshold * static_cast<double>(steps) * std::abs(earlier);
    if (!exhausted && earlier - later > 2 * error + least) {
      return loss_trend::improving;
    }
    if (exhausted || losses_.first() - later > scale / 2) {
      return config_.enable_convergence_detection ? loss_trend::converged : loss_trend::flat;
    }
    return config_.enable_plateau_identification ? loss_trend::plateau : loss_trend::flat;
  }

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.run.phase == phase::training) {
      conditions_.on_tensor(event);
    }
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.run.phase != phase::training || !is_finite(event.value)) {
      return;
    }
    if (event.kind == scalar_kind::batch_size) {
      conditions_.set_batch_size(event.value);
    } else if (event.kind == scalar_kind::loss) {
      sum_ += event.value;
      ++parts_;
      if (config_.enable_loss_curve_analysis && !jump_ && losses_.count() != 0) {
        look_for_jump(event, report);
      }
      if (!jump_ || jump_->level == severity::low) {
        losses_.add_part(event.value);
      }
    }
  }

  void on_step(const step_event& event, reporter& report) {
    if (draft_ != 0) {
      report.complete(draft_, detail::describe_jump(*jump_, conditions_, event.run));
      draft_ = 0;
    }
    if (parts_ != 0) {
      calm_steps_ = jump_ ? 0 : calm_steps_ + 1;
      losses_.add(sum_ / parts_);
      judge_level(event.run, report);
      conditions_.end_step(event.run);
    }
    sum_ = parts_ = 0;
    jump_.reset();
  }

private:
  static constexpr site loss_site{"loss", role::scalar};
  static constexpr std::uint64_t steps_to_recover = 20;
  static constexpr std::uint64_t steps_between_trends = 256;

  /// Every loss of the window has given back half of the first one's size.
  [[nodiscard]] bool has_diverged() const noexcept {
    const double rise = losses_.lowest_in_window() - losses_.best();
    const double hard = config_.enable_batch_size_analysis ? conditions_.share_of(2) : 0;
    const double share = std::max(0.5, hard); // the first of tiny batches may be an easy one
    return losses_.count() > config_.moving_average_window && losses_.first() > 0 &&
           rise > share * losses_.scale() &&
           (rise > losses_.noise() || losses_.best() == losses_.first());
  }

  void look_for_jump(const scalar_event& event, reporter& report) {
    jump_ = jumps_.judge(event.value, losses_, conditions_, event.run, config_);
    if (!jump_) {
      return;
    }
    if (cause_ != 0 && calm_steps_ < steps_to_recover && jump_->level <= cause_level_) {
      report.fold(cause_, event.site);
      return;
    }
    cause_level_ = jump_->level;
    cause_ = report.cause_among("exploding_gradient|accumulating_gradient|divergence|numeric_"
                                "instability|shape_conflict|dead_units",
                                cause_level_);
    if (cause_ != 0) {
      report.fold(cause_, event.site);
    } else {
      cause_ = draft_ = report.draft(detail::describe_jump(*jump_, conditions_, event.run));
    }
  }

  void judge_level(const run_state& run, reporter& report) {
    if (config_.enable_loss_curve_analysis && has_diverged()) {
      divergence_.flag(report, loss_site, severity::high,
                       [&] { return detail::describe_divergence(losses_, conditions_, run); });
    }
    divergence_.end_round();
    if (losses_.count() % steps_between_trends == 0) {
      if (trend() == loss_trend::plateau) {
        plateau_.flag(report, loss_site, severity::low,
                      [&] { return detail::describe_plateau(losses_, conditions_, run); });
      }
      plateau_.end_round();
    }
  }

  training_dynamics_config config_;
  detail::loss_history losses_;
  detail::step_conditions conditions_;
  detail::jump_judge jumps_;
  double sum_ = 0; // of this step's micro-batches
  double parts_ = 0;
  std::optional<detail::loss_jump> jump_; // in this step
  finding_id draft_ = 0;
  finding_id cause_ = 0;
  severity cause_level_ = severity::info;
  std::uint64_t calm_steps_ = 0;
  detail::episode divergence_{
      "divergence|exploding_gradient|accumulating_gradient|dead_units|non_finite|shape_conflict",
      100};
  detail::episode plateau_{"*", 8};
};

} // namespace detect

} // namespace tensorvigil
