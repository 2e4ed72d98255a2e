#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/io/candle_graph/records.hpp>

// The results of a runtime audit, with the field names of candle-graph 0.3.
namespace tensorvigil::runtime {

enum class execution_phase : std::uint8_t { train, infer };
enum class conflict_kind : std::uint8_t { dtype, device, shape, layout, requires_grad };
enum class identity_field : std::uint8_t { analysis_id, build_id };

constexpr std::string_view name_of(conflict_kind kind) noexcept {
  constexpr const char* names[] = {"dtype", "device", "shape", "layout", "requires_grad"};
  return names[static_cast<int>(kind)];
}

constexpr std::string_view name_of(identity_field field) noexcept {
  return field == identity_field::analysis_id ? "analysis_id" : "build_id";
}

/// What a run is expected to give as its identity. What is empty is not compared.
struct identity {
  std::string_view analysis_id = {};
  std::string_view build_id = {};
};

struct timing {
  std::uint64_t samples = 0;
  std::uint64_t avg_ns = 0;
  std::optional<std::uint64_t> min_ns = {}; ///< empty only if read from candle-graph 0.2
  std::optional<std::uint64_t> max_ns = {};

  friend bool operator==(const timing&, const timing&) = default;
};

struct edge_timing {
  std::string from = {};
  std::string to = {};
  runtime::timing timing = {};

  friend bool operator==(const edge_timing&, const edge_timing&) = default;
};

struct summary {
  std::string trace_schema = {};
  std::optional<std::string> entrypoint = {};
  std::optional<std::string> profile = {};
  std::uint64_t tensor_observations = 0;
  std::uint64_t operation_observations = 0;
  std::uint64_t gradient_observations = 0;
  std::uint64_t missing_gradients = 0; ///< parameters, by their latest state; so too the next two
  std::uint64_t zero_gradients = 0;
  std::uint64_t non_finite_gradients = 0;
  std::uint64_t tensor_conflicts = 0; ///< pairs of a tensor and an attribute that changed
  std::uint64_t gradient_conflicts = 0;
  std::uint64_t identity_mismatches = 0;
  std::optional<std::uint64_t> first_non_finite_step = {}; ///< of those that were not expected
  std::uint64_t saturating_activations = 0;
  std::uint64_t value_observations = 0;
  std::optional<runtime::execution_phase> execution_phase = {};
  std::optional<std::uint64_t> avg_operation_duration_ns = {};
  std::vector<edge_timing> edge_timings = {}; ///< sorted by `from`, then `to`

  friend bool operator==(const summary&, const summary&) = default;
};

struct parameter_id {
  std::string root = {};
  std::string key = {};

  friend auto operator<=>(const parameter_id&, const parameter_id&) = default;
};

struct tensor_conflict {
  std::string static_id = {};
  conflict_kind kind = conflict_kind::dtype;
  std::vector<std::string> values = {}; ///< the first few that were seen, sorted

  friend bool operator==(const tensor_conflict&, const tensor_conflict&) = default;
};

struct gradient_conflict {
  parameter_id identity = {};
  std::vector<gradient_state> states = {};
  std::vector<std::string> event_ids = {}; ///< the first few

  friend bool operator==(const gradient_conflict&, const gradient_conflict&) = default;
};

struct identity_mismatch {
  identity_field field = identity_field::analysis_id;
  std::string expected = {};
  std::string observed = {};

  friend bool operator==(const identity_mismatch&, const identity_mismatch&) = default;
};

/// What the counts of a summary count. Each list is sorted.
struct audit {
  std::vector<parameter_id> missing_gradients = {};
  std::vector<parameter_id> zero_gradients = {};
  std::vector<parameter_id> non_finite_gradients = {};
  std::vector<tensor_conflict> tensor_conflicts = {};
  std::vector<gradient_conflict> gradient_conflicts = {};
  std::vector<identity_mismatch> identity_mismatches = {};
  std::vector<parameter_id> saturating_activations = {}; ///< the root is "value"
  std::uint64_t unaudited = 0; ///< records that were counted, but whose names came past the limit

  /// Saturation does not count against this.
  [[nodiscard]] bool clean() const noexcept {
    return missing_gradients.empty() && zero_gradients.empty() && non_finite_gradients.empty() &&
           tensor_conflicts.empty() && gradient_conflicts.empty() && identity_mismatches.empty();
  }

  friend bool operator==(const audit&, const audit&) = default;
};

} // namespace tensorvigil::runtime
