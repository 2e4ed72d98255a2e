#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/collect/runtime/summary.hpp>
#include <tensorvigil/report/json_result.hpp>
#include <tensorvigil/report/json_writer.hpp>

namespace tensorvigil::detail::reporting {

TENSORVIGIL_JSON_ENUM(runtime::execution_phase, "train", "infer");
TENSORVIGIL_JSON_ENUM(runtime::gradient_state, "present", "missing", "zero", "non_finite");
TENSORVIGIL_JSON_ENUM(runtime::conflict_kind, "dtype", "device", "shape", "layout",
                      "requires_grad");
TENSORVIGIL_JSON_ENUM(runtime::identity_field, "analysis_id", "build_id");

TENSORVIGIL_JSON_RECORD(runtime::timing, samples, avg_ns, min_ns, max_ns);
TENSORVIGIL_JSON_RECORD(runtime::edge_timing, from, to, timing);
TENSORVIGIL_JSON_RECORD(runtime::summary, trace_schema, entrypoint, profile, tensor_observations,
                        operation_observations, gradient_observations, missing_gradients,
                        zero_gradients, non_finite_gradients, tensor_conflicts, gradient_conflicts,
                        identity_mismatches, first_non_finite_step, saturating_activations,
                        value_observations, execution_phase, avg_operation_duration_ns,
                        edge_timings);
TENSORVIGIL_JSON_RECORD(runtime::parameter_id, root, key);
TENSORVIGIL_JSON_RECORD(runtime::tensor_conflict, static_id, kind, values);
TENSORVIGIL_JSON_RECORD(runtime::gradient_conflict, identity, states, event_ids);
TENSORVIGIL_JSON_RECORD(runtime::identity_mismatch, field, expected, observed);
TENSORVIGIL_JSON_RECORD(runtime::audit, missing_gradients, zero_gradients, non_finite_gradients,
                        tensor_conflicts, gradient_conflicts, identity_mismatches,
                        saturating_activations, unaudited);

template <>
inline constexpr std::string_view omitted_when_unset<runtime::summary> =
    "first_non_finite_step|execution_phase|avg_operation_duration_ns";

template <>
inline constexpr std::string_view defaulted_when_absent<runtime::summary> =
    "operation_observations|*_conflicts|identity_mismatches|saturating_activations|"
    "value_observations|edge_timings";

/// candle-graph 0.2 has an edge's figures beside its ends, and no extremes.
inline void upgrade_edges(nlohmann::json& root) {
  const auto edges = root.find("edge_timings");
  if (edges == root.end() || !edges->is_array()) {
    return;
  }
  for (nlohmann::json& edge : *edges) {
    if (edge.contains("avg_duration_ns") && !edge.contains("timing")) {
      nlohmann::json timing = nlohmann::json::object();
      timing["samples"] = std::move(edge["samples"]);
      timing["avg_ns"] = std::move(edge["avg_duration_ns"]);
      edge["timing"] = std::move(timing);
    }
  }
}

} // namespace tensorvigil::detail::reporting

namespace tensorvigil::report {

inline std::string to_json(const runtime::summary& record) {
  return detail::reporting::json_writer::write(record).dump(2) + '\n';
}

inline std::string to_json(const runtime::audit& record) {
  return detail::reporting::json_writer::write(record).dump(2) + '\n';
}

/// Reads what `to_json` writes, or a RuntimeSummary of candle-graph 0.2 or 0.3.
[[nodiscard]] inline result<runtime::summary> parse_runtime_summary(std::string_view json) {
  return detail::reporting::parse_record<runtime::summary>(json, [](nlohmann::json& root) {
    detail::reporting::upgrade_edges(root);
    return std::optional<failure>();
  });
}

[[nodiscard]] inline result<runtime::audit> parse_runtime_audit(std::string_view json) {
  return detail::reporting::parse_record<runtime::audit>(
      json, [](nlohmann::json& /*root*/) { return std::optional<failure>(); });
}

[[nodiscard]] inline result<runtime::summary> load_runtime_summary(const std::string& path) {
  return detail::reporting::load_record(path, parse_runtime_summary);
}

[[nodiscard]] inline result<runtime::audit> load_runtime_audit(const std::string& path) {
  return detail::reporting::load_record(path, parse_runtime_audit);
}

} // namespace tensorvigil::report
