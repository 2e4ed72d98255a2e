#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>

namespace tensorvigil::detect {

/// Finds a parameter that gets no gradient, or only zeros, while the others learn.
///
/// Freezing looks the same, and is meant. A layer that still runs, and none of whose parameters
/// learn, is taken to be frozen and is only Low. The probe's `trainable` hint settles the matter.
struct missing_gradient {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "missing_gradient";
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::zeros : need::nothing;
  }

  std::uint64_t window = 50; ///< in steps that had some gradient

  [[nodiscard]] std::string_view problem() const noexcept {
    return window != 0 ? "" : "missing_gradient: window must be above 0.";
  }

  class state;
};

class missing_gradient::state {
public:
  explicit state(const missing_gradient& settings) noexcept : window_(settings.window) {}

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (!event.site.tracked() || event.run.phase != phase::training || event.stats.count == 0 ||
        !is_floating(event.layout.type)) {
      return;
    }
    if (event.site.role == role::activation) {
      // An activation may be named as its layer, or as a part of it.
      by_own_name_.at(event.site, event.site.name).ran = steps_ + 1;
      layers_.at(event.site, detail::layer_of(event.site.name)).ran = steps_ + 1;
      return;
    }
    const std::size_t owner = layers_.index(event.site, detail::layer_of(event.site.name));
    parameter& seen = parameters_.at(event.site, event.site.name);
    seen.layer = owner;
    seen.matrix = detail::is_matrix(event.layout.shape);
    seen.trainable = event.hints.trainable ? event.hints.trainable : seen.trainable;
    if (event.site.role == role::parameter || seen.site == untracked) {
      seen.site = event.site.id;
    }
    if (event.site.role == role::gradient) {
      seen.zero_site = event.site.id;
      seen.probed = true;
      seen.flows = seen.flows || event.stats.zeros != event.stats.count;
    }
  }

  void on_scalar(const scalar_event& event, reporter& /*report*/) noexcept {
    if (event.kind == scalar_kind::loss && event.run.phase == phase::training &&
        is_finite(event.value)) {
      loss_ = event.value;
      first_loss_ = first_loss_.value_or(loss_);
    }
  }

  void on_step(const step_event& event, reporter& report) {
    bool probed = false;
    bool flows = false;
    for (const parameter& each : parameters_.entries) {
      probed = probed || each.probed;
      flows = flows || each.flows;
    }
    // A model that has nothing left to learn has no gradient either.
    const bool solved = first_loss_ && std::abs(loss_) <= 1e-4 * std::abs(*first_loss_);
    const bool counts = probed && !event.skipped && (flows || !solved);
    others_flow_ = flows;
    steps_ += counts ? 1 : 0;
    for (parameter& each : parameters_.entries) {
      if (counts) {
        advance(each, event.run.step);
      }
      each.probed = each.flows = false;
    }
    if (counts) {
      judge(report);
    }
  }

private:
  struct layer {
    std::uint64_t ran = 0;     // the latest step with its activation; 0 if there was none
    std::uint64_t learned = 0; // likewise, with a gradient
  };

  struct parameter {
    site_id site = untracked;
    site_id zero_site = untracked; // its gradient, if that is probed
    std::size_t layer = 0;
    std::optional<bool> trainable;
    bool matrix = false; // unlike a running mean or a counter, it is surely meant to learn
    bool probed = false; // in this step
    bool flows = false;
    bool ever_flowed = false;
    std::uint64_t idle_steps = 0;
    std::uint64_t idle_since = 0;
  };

  void advance(parameter& each, std::uint64_t step) noexcept {
    each.zero_site = each.probed ? each.zero_site : untracked;
    each.idle_since = each.idle_steps == 0 ? step : each.idle_since;
    each.idle_steps = each.flows ? 0 : each.idle_steps + 1;
    each.ever_flowed = each.ever_flowed || each.flows;
    layers_.entries[each.layer].learned = each.flows ? steps_ : layers_.entries[each.layer].learned;
  }

  [[nodiscard]] bool lately(std::uint64_t step) const noexcept {
    return step != 0 && step + window_ > steps_;
  }

  [[nodiscard]] bool runs(const parameter& each, const reporter& report) const {
    const layer* const named = by_own_name_.find(detail::layer_of(report.site_of(each.site).name));
    return lately(layers_.entries[each.layer].ran) || (named != nullptr && lately(named->ran));
  }

  /// Whether the layers that learn all have activations of their names, so that one without does
  /// not run.
  [[nodiscard]] bool all_layers_are_probed(const reporter& report) const {
    for (const parameter& each : parameters_.entries) {
      if (each.idle_steps == 0 && !runs(each, report)) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] severity weigh(const parameter& each, const reporter& report) const {
    if (each.trainable || !others_flow_) {
      return severity::high;
    }
    if (lately(layers_.entries[each.layer].learned)) {
      return each.ever_flowed ? severity::medium : severity::low;
    }
    const bool unused =
        !runs(each, report) && (each.ever_flowed || (each.matrix && all_layers_are_probed(report)));
    return unused ? severity::medium : severity::low;
  }

  void judge(reporter& report) {
    for (const parameter& each : parameters_.entries) {
      if (each.idle_steps != 0 && each.idle_steps % window_ == 0 && each.trainable.value_or(true)) {
        const severity level = weigh(each, report);
        const site where = report.site_of(each.zero_site != untracked ? each.zero_site : each.site);
        episode_.flag(report, where, level, [&] { return write_up(each, level); });
      }
    }
    if (steps_ % window_ == 0) {
      episode_.end_round();
    }
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const parameter& each, severity level) const {
    const bool zero = each.zero_site != untracked;
    finding found{.kind = zero ? "zero_gradient" : "missing_gradient"};
    found.message = detail::text(
        {zero ? "has been all zeros" : "has had no gradient", " since step ", each.idle_since,
         others_flow_ ? ", while other parameters learn." : ", and so has every other."});
    if (!others_flow_) {
      found.advice = "Check that the backward pass runs before the gradients are probed and "
                     "cleared, and reaches the model.";
    } else if (level == severity::low) {
      found.advice = "If it is frozen on purpose, probe it with {.trainable = false}. If not, "
                     "check that the loss depends on it.";
    } else {
      found.advice = each.ever_flowed
                         ? "It had gradients until then. Check that the forward pass still uses "
                           "it, and that nothing detaches it."
                         : "Check that the forward pass uses it, and that nothing detaches it.";
    }
    found.add_evidence("since_step", static_cast<double>(each.idle_since));
    found.add_evidence("steps", static_cast<double>(each.idle_steps));
    return found;
  }

  std::uint64_t window_;
  detail::name_map<parameter> parameters_;
  detail::name_map<layer> layers_;
  detail::name_map<layer> by_own_name_;
  std::uint64_t steps_ = 0;
  bool others_flow_ = false;
  std::optional<double> first_loss_;
  double loss_ = 0;
  detail::episode episode_{
      "non_finite|exploding_gradient|divergence|saturated_units|dead_units|vanishing_gradient", 2};
};

} // namespace tensorvigil::detect
