#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/energy_profile/footprint.hpp>
#include <tensorvigil/analyze/energy_profile/ledger.hpp>
#include <tensorvigil/analyze/energy_profile/rapl.hpp>
#include <tensorvigil/analyze/energy_profile/source.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gauges.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Joules per step and per token, and what they cost: `tv::on<tv::energy_profile, actions...>`.
/// A pipeline and its requests share one account, so no joule is counted twice.
struct energy_profile {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "energy_profile";
  static constexpr auto group = feature_group::energy_profile;

  energy_source sources[8] = {rapl_source{}}; ///< they add up, so they must not overlap
  environmental_config config = {};
  std::uint64_t (*clock)() = detail::steady_clock; ///< in nanoseconds; a simulation has its own

  [[nodiscard]] std::string_view problem() const noexcept {
    const auto fits = [](double value, double least) { return is_finite(value) && value >= least; };
    if (!fits(config.pue.value_or(1), 1)) {
      return "energy_profile: pue must be a finite number, 1 or more.";
    }
    if (!fits(config.energy_price_per_kwh, 0) ||
        !fits(config.carbon_intensity_override.value_or(0), 0) ||
        !fits(config.energy_alert_threshold, 0) || !fits(config.carbon_alert_threshold, 0)) {
      return "energy_profile: the price, the intensity and the thresholds must be finite numbers, "
             "0 or more.";
    }
    if (!config.region.fits()) {
      return "energy_profile: region must be text of at most 64 bytes.";
    }
    return clock != nullptr ? "" : "energy_profile: clock must not be null.";
  }

  class state;
};

class energy_profile::state {
public:
  explicit state(const energy_profile& settings)
      : config_(settings.config), clock_(settings.clock) {
    if (config_.enable_energy_monitoring) {
      const detail::ieee_environment environment;
      open(settings);
    }
  }

  /// Field by field, so that a file with only a threshold keeps the price that the code gave.
  void configure(const debug_config& given) {
    detail::overlay(config_, given.environmental_monitoring_config);
    if (!config_.enable_energy_monitoring) {
      ledger_ = {};
    }
  }

  /// From the making of the pipeline until now: it reads the sources. Call it while no probe runs.
  [[nodiscard]] energy_result result() const {
    if (!config_.enable_energy_monitoring || replayed_) {
      return {.notes = {replayed_ ? "This is a replay; the trace has the run's own figures."
                                  : "enable_energy_monitoring is off."}};
    }
    const detail::ieee_environment environment;
    return report();
  }

  void read_gauges(const run_state& /*run*/, gauges& out) {
    ++done_.steps;
    if (ledger_.empty() || elapsed() < gauges_due_) {
      return;
    }
    const double began = read();
    // A source that is slow to answer gets a hundredth of the time.
    const double pause = std::clamp(100 * (elapsed() - began), min_pause, max_pause);
    gauges_due_ = began + given_interval().value_or(pause);

    const auto add = [&](const char* gauge, const std::optional<energy_figure>& figure) {
      if (figure) {
        out.add(gauge, figure->value);
      }
    };
    const energy_use lately = ledger_.take_window();
    add(total_gauge, unjudged_);
    add("energy.watts", lately.watts);
    if (config_.enable_efficiency_analysis) {
      add("energy.joules_per_step", lately.joules_per_step);
      add("energy.joules_per_token", lately.joules_per_token);
    }
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    if (event.run.recorded_at) {
      replayed_ = true;
      if (event.kind == scalar_kind::gauge && event.site.name == total_gauge) {
        judge(event.value, "as recorded", report);
      }
    } else if (event.kind == scalar_kind::tokens || event.kind == scalar_kind::loss) {
      done_.tokens += event.kind == scalar_kind::tokens ? whole(event.value) : 0;
      // Counters wrap in a step of many minutes, and a request need not end a step at all.
      if (!ledger_.empty() &&
          elapsed() - done_.seconds >= std::max(max_pause, given_interval().value_or(0))) {
        read();
        judge(report);
      }
    }
  }

  void on_step(const step_event& event, reporter& report) {
    replayed_ = replayed_ || event.run.recorded_at;
    judge(report);
  }

  notice take_notice() {
    if (told_ >= ledger_.events().size() || replayed_) {
      return {};
    }
    notice out{severity::low, "energy_profile:"};
    for (; told_ < ledger_.events().size(); ++told_) {
      detail::append(out.message, {" ", ledger_.events()[told_]});
    }
    return out;
  }

private:
  static constexpr const char* total_gauge = "energy.joules";
  static constexpr double min_pause = 0.1; // in seconds; counters move in ticks of milliseconds
  static constexpr double max_pause = 10;

  static std::uint64_t whole(double count) noexcept {
    return static_cast<std::uint64_t>(std::min(count, 0x1p63));
  }

  TENSORVIGIL_COLD void open(const energy_profile& settings) {
    detail::energy::inventory found;
    for (const energy_source& each : settings.sources) {
      if (each.open_ != nullptr) {
        each.open_(each.storage_, found);
      }
    }
    ledger_ = detail::energy::ledger(std::move(found));
    origin_ = clock_();
    ledger_.read(done_);
  }

  [[nodiscard]] double elapsed() const {
    return static_cast<double>(clock_() - origin_) / 1e9;
  }

  [[nodiscard]] std::optional<double> given_interval() const noexcept {
    const auto& seconds = config_.monitoring_interval_secs;
    return seconds.given() ? std::optional(static_cast<double>(+seconds)) : std::nullopt;
  }

  /// Gives the time at which it began.
  TENSORVIGIL_COLD double read() {
    const detail::ieee_environment environment;
    done_.seconds = elapsed();
    ledger_.read(done_);
    unjudged_ = ledger_.joules();
    return done_.seconds;
  }

  void judge(reporter& report) {
    if (const std::optional<energy_figure> total = std::exchange(unjudged_, std::nullopt)) {
      judge(total->value, name_of(total->basis), report);
    }
  }

  TENSORVIGIL_COLD void judge(double joules, std::string_view basis, reporter& report) {
    const detail::ieee_environment environment;
    for (const finding& found : detail::energy::alerts_at(config_, joules, basis)) {
      if (config_.enable_energy_monitoring && raised_.insert(found.kind).second) {
        report.raise(found);
      }
    }
  }

  [[nodiscard]] TENSORVIGIL_COLD energy_result report() const {
    energy_result out{.seconds = elapsed(), .steps = done_.steps, .tokens = done_.tokens};
    detail::energy::ledger closed = ledger_;
    closed.read({out.seconds, out.steps, out.tokens});
    closed.fill(out);
    detail::energy::conclude(config_, out);
    return out;
  }

  environmental_config config_;
  std::uint64_t (*clock_)();
  std::uint64_t origin_ = 0;
  detail::energy::ledger ledger_;
  detail::energy::progress done_; // its seconds are those of the latest reading
  double gauges_due_ = 0;
  std::optional<energy_figure> unjudged_; // the total, until the thresholds have seen it
  std::set<std::string> raised_;
  std::size_t told_ = 0; // how many of the ledger's events were logged
  bool replayed_ = false;
};

} // namespace tensorvigil
