#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class energy_basis : std::uint8_t {
  measured, ///< from counters that were followed without a gap
  estimated ///< anything else; a note says why
};

constexpr std::string_view name_of(energy_basis basis) noexcept {
  return basis == energy_basis::measured ? "measured" : "estimated";
}

struct energy_figure {
  double value = 0;
  energy_basis basis = energy_basis::estimated;
};

/// What one source drew, or all of them. A source's rates are over the time that it was followed.
struct energy_use {
  std::string source = {};
  std::optional<energy_figure> joules = {};
  std::optional<energy_figure> joules_per_step = {};
  std::optional<energy_figure> joules_per_token = {};
  std::optional<energy_figure> watts = {};
};

struct energy_result {
  energy_use total = {.source = "all"};
  std::vector<energy_use> sources = {};           ///< those that gave a figure
  std::optional<energy_figure> facility_kwh = {}; ///< the total, times the PUE
  std::optional<energy_figure> cost = {};         ///< in the currency of the price
  std::optional<energy_figure> co2_kg = {};
  double seconds = 0;
  std::uint64_t steps = 0; ///< of the pipeline and of all its requests
  std::uint64_t tokens = 0;
  std::vector<std::string> notes = {}; ///< with no total, the first says why

  [[nodiscard]] analysis to_analysis() const {
    analysis out{.kind = "energy_profile",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"figure", "value", "unit", "basis", "source"}};
    const auto row = [&](const char* name, const std::optional<energy_figure>& figure,
                         const char* unit, const std::string& source) {
      if (figure) {
        out.rows.push_back(
            {name, figure->value, unit, std::string(name_of(figure->basis)), source});
      }
    };
    row("energy", total.joules, "J", total.source);
    row("energy_per_step", total.joules_per_step, "J", total.source);
    row("energy_per_token", total.joules_per_token, "J", total.source);
    row("mean_power", total.watts, "W", total.source);
    row("facility_energy", facility_kwh, "kWh", total.source);
    row("cost", cost, "currency", total.source);
    row("co2", co2_kg, "kg", total.source);
    for (const energy_use& each : sources) {
      row("energy", each.joules, "J", each.source);
    }
    if (!total.joules && !notes.empty()) { // it is in the headline
      out.notes.erase(out.notes.begin());
    }
    return out;
  }

private:
  [[nodiscard]] std::string headline() const {
    if (!total.joules) {
      return detail::text({"There is no energy figure.", notes.empty() ? "" : " " + notes.front()});
    }
    std::string out;
    const auto say = [&](const char* before, const std::optional<energy_figure>& figure,
                         detail::fragment after) {
      if (figure) {
        detail::append(out, {before, figure->value, after, " (", name_of(figure->basis), ")"});
      }
    };
    say("The sources drew ", total.joules, detail::text({" J in ", seconds, " s"}));
    say(", ", total.joules_per_step, " J a step");
    say(", ", total.joules_per_token, " J a token");
    say(", at a cost of ", cost, "");
    say(", for ", co2_kg, " kg of CO2");
    return out + ".";
  }
};

} // namespace tensorvigil
