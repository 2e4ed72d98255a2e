#pragma once

#include <cstdint>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>

namespace tensorvigil::detect {

/// Finds an overflow that a loss scaler cannot cure. A scaler searches by overflowing, so skipped
/// steps are no fault until the scale falls below 1, or stops falling, and they still go on.
struct loss_scaler {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "loss_scaler";
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::non_finite : need::nothing;
  }

  class state;
};

class loss_scaler::state {
public:
  explicit state(const loss_scaler& /*settings*/) noexcept {}

  void on_tensor(const tensor_event& event, reporter& /*report*/) noexcept {
    if (event.site.role == role::gradient && event.stats.non_finite.total() != 0 &&
        overflow_ == untracked) {
      overflow_ = event.site.id;
    }
  }

  void on_step(const step_event& event, reporter& report) {
    if (event.run.loss_scale && (event.skipped || event.run.phase == phase::training)) {
      advance(event, *event.run.loss_scale, report);
      episode_.end_round();
    }
    overflow_ = untracked;
  }

private:
  static constexpr std::uint64_t patience = 20; // skipped steps at one scale
  static constexpr std::uint64_t recovery = 50; // sound steps that end a descent

  void advance(const step_event& event, double scale, reporter& report) {
    if (!event.skipped) {
      skipped_at_scale_ = 0;
      skipped_ = ++sound_steps_ >= recovery ? 0 : skipped_;
      return;
    }
    if (skipped_++ == 0) {
      since_ = event.run.step;
      first_scale_ = scale;
    }
    skipped_at_scale_ = scale < scale_ ? 1 : skipped_at_scale_ + 1;
    sound_steps_ = 0;
    scale_ = scale;
    const bool sinking = scale < 1 && 4 * scale <= first_scale_;
    if (sinking || skipped_at_scale_ >= patience) {
      episode_.flag(report, {"loss_scale", role::scalar}, severity::high,
                    [&] { return write_up(report); });
    }
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const reporter& report) const {
    finding found{.kind = "loss_scaler"};
    found.message =
        detail::text({"has gone from ", detail::number{detail::bits_of(first_scale_), 0}, " to ",
                      detail::number{detail::bits_of(scale_), 0}, " since step ", since_, ", with ",
                      skipped_, " steps skipped: the overflow is persistent."});
    found.advice = scale_ > 1 ? "Let the scale fall further."
                              : "No scale cures it, so it is not the scale's doing.";
    if (overflow_ != untracked) {
      detail::append(found.advice,
                     {" The first gradient that is not finite is ",
                      detail::quoted{report.site_of(overflow_).name},
                      ": look at the backward pass just before it, or run that part in f32."});
    }
    found.add_evidence("loss_scale", scale_);
    found.add_evidence("skipped_steps", static_cast<double>(skipped_));
    found.add_evidence("since_step", static_cast<double>(since_));
    return found;
  }

  site_id overflow_ = untracked; // the first in this step
  std::uint64_t skipped_ = 0;    // in this descent
  std::uint64_t skipped_at_scale_ = 0;
  std::uint64_t sound_steps_ = 0;
  std::uint64_t since_ = 0;
  double first_scale_ = 0;
  double scale_ = 0;
  detail::episode episode_{"non_finite", recovery};
};

} // namespace tensorvigil::detect
