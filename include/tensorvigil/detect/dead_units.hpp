#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/units.hpp>

namespace tensorvigil::detect {

/// Finds a ReLU layer that has lost nearly all of its units, or most of them at once. A good
/// network may never use half of a layer, so neither a few dead units nor many are a fault by
/// themselves.
struct dead_units {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "dead_units";
  static constexpr auto group = feature_group::model_diagnostics;

  static constexpr need needs(role which) noexcept {
    return detail::unit_needs(which);
  }

  std::uint64_t window = 20; ///< probes in which a dead unit gives nothing above 0
  double max_share = 0.9;

  [[nodiscard]] std::string_view problem() const noexcept {
    const bool valid = window != 0 && is_finite(max_share) && max_share > 0 && max_share < 1;
    return valid ? "" : "dead_units: window must be above 0, and max_share between 0 and 1.";
  }

  class state;
};

class dead_units::state {
public:
  explicit state(const dead_units& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& report) {
    input_ = input_ == untracked && event.site.role == role::activation ? event.site.id : input_;
    if (!detail::has_units(event)) {
      return;
    }
    layer& seen = layers_[event];
    seen.is_signed = seen.is_signed || event.stats.min() < 0;
    const bool inferred = event.hints.kind == activation_kind::unknown && !seen.is_signed &&
                          detail::kind_of(event) != activation_kind::unknown;
    if (event.hints.kind != activation_kind::relu && !inferred) {
      return;
    }
    const std::uint64_t span = detail::window_for(event, settings_.window);
    const std::size_t silenced = seen.add(event, span);
    const std::size_t units = seen.units.size();
    // The first updates thin out a layer at once in many a run that goes on to learn well.
    const double most = seen.probes < 3 * span ? 0.8 : 0.6;
    const auto collapsed = [&](std::size_t dead, std::size_t newly) {
      return 4 * newly >= units && detail::share(dead, units) >= most &&
             2 * newly >= units - dead + newly;
    };
    // Units that fire for every batch need no window. But evaluation data may be sorted by class,
    // and under a rate that has just been raised, it is the loss that names the cause.
    const double rate = event.run.learning_rate.value_or(0);
    const bool rate_rose = rate > 1.5 * seen.usual_rate;
    seen.usual_rate = std::lerp(seen.usual_rate, rate, 0.1);
    if (event.run.phase == phase::training && !rate_rose &&
        collapsed(seen.count(1).dead, silenced)) {
      episode_.flag(report, event.site, severity::high,
                    [&] { return write_up(event, seen, 1, true); });
      return;
    }
    const tally now = seen.count(span);
    const bool sudden = collapsed(now.dead, now.just_died);
    seen.collapsed = sudden || (seen.collapsed && detail::share(now.dead, units) >= most);
    if (detail::share(now.dead, units) > settings_.max_share || seen.collapsed) {
      // A sparse input, such as counts of words, looks just like this.
      const bool maybe_input =
          inferred && event.site.id == input_ && !seen.collapsed && seen.probes < 2 * span;
      seen.doubtful = seen.doubtful || maybe_input;
      episode_.flag(report, event.site, seen.doubtful ? severity::low : severity::high,
                    [&] { return write_up(event, seen, span, sudden); });
    }
  }

  void on_step(const step_event& event, reporter& /*report*/) noexcept {
    if (event.run.sampled) {
      episode_.end_round();
    }
  }

private:
  struct unit {
    std::uint64_t silent_probes = 0;
    std::uint64_t firing_probes = 0;
    std::uint64_t silent_since = 0; // a step
  };

  struct tally {
    std::size_t dead = 0;
    std::size_t just_died = 0;
  };

  struct layer {
    std::vector<unit> units;
    std::uint64_t probes = 0;
    std::uint64_t last_values = 0;
    double usual_rate = 0;
    bool is_signed = false;
    bool collapsed = false;
    bool doubtful = false;

    /// Gives how many units are silent now, though they fired in each of the last `span` probes.
    std::size_t add(const tensor_event& event, std::uint64_t span) {
      if (units.size() != event.stats.channels.size()) {
        units.assign(event.stats.channels.size(), {});
        probes = 0;
      }
      const std::uint64_t values = detail::values_per_unit(event);
      const bool full_batch = values >= 16 && 2 * values > last_values;
      last_values = values;
      ++probes;
      std::size_t silenced = 0;
      for (std::size_t i = 0; i < units.size(); ++i) {
        unit& each = units[i];
        const bool silent = event.stats.channels[i].low == values;
        silenced += silent && each.firing_probes >= span ? 1U : 0U;
        each = {silent ? each.silent_probes + 1 : 0, silent ? 0 : each.firing_probes + 1,
                each.silent_probes == 0 ? event.run.step : each.silent_since};
      }
      return full_batch ? silenced : 0;
    }

    [[nodiscard]] tally count(std::uint64_t span) const noexcept {
      tally result;
      for (const unit& each : units) {
        const bool dead = each.silent_probes >= span;
        const bool lately = each.silent_probes < std::min(span + span / 2 + 1, probes);
        result.dead += dead ? 1U : 0U;
        result.just_died += dead && lately ? 1U : 0U;
      }
      return result;
    }
  };

  TENSORVIGIL_COLD static finding write_up(const tensor_event& event, const layer& seen,
                                           std::uint64_t span, bool sudden) {
    std::vector<std::uint64_t> deaths;
    for (const unit& each : seen.units) {
      if (each.silent_probes >= span) {
        deaths.push_back(each.silent_since);
      }
    }
    // The step by which most of the dead were so: for a collapse, the step of the collapse.
    std::sort(deaths.begin(), deaths.end());
    const std::uint64_t since =
        deaths[deaths.size() - 1 - (sudden ? seen.count(span).just_died : deaths.size()) / 2];
    const auto is_dead = [&](std::size_t i) { return seen.units[i].silent_probes >= span; };

    finding found{.kind = "dead_units"};
    found.message = detail::text({"has ", deaths.size(), " of its ", seen.units.size(),
                                  " units dead (", detail::list_units(seen.units.size(), is_dead),
                                  "), most of them since step ", since, "."});
    found.advice =
        sudden ? detail::text({"They died together, so look at the update just before step ", since,
                               ": lower the learning rate, warm it up, or clip the gradients."})
               : "Check this layer's bias, its initialisation and the scale of its input, or "
                 "use a leaky ReLU or GELU. If it is no ReLU, say so with the probe's .kind.";
    found.add_evidence("dead_units", static_cast<double>(deaths.size()));
    found.add_evidence("units", static_cast<double>(seen.units.size()));
    found.add_evidence("since_step", static_cast<double>(since));
    if (event.run.learning_rate) {
      found.add_evidence("learning_rate", *event.run.learning_rate);
    }
    return found;
  }

  dead_units settings_;
  detail::site_map<layer> layers_;
  site_id input_ = untracked; // the first activation
  detail::episode episode_{"non_finite|exploding_gradient|divergence|accumulating_gradient", 100};
};

} // namespace tensorvigil::detect
