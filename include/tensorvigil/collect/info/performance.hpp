#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/pattern.hpp>

// The findings that are about cost, as performance issues.
namespace tensorvigil::detail::collecting {

inline std::optional<info::performance_issue_type> issue_type_of(std::string_view kind) noexcept {
  using enum info::performance_issue_type;
  constexpr std::pair<std::string_view, info::performance_issue_type> types[] = {
      {"slow_op|op_regression|subnormal_slowdown", slow_layer},
      {"memory_*|fusion_candidate", memory_inefficiency},
      {"slowdown|slow_step|step_regression|tiny_ops", compute_bottleneck},
      {"input_wait|round_trips|slow_copy", io_bottleneck},
      {"synchronization_wait|straggler", synchronization_overhead}};
  for (const auto& [kinds, type] : types) {
    if (matches(kinds, kind)) {
      return type;
    }
  }
  return std::nullopt;
}

/// The evidence of `kernel_profile` says what slow steps have gone to, and what subnormals cost.
inline std::optional<info::performance_issue_type> issue_type_of(const info::anomaly& seen) {
  using enum info::performance_issue_type;
  const std::string_view kind = seen.kind ? *seen.kind : std::string_view();
  const auto has = [&](const char* name) { return seen.evidence && seen.evidence->contains(name); };
  if (matches("slow_step|step_regression", kind)) {
    if (has("input_share") || has("copy_share")) {
      return io_bottleneck;
    }
    return has("synchronization_share") ? synchronization_overhead : compute_bottleneck;
  }
  if (kind == "numeric_instability" && has("share")) {
    return slow_layer;
  }
  return issue_type_of(kind);
}

/// The share of the time or of the memory that is at stake.
inline info::figure impact_of(const info::anomaly& seen) {
  const auto evidence = [&](const char* name) {
    const auto found = seen.evidence->find(name);
    return found != seen.evidence->end() && is_finite(found->second) ? found->second
                                                                     : info::figure{};
  };
  if (const info::figure share = evidence("share")) {
    return std::clamp(*share, 0.0, 1.0);
  }
  const info::figure growth = evidence("growth_bytes");
  if (const info::figure first = evidence("first_bytes"); first && growth) {
    return share_of(*growth, *first + *growth);
  }
  const info::figure usual = evidence("usual_seconds");
  if (const info::figure seconds = evidence("seconds"); seconds && usual) {
    return share_of(*seconds - *usual, *seconds);
  }
  return std::nullopt;
}

inline std::optional<info::performance_issue> performance_issue_of(const info::anomaly& seen) {
  const auto type = issue_type_of(seen);
  if (!type) {
    return std::nullopt;
  }
  return info::performance_issue{
      *type, {seen.location}, impact_of(seen), seen.suggested_fixes, seen.step};
}

/// The largest impact among the anomalies of memory, or among the others that cost something. Those
/// above Low count, and the waits; other advice on a working run does not make it less healthy.
inline info::figure worst_impact(const std::vector<info::anomaly>& anomalies, bool of_memory) {
  info::figure worst;
  for (const info::anomaly& each : anomalies) {
    const std::string_view kind = each.kind ? *each.kind : std::string_view();
    const bool counts = each.severity > severity::low || kind.ends_with("_wait");
    if (counts && issue_type_of(each) && kind.starts_with("memory_") == of_memory) {
      worst = std::max(worst, impact_of(each));
    }
  }
  return worst;
}

} // namespace tensorvigil::detail::collecting
