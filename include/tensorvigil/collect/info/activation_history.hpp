#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/collect/info/distribution_fit.hpp>
#include <tensorvigil/collect/info/tensor_record.hpp>
#include <tensorvigil/core/unit_activity.hpp>

namespace tensorvigil::detail::collecting {

/// An activation's latest sampled probe, and when each of its units last passed a gradient.
class activation_history {
public:
  void add(const tensor_event& event, const tensor_record& record) {
    // The figures of a pattern all describe one probe, so an unsampled one does not replace them.
    if (sampled_ && !event.run.sampled) {
      return;
    }
    sampled_ = event.run.sampled;
    const bool new_step = step_ != event.run.step || event.run.scope.has_value();
    step_ = event.run.step;
    describe(event, record);
    if (!event.stats.channel_moments.empty() && event.stats.count != 0) {
      watch_units(event, new_step);
    }
  }

  [[nodiscard]] info::activation_pattern expand(std::uint64_t window) const {
    info::activation_pattern out{.activation_stats = figures_, .step = step_};
    if (sample_ || fit_) {
      out.distribution = (sample_ ? best_fit(*sample_) : *fit_).expand();
    }
    if (last_live_.empty()) {
      return out;
    }
    const std::uint64_t span = std::min(window, steps_);
    out.units = last_live_.size();
    out.window_steps = span;
    if (kind_ == activation_kind::unknown || values_per_unit_ < min_values) {
      return out;
    }
    out.dead_neurons.emplace();
    out.saturated_neurons.emplace();
    auto& idle = kind_ == activation_kind::relu ? *out.dead_neurons : *out.saturated_neurons;
    for (std::size_t unit = 0; unit < last_live_.size(); ++unit) {
      if (steps_ - last_live_[unit] >= span) {
        idle.push_back(unit);
      }
    }
    return out;
  }

private:
  /// With fewer, a healthy ReLU unit may be silent by chance.
  static constexpr std::uint64_t min_values = 32;

  void describe(const tensor_event& event, const tensor_record& record) noexcept {
    const statistics& stats = event.stats;
    const info::gradient_statistics& seen = record.figures;
    figures_ = {.mean_activation = seen.mean};
    if (seen.std && seen.min && seen.max) {
      figures_.activation_variance = *seen.std * *seen.std;
      figures_.activation_range = std::array{*seen.min, *seen.max};
    }
    if (record.distribution) {
      figures_.active_percentage = ratio(count_positive(stats.distribution), stats.finite_count());
      figures_.entropy = entropy_of(record.distribution->counts, stats.finite_count());
    }
    const std::optional<fit_sample> sample = fit_sample::of(stats);
    fit_.reset();
    if (!event.run.statistics_only) {
      sample_ = sample;
    } else if (sample) {
      // Percentiles are values, and blurred ones would fit nothing, so this fit cannot wait.
      fit_ = best_fit(*sample);
      fit_->first = keepable_shape(event, fit_->first).value_or(0);
      fit_->second = keepable_shape(event, fit_->second).value_or(0);
    }
  }

  void watch_units(const tensor_event& event, bool new_step) {
    const statistics& stats = event.stats;
    const std::size_t units = stats.channels.size();
    if (units != last_live_.size()) {
      last_live_.assign(units, 0);
      steps_ = 0;
      values_per_unit_ = 0;
    }
    steps_ += new_step || steps_ == 0 ? 1 : 0;
    const std::uint64_t values = stats.count / units;
    values_per_unit_ += values;
    // A tanh that has saturated altogether looks like a mask, so the earlier kind holds.
    if (const activation_kind seen = kind_of(event); seen != activation_kind::unknown) {
      kind_ = seen;
    }
    for (std::size_t unit = 0; unit < units; ++unit) {
      const channel_counts& counts = stats.channels[unit];
      const bool idle = kind_ == activation_kind::relu
                            ? counts.low == values
                            : relative_slope(kind_, stats.channel_moments[unit],
                                             static_cast<double>(values)) < flat_slope;
      if (!idle || counts.non_finite != 0) {
        last_live_[unit] = steps_;
      }
    }
  }

  std::optional<std::uint64_t> step_;
  bool sampled_ = false;
  info::activation_statistics figures_;
  std::optional<fit_sample> sample_;
  std::optional<fitted> fit_;
  activation_kind kind_ = activation_kind::unknown;
  std::vector<std::uint64_t> last_live_; // in `steps_`; 0 for never
  std::uint64_t steps_ = 0;
  std::uint64_t values_per_unit_ = 0;
};

} // namespace tensorvigil::detail::collecting
