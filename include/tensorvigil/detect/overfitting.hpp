#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>

namespace tensorvigil::detect {

/// Finds a validation loss that has turned upwards while the training loss goes on falling.
///
/// A good classifier's validation loss creeps up as it grows confident. So the rise is weighed
/// against all that the run has gained, and is Low while it has given back little of that, unless
/// the model fits its training data and was never good at anything else.
struct overfitting {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "overfitting";
  static constexpr auto group = feature_group::model_diagnostics | feature_group::training_dynamics;
  static constexpr bool per_scope = true;

  class state;
};

class overfitting::state {
public:
  explicit state(const overfitting& /*settings*/) noexcept {}

  void configure(const debug_config& config) noexcept {
    enabled_ = config.training_dynamics_config.enable_loss_curve_analysis;
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    if (!enabled_ || !is_finite(event.value)) {
      return;
    }
    if (event.kind == scalar_kind::loss && event.run.phase == phase::training) {
      first_loss_ = first_loss_.value_or(event.value);
      sum_ += event.value;
      ++losses_;
    } else if (event.kind == scalar_kind::validation_loss && losses_ != 0) {
      evaluate({event.value, sum_ / losses_, event.run.step}, event.site, report);
      sum_ = losses_ = 0;
    }
  }

private:
  struct evaluation {
    double validation = 0;
    double training = 0; // the mean since the previous evaluation
    std::uint64_t step = 0;
  };

  void evaluate(const evaluation& now, const site& where, reporter& report) {
    if (count_ == 0) {
      // The training loss may be a sum where this one is a mean, and its first may be a fluke.
      const double units = now.training > 5 * now.validation ? now.validation / now.training : 1;
      start_ = std::max(now.validation, std::min(*first_loss_, 5 * now.training) * units);
      from_scratch_ = now.validation < 2 * *first_loss_ && *first_loss_ > 0.25;
    }
    best_ = count_ == 0 || now.validation < best_.validation ? now : best_;
    recent_[count_++ % recent_.size()] = now.validation;
    if (count_ <= recent_.size()) {
      return;
    }
    const double rise = *std::min_element(recent_.begin(), recent_.end()) - best_.validation;
    const bool fitting = best_.training - now.training > std::abs(best_.training) / 2;
    const double gain = start_ - best_.validation;
    const bool memorised = best_.validation > start_ / 5 && now.training < best_.validation / 5;
    // With no gain to weigh against, as when watching began late, the rise must speak for itself.
    const bool serious =
        from_scratch_ ? memorised || rise > 0.15 * gain : rise > std::abs(best_.validation);
    if (fitting && rise > (serious ? 0.1 : 0.5) * std::abs(best_.validation)) {
      episode_.flag(report, where, serious ? severity::medium : severity::low,
                    [&] { return write_up(now); });
    }
    episode_.end_round();
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const evaluation& now) const {
    finding found{.kind = "overfitting"};
    found.message =
        detail::text({"turned at step ", best_.step, ": it has risen from ", best_.validation,
                      " to ", now.validation, ", while the training loss fell from ",
                      best_.training, " to ", now.training, "."});
    found.advice = detail::text(
        {"Keep the checkpoint nearest to step ", best_.step, ", and add data or regularisation."});
    found.add_evidence("turn_step", static_cast<double>(best_.step));
    found.add_evidence("best_validation_loss", best_.validation);
    found.add_evidence("validation_loss", now.validation);
    found.add_evidence("training_loss", now.training);
    return found;
  }

  bool enabled_ = true;
  bool from_scratch_ = false;
  std::optional<double> first_loss_;
  double sum_ = 0;
  double losses_ = 0;
  double start_ = 0; // the validation loss before any training, as far as it can be told
  evaluation best_;
  std::array<double, 3> recent_ = {};
  std::uint64_t count_ = 0;
  detail::episode episode_{"divergence|non_finite", 1000};
};

} // namespace tensorvigil::detect
