#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <tensorvigil/analyze/training_advice/follower.hpp>
#include <tensorvigil/detect/parameter_updates.hpp>

namespace tensorvigil::detail::advising {

/// Update ratios from `target * threshold` to `target / threshold` need no advice.
struct pace {
  double target;
  double threshold;
  bool warming_up;

  /// Huge first updates kill or saturate units, after which the ratios look calm.
  [[nodiscard]] bool was_thrown(const follower& weight, double ratio) const noexcept {
    return weight.updates.matrix && !weight.began_at_zero() &&
           weight.opening_ratio > 10 * target / threshold &&
           (weight.starved() || (weight.windows() != 0 && ratio < weight.opening_ratio / 10));
  }

  /// Empty if there is nothing to go by. With most optimisers an update is proportional to the
  /// rate.
  [[nodiscard]] std::optional<double> factor_for(const follower& weight, double ratio) const {
    if (was_thrown(weight, ratio)) {
      return target / weight.opening_ratio;
    }
    if (!weight.updates.matrix || weight.windows() == 0 || ratio == 0 ||
        !weight.updates.trainable.value_or(true)) {
      return std::nullopt;
    }
    // A weight that grows from zero moves by much of itself for a long time.
    const bool fast =
        ratio > target / threshold && (!weight.began_at_zero() || weight.windows() >= 10);
    // One that has kept pace before is settling, or follows a schedule.
    const bool slow = std::max(ratio, weight.peak_ratio) < target * threshold && !warming_up;
    return fast || slow ? target / ratio : 1;
  }
};

/// Those that need advice, then the other weights, then the rest; each by distance from the target.
inline void order_by_urgency(std::vector<parameter_advice>& all, double target) {
  const auto urgency = [&](const parameter_advice& each) {
    const double ratio = each.update_ratio.value_or(0);
    return std::tuple(each.rate_factor.value_or(1) != 1, each.rate_factor.has_value(),
                      ratio > 0 ? std::abs(std::log(ratio / target)) : 0);
  };
  std::ranges::sort(all, [&](const parameter_advice& a, const parameter_advice& b) {
    return urgency(a) != urgency(b) ? urgency(a) > urgency(b) : a.name < b.name;
  });
}

/// Writes the headline, and the one finding, of parameters that are in order.
inline void conclude(advice_result& out, const pace& wanted) {
  std::size_t judged = 0;
  std::size_t advised = 0;
  double fastest = 0;
  for (const parameter_advice& each : out.parameters) {
    judged += each.rate_factor ? 1U : 0U;
    advised += each.rate_factor.value_or(1) != 1 ? 1U : 0U;
    fastest = std::max(fastest, each.rate_factor ? each.update_ratio.value_or(0) : 0);
  }
  if (advised == 0) {
    out.headline =
        judged != 0
            ? text({"No update ratio calls for another learning rate. Weights judged: ", judged,
                    "."})
            : "There is no advice on learning rates: it needs a weight matrix that "
              "moves, probed with its gradient under one name for a window of updates.";
    return;
  }
  const parameter_advice& worst = out.parameters.front();
  const double ratio = worst.update_ratio.value_or(0);
  const double factor = worst.rate_factor.value_or(1);
  finding found{"learning_rate_advice", severity::low, worst.name, role::parameter};
  found.message = worst.thrown_by ? text({"slowed down after one of its first updates moved it by ",
                                          about(*worst.thrown_by), " of its norm"})
                                  : text({"moves by ", about(ratio), " of its norm in an update"});
  append(found.message, {", where the target is ", about(wanted.target),
                         ". Weights that far off: ", advised, " of ", judged, "."});
  found.advice = text({"Try its layer's learning rate times ", number{bits_of(factor), 3},
                       advised > 1 ? ", and the others' times their rate_factor." : ".",
                       worst.thrown_by ? " Start afresh, perhaps with a warm-up." : ""});
  found.add_evidence("update_ratio", ratio);
  found.add_evidence("rate_factor", factor);
  out.headline = text({quoted{worst.name}, " ", found.message, " ", found.advice});
  // Beyond its limits, the finding is that detector's.
  if (const detect::parameter_updates limits;
      fastest >= limits.min_ratio && fastest <= limits.max_ratio) {
    out.findings.push_back(found);
  }
}

} // namespace tensorvigil::detail::advising
