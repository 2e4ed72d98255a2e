#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/behavior_analysis/result.hpp>
#include <tensorvigil/config/behavior_analysis_config.hpp>
#include <tensorvigil/core/unit_activity.hpp>

namespace tensorvigil::detail::behavior {

/// With fewer values, a unit that never fired may only not have had its turn.
inline constexpr std::uint64_t min_values = 32;

/// The scan's channel counters of one layer, summed over some probes.
class unit_counts {
public:
  unit_counts() = default;

  explicit unit_counts(const tensor_event& event)
      : counts_(event.stats.channels), sums_(event.stats.channel_moments),
        values_(event.stats.count / sums_.size()), probes_(1), kind_(kind_of(event)) {}

  [[nodiscard]] std::uint64_t probes() const noexcept {
    return probes_;
  }

  /// The other has as many units, unless either has no probes.
  void merge(const unit_counts& other) {
    if (probes_ == 0) {
      *this = other;
      return;
    }
    for (std::size_t i = 0; i < other.sums_.size(); ++i) {
      counts_[i].merge(other.counts_[i]);
      sums_[i].values += other.sums_[i].values;
      sums_[i].squares += other.sums_[i].squares;
    }
    values_ += other.values_;
    probes_ += other.probes_;
    kind_ = other.probes_ == 0 || other.kind_ == kind_ ? kind_ : activation_kind::unknown;
  }

  [[nodiscard]] layer_behavior describe(const behavior_analysis_config& config,
                                        double outlier_ratio) const {
    layer_behavior out{.kind = kind_, .values = values_};
    out.units.resize(sums_.size());
    const std::optional<double> usual = median_rms(config.dead_neuron_threshold);
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      unit_behavior& unit = out.units[i];
      unit = config.enable_activation_patterns ? figures(i, usual) : unit;
      if (values_ < min_values) {
        continue;
      }
      if (unit.slope && *unit.slope < flat_slope) {
        unit.state = unit_state::saturated;
      } else if (config.enable_dead_neuron_detection && is_dead(i, config.dead_neuron_threshold)) {
        unit.state = unit_state::dead;
      } else if (unit.rms_ratio >= outlier_ratio) {
        unit.state = unit_state::outlier;
      }
    }
    return out;
  }

private:
  [[nodiscard]] double rms(std::size_t unit) const noexcept {
    return std::sqrt(sums_[unit].squares / static_cast<double>(values_));
  }

  [[nodiscard]] std::uint64_t idle(std::size_t unit) const noexcept {
    return kind_ == activation_kind::relu ? counts_[unit].low : counts_[unit].zero;
  }

  [[nodiscard]] bool is_dead(std::size_t unit, double threshold) const noexcept {
    return idle(unit) == values_ || rms(unit) <= threshold;
  }

  [[nodiscard]] std::optional<double> median_rms(double threshold) const {
    std::vector<double> living;
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (!is_dead(i, threshold)) {
        living.push_back(rms(i));
      }
    }
    if (living.empty()) {
      return std::nullopt;
    }
    std::ranges::sort(living);
    return (living[living.size() / 2] + living[(living.size() - 1) / 2]) / 2;
  }

  [[nodiscard]] unit_behavior figures(std::size_t unit, std::optional<double> usual) const {
    const auto values = static_cast<double>(values_);
    const double mean = sums_[unit].values / values;
    const bool bounded = kind_ == activation_kind::tanh || kind_ == activation_kind::sigmoid;
    return {.mean = mean,
            .stddev = std::sqrt(std::max(sums_[unit].squares / values - mean * mean, 0.0)),
            .active_share = 1 - static_cast<double>(idle(unit)) / values,
            .rms_ratio = usual ? std::optional(rms(unit) / *usual) : std::nullopt,
            .slope =
                bounded ? std::optional(relative_slope(kind_, sums_[unit], values)) : std::nullopt};
  }

  std::vector<channel_counts> counts_;
  std::vector<channel_sums> sums_;
  std::uint64_t values_ = 0; // of each unit
  std::uint64_t probes_ = 0;
  activation_kind kind_ = activation_kind::unknown; // if all the probes agree
};

} // namespace tensorvigil::detail::behavior
