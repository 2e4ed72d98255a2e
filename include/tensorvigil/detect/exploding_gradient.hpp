#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detect {

/// Finds a gradient whose L2 norm has left its own history far behind.
///
/// No fixed limit suits both a mean loss and a summed one, so each site is judged against its
/// usual level: an envelope of its norms that may rise by 5% a step and sinks by 0.1%. Noise and
/// slow growth stay under or near it; anything faster outruns it. Slower growth is found once it
/// has taken a norm `factor` squared above the largest level of the first 50 steps. A gradient that
/// merely catches up with the rest of the model, as in a branch that began at zero, is left alone.
struct exploding_gradient {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "exploding_gradient";
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::moments : need::nothing;
  }

  double factor = 30;               ///< how many times its usual level a norm must reach
  std::optional<double> limit = {}; ///< a fixed L2 norm that is too large in any case

  [[nodiscard]] std::string_view problem() const noexcept {
    if (!is_finite(factor) || factor <= 1) {
      return "exploding_gradient: factor must be a finite number above 1.";
    }
    if (limit && (!is_finite(*limit) || *limit <= 0)) {
      return "exploding_gradient: limit must be a finite number above 0.";
    }
    return {};
  }

  class state;
};

class exploding_gradient::state {
public:
  explicit state(const exploding_gradient& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& report) {
    if (event.site.role != role::gradient) {
      return;
    }
    // Non-finite values have a detector of their own, and leave no norm to compare.
    const std::optional<double> norm = event.unscaled(event.stats.l2_norm());
    if (!norm || event.stats.non_finite.total() != 0) {
      return;
    }
    history& past = by_phase_[static_cast<std::size_t>(event.run.phase)];
    const level known = event.site.tracked() ? past.observe(event.site.id, *norm) : level{};
    const double usual = known.usual;
    const double unrest = std::max(known.unrest, past.steps < 5 ? 3.0 : 1.0); // unknown at first
    const bool outgrown = usual > 0 && *norm > settings_.factor * usual * unrest &&
                          *norm > settings_.factor * model_share * past.largest_usual;
    const double origin = settings_.factor * settings_.factor * past.early_largest;
    const bool crept = past.steps > early_steps && origin > 0 && *norm > origin;
    if (outgrown || crept || (settings_.limit && *norm > *settings_.limit)) {
      calm_steps_ = 0;
      if (cause_ != 0) {
        report.fold(cause_, event.site);
      } else {
        const double slow_reference = crept ? past.early_largest : 0;
        cause_ = report.raise(write_up(event, *norm, outgrown ? usual : slow_reference),
                              "loss_spike|divergence|accumulating_gradient|numeric_instability");
      }
    }
  }

  void on_step(const step_event& event, reporter& /*report*/) noexcept {
    for (history& past : by_phase_) {
      past.end_step(event.skipped);
    }
    cause_ = ++calm_steps_ > steps_to_recover || resumed_ ? 0 : cause_;
    resumed_ = false;
  }

  /// What is left of this step still echoes. After that, a fault that persists is raised anew.
  void on_resume(const resume_event& /*event*/, reporter& /*report*/) noexcept {
    cause_ = calm_steps_ == 0 ? cause_ : 0;
    resumed_ = cause_ != 0;
  }

private:
  static constexpr double rise = 1.05;
  static constexpr double sink = 0.999;
  static constexpr double plunge = 0.95; // for a level that one outlier set
  static constexpr std::uint64_t early_steps = 50;
  /// A site is judged as if its usual level were at least this share of the model's largest.
  static constexpr double model_share = 0.5;
  static constexpr std::uint64_t steps_to_recover = 20;

  struct level {
    double usual = 0;
    double this_step = 0; // the largest of the micro-batches
    double last_step = 0;
    double unrest = 1; // above 1 if the norm is known to swing widely, as it does near convergence
  };

  struct history {
    std::vector<level> sites;
    double largest_usual = 0;
    double early_largest = 0; // for growth slow enough that the usual levels follow it
    std::uint64_t steps = 0;

    /// Notes a norm, and gives the site's level, whose `usual` is 0 until a step has ended.
    level observe(site_id id, double norm) {
      level& site = detail::grown_to(sites, id);
      site.this_step = std::max(site.this_step, norm);
      return site;
    }

    void end_step(bool skipped) noexcept {
      largest_usual = 0;
      for (level& site : sites) {
        if (!skipped && site.this_step > 0 && is_finite(site.this_step)) {
          site.usual =
              site.usual == 0
                  ? site.this_step
                  : std::clamp(site.this_step,
                               site.usual * (site.this_step < site.usual / 1000 ? plunge : sink),
                               site.usual * rise);
          // Only falls count, because an explosion has none.
          const double fall = std::min(site.last_step, site.usual * 10) / site.this_step;
          site.unrest = std::clamp(std::max(site.unrest * 0.99, fall / 3), 1.0, 10.0);
          site.last_step = site.this_step;
        }
        site.this_step = 0;
        largest_usual = std::max(largest_usual, site.usual);
      }
      steps += largest_usual > 0 ? 1 : 0;
      early_largest = steps <= early_steps ? std::max(early_largest, largest_usual) : early_largest;
    }
  };

  /// `usual` is 0 if it was the fixed limit that the norm passed.
  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const tensor_event& event, double norm,
                                                  double usual) const {
    finding found{.kind = "exploding_gradient",
                  .severity = severity::high,
                  .site = std::string(event.site.name),
                  .role = role::gradient};
    found.add_evidence("l2_norm", norm);
    if (usual > 0) {
      found.add_evidence("usual_l2_norm", usual);
      found.message = detail::text({"has an L2 norm of ", norm, ", which is ", norm / usual,
                                    " times its usual ", usual, "."});
    } else {
      const double fixed = settings_.limit.value_or(0);
      found.add_evidence("limit", fixed);
      found.message =
          detail::text({"has an L2 norm of ", norm, ", above the limit of ", fixed, "."});
    }
    found.advice =
        "Check this step's batch for outliers. If the norm stays high, lower the learning rate";
    if (event.run.learning_rate) {
      found.add_evidence("learning_rate", *event.run.learning_rate);
      detail::append(found.advice, {" (now ", *event.run.learning_rate, ")"});
    }
    detail::append(found.advice,
                   {event.run.clipped ? " or the clipping threshold." : " or clip the gradients."});
    return found;
  }

  exploding_gradient settings_;
  std::array<history, 3> by_phase_;
  finding_id cause_ = 0;
  std::uint64_t calm_steps_ = 0;
  bool resumed_ = false;
};

} // namespace tensorvigil::detect
