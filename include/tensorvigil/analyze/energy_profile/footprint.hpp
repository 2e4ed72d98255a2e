#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/energy_profile/result.hpp>
#include <tensorvigil/config/environmental_config.hpp>
#include <tensorvigil/config/unread.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/text.hpp>

// What follows from joules and from the figures that the user gave. It is all estimated: no one
// metered the price, the grid or the building.
namespace tensorvigil::detail::energy {

inline constexpr double joules_per_kwh = 3.6e6;

inline double billed_kwh(const environmental_config& config, double joules) noexcept {
  return joules / joules_per_kwh * config.pue.value_or(1);
}

/// The emissions of bought electricity are what the GHG Protocol calls scope 2.
inline std::optional<double> co2_kg(const environmental_config& config, double joules) noexcept {
  if (!config.enable_carbon_tracking || !config.include_scope2_emissions ||
      !config.carbon_intensity_override) {
    return std::nullopt;
  }
  return billed_kwh(config, joules) * *config.carbon_intensity_override / 1000;
}

inline std::string cost_note(const environmental_config& config) {
  const double price = config.energy_price_per_kwh;
  if (!config.energy_price_per_kwh.given()) {
    return "There is no cost, as energy_price_per_kwh was not given.";
  }
  return text({"The cost is at the given ", price, " a kWh.",
               config.without_defaults().energy_price_per_kwh.given()
                   ? ""
                   : " Files of trustformers-debug have that by default: check that it is yours."});
}

inline std::string carbon_note(const environmental_config& config) {
  const bool placed = config.region != environmental_config{}.region;
  const std::string region = text({quoted{config.region.view()}});
  if (!config.enable_carbon_tracking || !config.include_scope2_emissions) {
    return text(
        {"There is no CO2 figure, as ",
         config.enable_carbon_tracking ? "include_scope2_emissions" : "enable_carbon_tracking",
         " is off."});
  }
  if (!config.carbon_intensity_override) {
    return text({"There is no CO2 figure, as carbon_intensity_override was not given, and the ",
                 "region ", region, " alone gives no intensity."});
  }
  return text({"The CO2 is at the given ", *config.carbon_intensity_override, " g a kWh",
               placed ? " for " + region : "", "."});
}

inline void add_footprint(const environmental_config& config, double joules, energy_result& out) {
  if (!config.enable_sustainability_reporting) {
    out.notes.emplace_back("There is no cost or CO2, as enable_sustainability_reporting is off.");
    return;
  }
  const double kwh = billed_kwh(config, joules);
  if (config.energy_price_per_kwh.given()) {
    out.cost = energy_figure{kwh * config.energy_price_per_kwh};
  }
  if (const std::optional<double> kg = co2_kg(config, joules)) {
    out.co2_kg = energy_figure{*kg};
  }
  out.notes.push_back(cost_note(config));
  out.notes.push_back(carbon_note(config));
  if (config.pue) {
    out.facility_kwh = energy_figure{kwh};
    out.notes.push_back(text({"The facility's energy, and any cost and CO2, include the given PUE ",
                              "of ", *config.pue, "."}));
  } else if (out.cost || out.co2_kg) {
    out.notes.emplace_back("Cooling and losses are not included, as pue was not given.");
  }
}

/// The findings of the thresholds that so many joules are past.
inline std::vector<finding> alerts_at(const environmental_config& config, double joules,
                                      std::string_view basis) {
  std::vector<finding> out;
  const auto check = [&](const char* kind, double amount, const char* key, const char* unit,
                         std::string_view label, double threshold) {
    if (config.enable_environmental_alerts && amount > threshold) {
      out.push_back({.kind = kind,
                     .severity = severity::low,
                     .site = "energy.joules",
                     .role = role::scalar,
                     .message = text({"has come to ", amount, unit, " (", label, "), past the ",
                                      kind, "_threshold of ", threshold, "."}),
                     .advice = "Stop the run if that was its budget, or raise the threshold.",
                     .evidence = {{key, amount}, {"threshold", threshold}}});
    }
  };
  check("energy_alert", joules / joules_per_kwh, "kwh", " kWh", basis,
        config.energy_alert_threshold);
  if (const std::optional<double> kg = co2_kg(config, joules)) {
    check("carbon_alert", *kg, "co2_kg", " kg of CO2", name_of(energy_basis::estimated),
          config.carbon_alert_threshold);
  }
  return out;
}

/// Applies the configuration to a report of the sources' figures.
inline void conclude(const environmental_config& config, energy_result& out) {
  if (const std::optional<energy_figure> total = out.total.joules) {
    out.notes.emplace_back("A counter covers its whole package or card, idle or not, whichever "
                           "process uses it. What has no source is not counted.");
    if (!config.enable_efficiency_analysis) {
      out.total.joules_per_step = out.total.joules_per_token = std::nullopt;
      for (energy_use& each : out.sources) {
        each.joules_per_step = each.joules_per_token = std::nullopt;
      }
      out.notes.emplace_back(
          "There is no figure per step or token, as enable_efficiency_analysis is off.");
    } else if (out.tokens == 0) {
      out.notes.emplace_back("There is no figure per token, as tokens(n) gave none.");
    }
    add_footprint(config, total->value, out);
    // The last reading may be the first to pass a threshold, when no finding can be raised.
    for (const finding& found : alerts_at(config, total->value, name_of(total->basis))) {
      out.notes.push_back("The total " + found.message);
    }
  }
  note_unread(config, out.notes);
}

} // namespace tensorvigil::detail::energy
