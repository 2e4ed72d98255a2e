#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/time_table.hpp>

namespace tensorvigil::detail::kernels {

using reference = std::optional<pace> series::*;

/// Its latest median over the reference's. Empty if it lacks either, or has not run for long.
inline std::optional<double> ratio_of(const row& timed, reference then, std::uint64_t round) {
  const series& own = timed.steady;
  const std::optional<pace>& earlier = own.*then;
  if (timed.mixed || !own.latest || !own.is_current(round) || !earlier || earlier->median <= 0 ||
      own.latest->median <= 0) {
    return std::nullopt;
  }
  return own.latest->median / earlier->median;
}

/// Whether three quarters of its latest window lie above `factor` times the reference's p90.
inline bool exceeds(const row& timed, reference then, double factor) noexcept {
  const std::optional<pace>& earlier = timed.steady.*then;
  return earlier && timed.steady.latest && earlier->median > 0 &&
         timed.steady.latest->lower_quartile > earlier->p90 * factor;
}

/// How the ops on one clock have changed as a whole. They are each other's controls.
struct drift {
  std::size_t ops = 0;
  double factor = 1;  ///< the median of their ratios
  double scatter = 1; ///< three robust standard deviations of those, as a factor

  /// How much slower an op may be for no fault of its own. A slower machine is not so evenly: on a
  /// core that it came to share, a product took 2 times as long and the median op 1.36. Hence the
  /// cube.
  [[nodiscard]] double allowance(double tolerance) const noexcept {
    return ops < 2 ? 1 + tolerance : std::pow(std::max(factor, 1.0), 3) * scatter;
  }
};

inline drift drift_of(const std::vector<row>& rows, reference then, bool on_device,
                      std::uint64_t round) {
  std::vector<double> logs;
  for (const row& each : rows) {
    if (const std::optional<double> ratio = ratio_of(each, then, round);
        ratio && each.kind == row_kind::op && each.key.device.empty() != on_device) {
      logs.push_back(std::log(*ratio));
    }
  }
  if (logs.size() < 2) {
    return {logs.size()};
  }
  // The lower median, so that of two ops the one that kept its pace is the control.
  const auto middle = logs.begin() + (std::ssize(logs) - 1) / 2;
  std::nth_element(logs.begin(), middle, logs.end());
  const double centre = *middle;
  for (double& each : logs) {
    each = std::abs(each - centre);
  }
  std::nth_element(logs.begin(), middle, logs.end());
  return {logs.size(), std::exp(centre), std::exp(3 * 1.4826 * *middle)};
}

/// The share of the steps' time that it takes beyond `factor` times the reference.
inline double excess_of(const row& timed, reference then, double factor) noexcept {
  const series& own = timed.steady;
  const double usual = (own.*then).value_or(pace{}).median * factor;
  return own.latest ? std::max(own.latest->median - usual, 0.0) * own.latest->rate : 0;
}

} // namespace tensorvigil::detail::kernels
