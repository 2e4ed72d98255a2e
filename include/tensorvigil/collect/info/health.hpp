#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tensorvigil/collect/info/gradient_history.hpp>
#include <tensorvigil/collect/info/performance.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/collect/info/ring.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/growth_trend.hpp>
#include <tensorvigil/core/step_gauges.hpp>

namespace tensorvigil::detail::collecting {

/// The latest finite values of one number. Its scores are from 0 to 1, and need two values.
class series {
public:
  explicit series(std::size_t window) noexcept : values_(window) {}

  void add(info::figure value) {
    if (value && is_finite(*value)) {
      values_.next() = *value;
      peak_ = std::max(peak_, *value);
    }
  }

  [[nodiscard]] info::figure latest() const noexcept {
    return values_.empty() ? info::figure{} : values_[values_.size() - 1];
  }

  /// 1 if the two halves of the window have the same mean.
  [[nodiscard]] info::figure settled() const noexcept {
    return score([&] {
      return 1 - share_of(std::abs(early() - late()), std::abs(early()) + std::abs(late()));
    });
  }

  /// How far the later half has come down from the run's peak.
  [[nodiscard]] info::figure decayed() const noexcept {
    return score([&] { return 1 - share_of(late(), peak_); });
  }

  /// 1 unless the later half is above the earlier.
  [[nodiscard]] info::figure not_grown() const noexcept {
    return score([&] { return late() <= early() ? 1 : share_of(early(), late()); });
  }

  /// As `not_grown`, had the largest leap come before the window: one is something being loaded.
  [[nodiscard]] info::figure not_grown_but_once() const {
    std::size_t at = 0;
    double leap = 0;
    for (std::size_t i = 1; i < values_.size(); ++i) {
      if (const double rise = values_[i] - values_[i - 1]; rise > leap) {
        at = i;
        leap = rise;
      }
    }
    series levelled(std::max<std::size_t>(values_.size(), 1));
    for (std::size_t i = 0; i < values_.size(); ++i) {
      levelled.add(values_[i] + (i < at ? leap : 0));
    }
    return levelled.not_grown();
  }

  /// 1 less the mean jump between neighbours, relative to their size.
  [[nodiscard]] info::figure smooth() const noexcept {
    return score([&] {
      double jumps = 0;
      double sizes = 0;
      for (std::size_t i = 1; i < values_.size(); ++i) {
        jumps += std::abs(values_[i] - values_[i - 1]);
        sizes += std::abs(values_[i]) + std::abs(values_[i - 1]);
      }
      return 1 - share_of(jumps, sizes);
    });
  }

  [[nodiscard]] info::figure mean() const noexcept {
    return values_.empty() ? info::figure{} : mean_of(0, values_.size());
  }

private:
  template <class Formula>
  [[nodiscard]] info::figure score(const Formula& formula) const noexcept {
    if (values_.size() < 2) {
      return std::nullopt;
    }
    const double value = formula();
    return is_finite(value) ? std::clamp(value, 0.0, 1.0) : info::figure{};
  }

  [[nodiscard]] double mean_of(std::size_t begin, std::size_t end) const noexcept {
    double sum = 0;
    for (std::size_t i = begin; i < end; ++i) {
      sum += values_[i];
    }
    return sum / static_cast<double>(end - begin);
  }
  [[nodiscard]] double early() const noexcept {
    return mean_of(0, values_.size() / 2);
  }
  [[nodiscard]] double late() const noexcept {
    return mean_of(values_.size() / 2, values_.size());
  }

  ring<double> values_;
  double peak_ = 0;
};

/// The series behind the health metrics. docs/collectors.md has the formulas.
class health_record {
public:
  explicit health_record(std::size_t window) noexcept
      : loss_(window), validation_(window), memory_(window), resident_(window), step_time_(window),
        gradient_norm_(window), update_norm_(window), finite_steps_(window) {}

  void add(const tensor_event& event) noexcept {
    const bool bad = event.stats.non_finite.without(event.hints.expected).total() != 0;
    // Whether a scaled gradient's overflow is a fault is known only when the step ends.
    const bool scaled = event.site.role == role::gradient && event.run.loss_scale;
    step_.probed = true;
    step_.overflowed = step_.overflowed || (bad && scaled);
    step_.faulty = step_.faulty || (bad && !scaled);
  }

  void add(const scalar_event& event) {
    if (event.kind == scalar_kind::loss) {
      step_.probed = true;
      step_.faulty = step_.faulty || !is_finite(event.value);
      (event.run.phase == phase::training ? loss_ : validation_).add(event.value);
    } else if (event.kind == scalar_kind::validation_loss) {
      validation_.add(event.value);
    } else if (event.kind == scalar_kind::memory_usage) {
      memory_.add(event.value);
    } else if (event.kind == scalar_kind::gauge && event.site.name == resident_gauge) {
      resident_.add(event.value);
    } else if (event.kind == scalar_kind::step_time) {
      step_time_.add(event.value);
    } else if (event.kind == scalar_kind::gauge && event.site.name == step_seconds_gauge) {
      steps_profiled_ = true;
    }
  }

  void add(const gradient_step& step) {
    if (!step.skipped_by_scaler) {
      gradient_norm_.add(step.total_norm(true));
      update_norm_.add(step.total_norm(false));
    }
  }

  void add(const step_event& event) {
    if (const open_step ended = std::exchange(step_, {}); ended.probed) {
      finite_steps_.add(ended.faulty || (ended.overflowed && !event.skipped) ? 0 : 1);
    }
  }

  [[nodiscard]] info::figure latest_memory() const noexcept {
    return memory_.latest();
  }

  [[nodiscard]] info::model_health_metrics report(info::figure gradients, info::figure activations,
                                                  const std::vector<info::anomaly>& anomalies,
                                                  std::optional<severity> worst) const {
    const auto less_impact = [&](info::figure trend, bool of_memory) {
      const info::figure impact = worst_impact(anomalies, of_memory);
      return impact ? std::min(trend.value_or(1), 1 - *impact) : trend;
    };
    // A run that stops at a fault never ends that step.
    series finite_steps = finite_steps_;
    if (step_.probed) {
      finite_steps.add(step_.faulty ? 0 : 1);
    }
    info::model_health_metrics out{
        .gradient_health = gradients,
        .activation_health = activations,
        .memory_health = less_impact(memory_trend(anomalies), true),
        .performance_health = less_impact(time_trend(), false),
        .stability_indicators = {finite_steps.mean(),
                                 loss_.smooth(),
                                 memory_.smooth(),
                                 {loss_.settled(), gradient_norm_.decayed(), update_norm_.decayed(),
                                  validation_.settled()}}};
    constexpr double ceilings[] = {1, 0.9, 0.7, 0.4, 0.1}; // by severity
    if (worst) {
      out.overall_health = ceilings[static_cast<int>(*worst)];
    }
    series parts(5);
    for (const info::figure& part :
         {gradients, activations, out.memory_health, out.performance_health, finite_steps.mean()}) {
      parts.add(part);
    }
    if (const info::figure mean = parts.mean()) {
      out.overall_health = std::min(*mean, out.overall_health.value_or(1));
    }
    return out;
  }

private:
  struct open_step {
    bool probed = false;
    bool faulty = false;
    bool overflowed = false;
  };

  /// A healthy process gains pages too, so the resident size counts once it is found to leak.
  [[nodiscard]] info::figure memory_trend(const std::vector<info::anomaly>& anomalies) const {
    const info::figure usage = memory_.not_grown_but_once();
    for (const info::anomaly& each : anomalies) {
      if (each.kind == "memory_leak" && each.location == resident_gauge) {
        const info::figure resident = resident_.not_grown_but_once();
        return resident ? std::min(*resident, usage.value_or(1)) : usage;
      }
    }
    return usage;
  }

  /// What `kernel_profile` measures holds idle time too, so only its findings count.
  [[nodiscard]] info::figure time_trend() const noexcept {
    const info::figure trend = step_time_.not_grown();
    return steps_profiled_ ? trend.value_or(1) : trend;
  }

  series loss_;
  series validation_;
  series memory_;
  series resident_;
  series step_time_;
  series gradient_norm_;
  series update_norm_;
  series finite_steps_;
  open_step step_;
  bool steps_profiled_ = false;
};

} // namespace tensorvigil::detail::collecting
