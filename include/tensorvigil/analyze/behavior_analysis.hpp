#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/behavior_analysis/recent_rows.hpp>
#include <tensorvigil/analyze/behavior_analysis/sensitivity.hpp>
#include <tensorvigil/analyze/behavior_analysis/unit_counts.hpp>
#include <tensorvigil/analyze/gap_notes.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Describes each unit of a layer: dead, saturated, an outlier, or a copy of another. It raises
/// nothing, as `detect::dead_units` and its like judge whole layers.
struct behavior_analysis {
  static constexpr auto kind = policy_kind::action; // as it reads values
  static constexpr auto group = feature_group::behavior_analysis;

  static constexpr need needs(role which) noexcept {
    return which == role::activation ? need::channel_moments | need::zeros | need::extrema
                                     : need::nothing;
  }

  behavior_analysis_config config = {};
  std::string_view sites = "*"; ///< a pattern of their names
  std::uint64_t window = 100;   ///< the figures are of the latest `window` to `2 * window` probes
  double outlier_ratio = 10;
  std::size_t max_layers = 128;
  std::size_t max_correlated_units = 1024; ///< of a layer, at a kilobyte each

  [[nodiscard]] std::string_view problem() const {
    const bool valid = window != 0 && is_finite(outlier_ratio) && outlier_ratio > 1 &&
                       !detail::validator::first_fault(config);
    return valid ? ""
                 : "behavior_analysis: window must be above 0, outlier_ratio above 1, the config's "
                   "numbers finite and not negative, and correlation_threshold at most 1.";
  }

  class state;
};

class behavior_analysis::state {
public:
  explicit state(const behavior_analysis& settings) : settings_(settings), sites_(settings.sites) {
    settings_.sites = {};
  }

  void configure(const debug_config& given) {
    detail::overlay(settings_.config, given.behavior_analysis_config);
  }

  /// `input_sensitivity` with this policy's configuration.
  [[nodiscard]] sensitivity_result sensitivity(const model_callbacks& model, const view& input,
                                               std::uint64_t seed = 0) const {
    return input_sensitivity(model, input, settings_.config, seed);
  }

  /// Call it while no probe runs.
  [[nodiscard]] behavior_result result() const {
    const detail::ieee_environment environment;
    behavior_result out;
    detail::gap_notes gaps = gaps_;
    for (const auto& [id, kept] : layers_) {
      detail::behavior::unit_counts counts = kept.earlier;
      counts.merge(kept.latest);
      layer_behavior& made =
          out.layers.emplace_back(counts.describe(settings_.config, settings_.outlier_ratio));
      made.site = kept.site;
      kept.rows.correlate(made, settings_.config.correlation_threshold);
      if (made.values < detail::behavior::min_values) {
        gaps.add("Units with fewer than 32 values were not judged", kept.site);
      }
      if (statistics_only_) {
        blur(made);
      }
    }
    out.notes = gaps.sentences();
    return out;
  }

  [[nodiscard]] bool wants(const tensor_event& event) const noexcept {
    return event.site.role == role::activation && event.run.sampled && event.stats.count != 0 &&
           is_floating(event.layout.type) && matches(sites_, event.site.name);
  }

  void on_probe(const tensor_event& event, const finding& /*probe*/, incident& now) {
    if (const std::string_view why = obstacle(event); !why.empty()) {
      gaps_.add(why, event.site.name);
      return;
    }
    const detail::ieee_environment environment;
    statistics_only_ = event.run.statistics_only;
    const std::size_t units = event.stats.channel_moments.size();
    // The rows are values, which `statistics_only` forbids to keep.
    const bool correlates = settings_.config.enable_correlation_analysis && !statistics_only_;
    layer& kept = layers_[event.site.id];
    if (kept.units != units) {
      note_start(event, kept.units != 0, units);
      kept = {std::string(event.site.name), units,
              detail::behavior::recent_rows(
                  correlates ? std::min(units, settings_.max_correlated_units) : 0)};
    }
    if (kept.latest.probes() == settings_.window) {
      kept.earlier = std::exchange(kept.latest, {});
    }
    kept.latest.merge(detail::behavior::unit_counts(event));
    if (correlates) {
      kept.rows.add(*now.tensor(), event.hints.channel_axis.value_or(-1));
    }
  }

private:
  struct layer {
    std::string site;
    std::size_t units = 0;
    detail::behavior::recent_rows rows;
    detail::behavior::unit_counts earlier = {};
    detail::behavior::unit_counts latest = {};
  };

  [[nodiscard]] std::string_view obstacle(const tensor_event& event) const {
    if (!event.site.tracked() ||
        (layers_.size() >= settings_.max_layers && !layers_.contains(event.site.id))) {
      return "Layers past max_layers or limits::max_sites were left out";
    }
    if (event.stats.non_finite.total() != 0) {
      return "Probes with non-finite values were left out";
    }
    return event.stats.channel_moments.empty() || event.layout.shape.empty()
               ? "Probes for whose channel axis the scan has no counters were left out"
               : "";
  }

  void note_start(const tensor_event& event, bool again, std::size_t units) {
    if (again) {
      gaps_.add("The number of units changed, so the figures began anew", event.site.name);
    }
    if (settings_.config.enable_correlation_analysis &&
        (statistics_only_ || units > settings_.max_correlated_units)) {
      gaps_.add(statistics_only_ ? "Under statistics_only, no units were correlated"
                                 : "Units past max_correlated_units were not correlated",
                event.site.name);
    }
  }

  static void blur(layer_behavior& made) noexcept {
    for (unit_behavior& unit : made.units) {
      for (std::optional<double>* const figure :
           {&unit.mean, &unit.stddev, &unit.rms_ratio, &unit.slope}) {
        *figure = blurred(*figure, made.values);
      }
    }
  }

  behavior_analysis settings_;
  std::string sites_;
  std::map<site_id, layer> layers_;
  detail::gap_notes gaps_;
  bool statistics_only_ = false;
};

} // namespace tensorvigil
