#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/config/differential_debugging_config.hpp>

namespace tensorvigil::detail::diffing {

/// The moments of some times' logarithms. Those are nearer to normal than the times are, so that a
/// slow first call weighs little, and a difference of their means is a ratio.
struct log_times {
  double count = 0;
  double mean = 0;
  double m2 = 0;

  /// A time of 0 is below the clock's resolution, and counts as a nanosecond.
  void add(std::uint64_t nanoseconds) noexcept {
    const double value = std::log(static_cast<double>(std::max<std::uint64_t>(nanoseconds, 1)));
    const double from_old_mean = value - mean;
    mean += from_old_mean / ++count;
    m2 += from_old_mean * (value - mean);
  }

  [[nodiscard]] double variance_of_mean() const noexcept {
    return m2 / (count - 1) / count;
  }
};

struct run_times {
  log_times steps = {};
  std::map<std::string, log_times, std::less<>> ops = {};
};

/// The regularised incomplete beta function at x = 1 - y, by its continued fraction (DLMF 8.17.22).
inline double incomplete_beta(double a, double b, double x, double y) noexcept {
  if (x > (a + 1) / (a + b + 2)) {
    return 1 - incomplete_beta(b, a, y, x); // where the fraction converges fast
  }
  if (x <= 0) {
    return 0;
  }
  double tail = 1;
  for (int m = 500; m-- > 0;) {
    const double even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2));
    const double odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
    tail = 1 + odd / (1 + even / tail);
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only the sign that lgamma leaves in signgam is shared
  const double log_beta = std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b);
  return std::exp(a * std::log(x) + b * std::log(y) - log_beta) / (a * tail);
}

/// Two-sided. Empty without two times on each side.
inline std::optional<double> welch_p_value(const log_times& a, const log_times& b) noexcept {
  if (a.count < 2 || b.count < 2) {
    return std::nullopt;
  }
  const double variance = a.variance_of_mean() + b.variance_of_mean();
  if (variance <= 0) {
    return a.mean == b.mean ? 1 : 0;
  }
  const double freedom = 1 / (std::pow(a.variance_of_mean() / variance, 2) / (a.count - 1) +
                              std::pow(b.variance_of_mean() / variance, 2) / (b.count - 1));
  const double t2 = std::pow(a.mean - b.mean, 2) / variance;
  return incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t2), t2 / (freedom + t2));
}

/// Holm's method, which holds the chance of any false alarm among all the ops to the threshold.
inline void adjust_p_values(std::vector<timing_comparison>& timings) {
  std::ranges::sort(timings, {}, &timing_comparison::p_value);
  double highest = 0;
  for (std::size_t rank = 0; rank < timings.size(); ++rank) {
    if (const std::optional<double> p = timings[rank].p_value) {
      highest = std::max(highest, *p * static_cast<double>(timings.size() - rank));
      timings[rank].adjusted_p_value = std::min(highest, 1.0);
    }
  }
}

/// `renamed` has the run's names for the reference's, where they differ.
inline std::vector<timing_comparison>
compare_times(const run_times& reference, const run_times& run,
              const std::map<std::string, std::string>& renamed,
              const differential_debugging_config& config) {
  std::vector<timing_comparison> out;
  const auto add = [&](const std::string& name, bool is_step, const log_times& a,
                       const log_times& b) {
    out.push_back({name, is_step, static_cast<std::uint64_t>(a.count),
                   static_cast<std::uint64_t>(b.count), std::exp(a.mean) / 1e9,
                   std::exp(b.mean) / 1e9,
                   config.enable_ab_analysis ? welch_p_value(a, b) : std::nullopt});
  };
  if (reference.steps.count != 0 && run.steps.count != 0) {
    add("step", true, reference.steps, run.steps);
  }
  for (const auto& [name, times] : reference.ops) {
    const auto other_name = renamed.find(name);
    const auto other = run.ops.find(other_name == renamed.end() ? name : other_name->second);
    if (other != run.ops.end()) {
      add(name, false, times, other->second);
    }
  }
  adjust_p_values(out);
  for (timing_comparison& each : out) {
    each.changed = each.adjusted_p_value.value_or(1) < config.significance_threshold &&
                   100 * std::abs(each.ratio() - 1) > config.performance_delta_threshold;
    each.regression = each.changed && each.ratio() > 1 && config.enable_regression_detection;
  }
  std::ranges::sort(out, {}, [](const timing_comparison& each) {
    const double at_stake =
        std::abs(each.run_seconds - each.reference_seconds) * static_cast<double>(each.run_count);
    return std::tuple(!each.changed, -at_stake, std::string_view(each.name));
  });
  return out;
}

} // namespace tensorvigil::detail::diffing
