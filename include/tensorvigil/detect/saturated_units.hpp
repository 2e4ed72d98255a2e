#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/units.hpp>

namespace tensorvigil::detect {

/// Finds a tanh or sigmoid layer most of whose units sit where their function is flat, so that
/// little gradient passes. A final sigmoid that grows confident as it learns is left alone.
struct saturated_units {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "saturated_units";
  static constexpr auto group = feature_group::model_diagnostics;

  static constexpr need needs(role which) noexcept {
    return detail::unit_needs(which);
  }

  std::uint64_t window = 10; ///< in probes
  double min_slope =
      detail::flat_slope; ///< a unit's mean derivative, as a share of its function's largest
  double max_share = 0.6;

  [[nodiscard]] std::string_view problem() const noexcept {
    const auto is_share = [](double value) { return is_finite(value) && value > 0 && value < 1; };
    const bool valid = window != 0 && is_share(min_slope) && is_share(max_share);
    return valid ? ""
                 : "saturated_units: window must be above 0, and min_slope and max_share between 0 "
                   "and 1.";
  }

  class state;
};

class saturated_units::state {
public:
  explicit state(const saturated_units& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& report) {
    latest_ = event.site.role == role::activation ? event.site.id : latest_;
    if (!detail::has_units(event)) {
      return;
    }
    layer& seen = layers_[event];
    const activation_kind function = bounded_kind(event, seen);
    if (function == activation_kind::unknown) {
      seen.probes = 0;
      return;
    }
    seen.add(event, function);
    if (seen.probes >= detail::window_for(event, settings_.window)) {
      judge(event, seen, report);
      seen.probes = 0;
    }
  }

  void on_step(const step_event& event, reporter& /*report*/) noexcept {
    output_ = latest_;
    if (event.run.sampled) {
      episode_.end_round();
    }
  }

private:
  struct layer {
    std::vector<channel_sums> sums;
    activation_kind function = activation_kind::unknown;
    double values = 0; // for each unit
    std::uint64_t probes = 0;
    std::uint64_t first_step = 0;
    bool unbounded = false;
    bool was_sound = false;

    void add(const tensor_event& event, activation_kind now) {
      const std::vector<channel_sums>& more = event.stats.channel_moments;
      if (probes == 0 || now != function || sums.size() != more.size()) {
        sums.assign(more.size(), {});
        function = now;
        values = 0;
        probes = 0;
        first_step = event.run.step;
      }
      for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] = {sums[i].values + more[i].values, sums[i].squares + more[i].squares};
      }
      values += static_cast<double>(detail::values_per_unit(event));
      ++probes;
    }

    [[nodiscard]] double slope(std::size_t unit) const noexcept {
      return detail::relative_slope(function, sums[unit], values);
    }
  };

  /// tanh or sigmoid, or else unknown. Without a hint, the values must reach a bound and never
  /// have passed it. A layer that was seen between its bounds is the same once it is all at them.
  static activation_kind bounded_kind(const tensor_event& event, layer& seen) noexcept {
    activation_kind function = detail::kind_of(event);
    if (event.hints.kind == activation_kind::unknown) {
      seen.unbounded = seen.unbounded || event.stats.abs_max() > 1;
      function = function == activation_kind::unknown ? seen.function : function;
      if (seen.unbounded || (function == activation_kind::sigmoid && event.stats.max() < 0.5)) {
        return activation_kind::unknown;
      }
    }
    const bool bounded = function == activation_kind::tanh || function == activation_kind::sigmoid;
    return bounded ? function : activation_kind::unknown;
  }

  void judge(const tensor_event& event, layer& seen, reporter& report) {
    const auto is_flat = [&](std::size_t unit) { return seen.slope(unit) < settings_.min_slope; };
    std::size_t flat = 0;
    double slopes = 0;
    for (std::size_t unit = 0; unit < seen.sums.size(); ++unit) {
      flat += is_flat(unit) ? 1U : 0U;
      slopes += std::max(0.0, seen.slope(unit)) / static_cast<double>(seen.sums.size());
    }
    if (detail::share(flat, seen.sums.size()) <= settings_.max_share) {
      seen.was_sound = true;
      return;
    }
    if (seen.was_sound && event.site.id == output_ && seen.function == activation_kind::sigmoid) {
      return;
    }
    episode_.flag(report, event.site, severity::high, [&] {
      finding found{.kind = "saturated_units"};
      found.message =
          detail::text({"has ", flat, " of its ", seen.sums.size(),
                        seen.function == activation_kind::tanh ? " tanh" : " sigmoid",
                        " units saturated (", detail::list_units(seen.sums.size(), is_flat),
                        ") since step ", seen.first_step, ": on average they pass ",
                        detail::about(100 * slopes), "% of the gradient that they could."});
      found.advice = seen.was_sound ? "Its inputs have grown: lower the learning rate, or add "
                                      "weight decay or a normalisation before it."
                                    : "It was so from the start: normalise this layer's input, or "
                                      "make its initial weights smaller.";
      found.add_evidence("saturated_units", static_cast<double>(flat));
      found.add_evidence("units", static_cast<double>(seen.sums.size()));
      found.add_evidence("relative_slope", slopes);
      found.add_evidence("since_step", static_cast<double>(seen.first_step));
      return found;
    });
  }

  saturated_units settings_;
  detail::site_map<layer> layers_;
  site_id latest_ = untracked;
  site_id output_ = untracked; // the last activation of the previous step
  detail::episode episode_{"non_finite|exploding_gradient|divergence|accumulating_gradient", 300};
};

} // namespace tensorvigil::detect
