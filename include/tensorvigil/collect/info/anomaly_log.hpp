#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/collect/info/performance.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/collect/info/site_history.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::collecting {

inline info::anomaly_type anomaly_type_of(const finding& found) {
  using enum info::anomaly_type;
  if (matches("non_finite|rank_non_finite", found.kind)) {
    return found.measured("nan_count").value_or(0) > 0 ? nan_values : infinite_values;
  }
  constexpr std::pair<std::string_view, info::anomaly_type> nearest[] = {
      {"exploding_gradient|accumulating_gradient", gradient_explosion},
      {"vanishing_gradient|missing_gradient|zero_gradient|stuck_parameter", gradient_vanishing},
      {"dead_units|duplicate_units", dead_neurons},
      {"saturated_units", activation_saturation},
      {"memory_leak", memory_leak},
      {"overfitting|plateau|energy_alert|carbon_alert|lost_rank|rank_check_failed",
       performance_degradation},
      {"shape_conflict|collective_mismatch|step_mismatch", shape_mismatch}};
  for (const auto& [kinds, type] : nearest) {
    if (matches(kinds, found.kind)) {
      return type;
    }
  }
  return issue_type_of(found.kind) ? performance_degradation : numeric_instability;
}

/// Findings as anomalies. Past its capacity it keeps the earliest half, where causes are, and the
/// latest.
class anomaly_log {
public:
  explicit anomaly_log(std::size_t capacity) noexcept : capacity_(capacity) {}

  TENSORVIGIL_COLD void add(const finding& found, const std::vector<site_history>& sites,
                            const info::environment_info& environment) {
    constexpr info::model_state states[] = {
        info::model_state::training, info::model_state::evaluation, info::model_state::inference};
    info::anomaly made{.anomaly_type = anomaly_type_of(found),
                       .severity = found.severity,
                       .location = found.site,
                       .description = text({subject_of(found), " ", found.message}),
                       .timestamp = wall_time(found.recorded_at),
                       .context = {related_to(found, sites), std::nullopt,
                                   states[static_cast<int>(found.phase)], environment},
                       .step = found.step,
                       .kind = found.kind,
                       .scope = found.scope};
    if (!found.advice.empty()) {
      made.suggested_fixes.push_back(found.advice);
    }
    made.evidence.emplace();
    for (const measurement& each : found.evidence) {
      (*made.evidence)[each.name] = each.value;
    }
    worst_ = std::max(worst_.value_or(found.severity), found.severity);
    kept_.push_back(std::move(made));
    if (kept_.size() > capacity_) {
      kept_.erase(kept_.begin() + static_cast<std::ptrdiff_t>((capacity_ + 1) / 2));
      ++dropped_;
    }
  }

  void report(info::debug_info& out) const {
    out.anomalies = kept_;
    for (const info::anomaly& each : kept_) {
      if (auto issue = performance_issue_of(each)) {
        out.performance_issues.push_back(std::move(*issue));
      }
    }
  }

  [[nodiscard]] std::uint64_t dropped() const noexcept {
    return dropped_;
  }
  [[nodiscard]] std::optional<severity> worst() const noexcept {
    return worst_;
  }

private:
  /// The site, those that it has reached, and the other tensors of its layer.
  static std::vector<std::string> related_to(const finding& found,
                                             const std::vector<site_history>& sites) {
    constexpr std::size_t max_related = 16;
    std::vector<std::string> names;
    const auto mention = [&](const std::string& name) {
      if (names.size() < max_related && std::count(names.begin(), names.end(), name) == 0) {
        names.push_back(name);
      }
    };
    const std::string_view layer =
        found.role == role::activation ? std::string_view(found.site) : layer_of(found.site);
    if (found.role != role::scalar) {
      mention(found.site);
    }
    for (const std::string& name : found.echo_sites) {
      mention(name);
    }
    for (const site_history& site : sites) {
      if (site.role != role::scalar && (site.name == layer || layer_of(site.name) == layer)) {
        mention(site.name);
      }
    }
    return names;
  }

  std::size_t capacity_;
  std::vector<info::anomaly> kept_;
  std::uint64_t dropped_ = 0;
  std::optional<severity> worst_;
};

} // namespace tensorvigil::detail::collecting
