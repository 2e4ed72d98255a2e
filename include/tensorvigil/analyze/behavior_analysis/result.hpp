#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/hints.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// The first of these that fits a unit.
enum class unit_state : std::uint8_t { saturated, dead, duplicate, outlier, ordinary };

constexpr std::string_view name_of(unit_state state) noexcept {
  constexpr const char* names[] = {"saturated", "dead", "duplicate", "outlier", "ordinary"};
  return names[static_cast<int>(state)];
}

struct unit_behavior {
  unit_state state = unit_state::ordinary;
  std::optional<double> mean = {};
  std::optional<double> stddev = {};
  std::optional<double> active_share = {}; ///< of its values: above 0 for a ReLU, or else not 0
  std::optional<double> rms_ratio = {};    ///< to the median of the layer's living units
  std::optional<double> slope = {};        ///< as in `relative_slope`, for a tanh or a sigmoid
  std::optional<std::size_t> partner = {}; ///< the unit with which it correlates most
  std::optional<double> correlation = {};  ///< Pearson's, with that one
};

struct layer_behavior {
  std::string site = {};
  activation_kind kind = activation_kind::unknown;
  std::uint64_t values = 0; ///< of each unit. With fewer than 32, all are called ordinary.
  std::vector<unit_behavior> units = {};
  std::optional<std::uint64_t> correlated_pairs = {}; ///< beyond `correlation_threshold`

  [[nodiscard]] std::size_t count(unit_state state) const noexcept {
    return static_cast<std::size_t>(std::ranges::count(units, state, &unit_behavior::state));
  }
};

struct behavior_result {
  std::vector<layer_behavior> layers = {}; ///< in the order of the run
  std::vector<std::string> notes = {};

  /// Null if it was not seen.
  [[nodiscard]] const layer_behavior* find(std::string_view site) const noexcept {
    const auto found = std::ranges::find(layers, site, &layer_behavior::site);
    return found != layers.end() ? &*found : nullptr;
  }

  /// A row for each layer, followed by its first few units in each state but the ordinary. Layers
  /// that have such units come first, as `summary` shows only the first rows. It has no findings:
  /// sound models have such units, and the detectors say when they are too many.
  [[nodiscard]] analysis to_analysis() const {
    analysis out{.kind = "behavior_analysis",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"site", "unit", "state", "mean", "stddev", "active_share", "rms_ratio",
                             "slope", "partner", "correlation", "correlated_pairs", "values"}};
    for (const bool ordinary : {false, true}) {
      for (const layer_behavior& layer : layers) {
        if ((layer.count(unit_state::ordinary) == layer.units.size()) == ordinary) {
          add_rows(layer, out);
        }
      }
    }
    return out;
  }

private:
  static void add_rows(const layer_behavior& layer, analysis& out) {
    using detail::cell_of;
    std::vector<analysis::cell>& whole = out.rows.emplace_back(out.columns.size() - 2);
    whole[0] = layer.site;
    whole[2] = census({&layer, 1});
    whole.insert(whole.end(), {cell_of(layer.correlated_pairs), cell_of(layer.values)});
    std::size_t room[] = {8, 8, 8, 8, 0}; // by state
    for (std::size_t i = 0; i < layer.units.size(); ++i) {
      const unit_behavior& unit = layer.units[i];
      if (std::size_t& left = room[static_cast<int>(unit.state)]; left != 0) {
        --left;
        out.rows.push_back({layer.site,
                            cell_of(i),
                            cell_of(unit.state),
                            cell_of(unit.mean),
                            cell_of(unit.stddev),
                            cell_of(unit.active_share),
                            cell_of(unit.rms_ratio),
                            cell_of(unit.slope),
                            cell_of(unit.partner),
                            cell_of(unit.correlation),
                            {},
                            cell_of(layer.values)});
      }
    }
  }

  /// "64 units, 3 dead, 1 outlier"
  static std::string census(std::span<const layer_behavior> some) {
    std::size_t counts[5] = {};
    std::size_t units = 0;
    for (const layer_behavior& layer : some) {
      units += layer.units.size();
      for (const unit_behavior& unit : layer.units) {
        ++counts[static_cast<int>(unit.state)];
      }
    }
    std::string out = detail::text({units, units == 1 ? " unit" : " units"});
    for (std::size_t state = 0; state < static_cast<std::size_t>(unit_state::ordinary); ++state) {
      if (counts[state] != 0) {
        detail::append(out, {", ", counts[state], " ", name_of(static_cast<unit_state>(state))});
      }
    }
    return out;
  }

  [[nodiscard]] std::string headline() const {
    if (layers.empty()) {
      return "No layer's activations were seen, so no unit was measured.";
    }
    return detail::text(
        {"In ", layers.size(), layers.size() == 1 ? " layer: " : " layers: ", census(layers), "."});
  }
};

} // namespace tensorvigil
