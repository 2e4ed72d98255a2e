#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <tensorvigil/analyze/training_advice/noise_meter.hpp>
#include <tensorvigil/detect/detail/update_tracker.hpp>

namespace tensorvigil::detail::advising {

/// One parameter's gradients within a step. Sketches are linear, so a micro-batch's own is the
/// difference of two running sums.
struct step_gradient {
  sketch sum;
  double micro_batches = 0;
  double squares = 0; ///< of each one's norm
  bool spoilt = false;

  void add(const tensor_event& event, bool accumulated) noexcept {
    const std::optional<double> scale = event.unscaled(1.0);
    if (!usable(event) || !event.stats.sketch || !scale) {
      spoilt = true;
      return;
    }
    if (event.run.clipped && micro_batches != 0) {
      return; // the same gradient again, shortened
    }
    sketch probed = *event.stats.sketch;
    probed.scale(*scale);
    const double own = accumulated ? probed.distance(sum) : probed.norm();
    if (accumulated && micro_batches != 0 && own <= 1e-6 * probed.norm()) {
      return; // the same again, perhaps without its loss scale
    }
    micro_batches += 1;
    squares += own * own;
    if (accumulated) {
      sum = probed;
    } else {
      sum.merge(probed);
    }
  }

  [[nodiscard]] std::optional<gradient_split> split() const noexcept {
    if (spoilt || micro_batches < 2) {
      return std::nullopt;
    }
    const double of_mean = sum.dot(sum) / (micro_batches * micro_batches);
    const double noise = std::max(squares - micro_batches * of_mean, 0.0) / (micro_batches - 1);
    return gradient_split{noise, of_mean - noise / micro_batches};
  }
};

/// Follows one parameter. Figures "of late" cover the last full window and the one under way.
class follower {
public:
  std::string name;
  update_tracker updates;
  step_gradient gradient;
  double peak_ratio = 0;    ///< of any full window
  double opening_ratio = 0; ///< of the largest update in the first window
  bool non_finite = false;  ///< the parameter, in its latest probe

  /// Call it for each probe of the parameter or of its gradient, usable or not.
  void on_probe(const tensor_event& event) noexcept {
    readable_ = readable_.value_or(true) && usable(event);
    if (event.site.role == role::parameter) {
      non_finite = event.stats.non_finite.total() != 0;
    }
  }

  void on_parameter(const tensor_event& event) noexcept {
    if (!event.stats.sketch) {
      return;
    }
    if (!first_ || event.layout.shape != shape_) {
      first_ = {*event.stats.sketch, event.stats.l2_norm().value_or(0)};
      shape_ = event.layout.shape;
      probes_ = 0;
    }
    ++probes_;
    distance_ = event.stats.sketch->distance(first_->first);
    norm_ = event.stats.l2_norm().value_or(0);
    updates.on_parameter(event);
  }

  void end_step(const step_event& event, std::uint64_t window) noexcept {
    const step_gradient done = std::exchange(gradient, {});
    if (!event.skipped && !done.spoilt && done.sum.norm() > 0) {
      sketch heading = done.sum;
      heading.scale(1 / heading.norm());
      if (heading_ && event.run.step == heading_step_ + 1) {
        cosines_ = {cosines_.sum + heading.dot(*heading_), cosines_.count + 1};
      }
      heading_ = heading;
      heading_step_ = event.run.step;
    }
    if (cosines_.count >= static_cast<double>(window)) {
      cosines_before_ = std::exchange(cosines_, {});
    }
    const update_tracker::totals so_far = updates.window;
    const bool updated = !event.skipped && event.run.learning_rate.value_or(1) != 0;
    const bool pushed = updates.end_step(updated, event.run.step);
    // A step of evaluation, or one with a NaN, does not show that the gradient is gone.
    if (std::exchange(readable_, {}).value_or(false) && updated && event.run.sampled) {
      unpushed_ = pushed ? 0 : unpushed_ + 1;
      starved_ = 2 * unpushed_ >= window;
    }
    if (windows_ == 0 && updates.window.moves > so_far.moves) {
      opening_ratio =
          std::max(opening_ratio, std::exp(updates.window.log_ratio - so_far.log_ratio));
    }
    if (updates.window.updates >= static_cast<double>(window)) {
      before_ = std::exchange(updates.window, {});
      peak_ratio = std::max(peak_ratio, before_.ratio());
      ++windows_;
    }
  }

  [[nodiscard]] std::uint64_t windows() const noexcept {
    return windows_;
  }

  /// A weight that blows up grows by much of itself too, but from a usual initialisation, whose
  /// rows or columns have squared norms of 0.3 or more.
  [[nodiscard]] bool began_at_zero() const noexcept {
    if (!updates.began_at_zero || !first_ || shape_.empty()) {
      return false;
    }
    const auto rows = static_cast<double>(shape_[0]);
    return first_->second * first_->second < 0.1 * std::min(rows, updates.count / rows);
  }

  /// Its gradient has been zero for half a window.
  [[nodiscard]] bool starved() const noexcept {
    return starved_;
  }

  /// All but the advice.
  [[nodiscard]] parameter_advice figures() const {
    parameter_advice out{name};
    const update_tracker::totals& now = updates.window;
    const update_tracker::totals late{before_.updates + now.updates, before_.moves + now.moves,
                                      before_.log_ratio + now.log_ratio,
                                      before_.changed + now.changed, before_.pushed + now.pushed};
    if (late.updates > 0) {
      out.update_ratio = late.ratio();
      out.lost_share = late.lost_share();
    }
    if (const double pairs = cosines_.count + cosines_before_.count; pairs > 0) {
      out.gradient_cosine = (cosines_.sum + cosines_before_.sum) / pairs;
    }
    if (first_ && first_->second > 0 && probes_ > 1) {
      out.drift = distance_ / first_->second;
      out.growth = norm_ / first_->second;
    }
    return out;
  }

private:
  struct tally {
    double sum = 0;
    double count = 0;
  };

  update_tracker::totals before_;
  std::uint64_t windows_ = 0;
  std::uint64_t unpushed_ = 0;
  bool starved_ = false;
  std::optional<bool> readable_; // of all this step's probes; empty if it had none
  std::optional<std::pair<sketch, double>> first_; // with its norm
  axes shape_;
  std::uint64_t probes_ = 0;
  double distance_ = 0;
  double norm_ = 0;
  std::optional<sketch> heading_; // of the latest gradient, with the norm 1
  std::uint64_t heading_step_ = 0;
  tally cosines_;
  tally cosines_before_;
};

} // namespace tensorvigil::detail::advising
