#pragma once

#include <cstdint>
#include <optional>

#include <tensorvigil/config/defaulted.hpp>
#include <tensorvigil/config/fields.hpp>
#include <tensorvigil/config/short_text.hpp>

namespace tensorvigil {

namespace detail {

/// Clang before 18 takes no double as a template's argument.
struct hundredths {
  int count;

  constexpr operator double() const noexcept {
    return count / 100.0;
  }
};

} // namespace detail

/// Settings for accounting for energy and emissions.
struct environmental_config {
  bool enable_carbon_tracking = true;
  bool enable_energy_monitoring = true;
  bool enable_efficiency_analysis = true;
  bool enable_sustainability_reporting = true;
  bool enable_environmental_alerts = true;
  short_text region = "US-West"; ///< only a label: no intensity follows from it
  std::optional<double> carbon_intensity_override = {};                ///< grams of CO2 per kWh
  defaulted<double, detail::hundredths{12}> energy_price_per_kwh = {}; ///< used only if given
  defaulted<std::uint64_t, 60> monitoring_interval_secs = {};          ///< likewise
  double carbon_alert_threshold = 10;                                  ///< kilograms of CO2
  double energy_alert_threshold = 100;                                 ///< kWh
  bool include_scope2_emissions = true;
  bool include_scope3_emissions = false;
  std::optional<double> pue = {}; ///< the facility's energy over that of its computers

  /// The same, with the defaults that a file has merely spelt out as if they were not given.
  [[nodiscard]] constexpr environmental_config without_defaults() const noexcept {
    environmental_config out = *this;
    const auto forget = []<class Setting>(Setting& setting) {
      setting = +setting == +Setting{} ? Setting{} : setting;
    };
    forget(out.energy_price_per_kwh);
    forget(out.monitoring_interval_secs);
    return out;
  }

  friend bool operator==(const environmental_config&, const environmental_config&) = default;
};

template <>
struct detail::fields<environmental_config> {
  using self = environmental_config;

  static constexpr auto unread = "include_scope3_emissions";

  static void each(const auto& field) {
    field("enable_carbon_tracking", &self::enable_carbon_tracking);
    field("enable_energy_monitoring", &self::enable_energy_monitoring);
    field("enable_efficiency_analysis", &self::enable_efficiency_analysis);
    field("enable_sustainability_reporting", &self::enable_sustainability_reporting);
    field("enable_environmental_alerts", &self::enable_environmental_alerts);
    field("region", &self::region);
    field("carbon_intensity_override", &self::carbon_intensity_override);
    field("energy_price_per_kwh", &self::energy_price_per_kwh);
    field("monitoring_interval_secs", &self::monitoring_interval_secs);
    field("carbon_alert_threshold", &self::carbon_alert_threshold);
    field("energy_alert_threshold", &self::energy_alert_threshold);
    field("include_scope2_emissions", &self::include_scope2_emissions);
    field("include_scope3_emissions", &self::include_scope3_emissions);
    field("pue", &self::pue, allowed::at_least_one);
  }
};

} // namespace tensorvigil
