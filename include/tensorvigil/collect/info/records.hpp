#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/severity.hpp>
#include <tensorvigil/core/site.hpp>

// The report of collect::debug_info. Its field names are those of torsh's DebugInfo, and the
// fields that torsh lacks come last in each record. What was not measured is empty.
namespace tensorvigil::info {

using figure = std::optional<double>;

struct time {
  std::uint64_t secs_since_epoch = 0;
  std::uint64_t nanos_since_epoch = 0;
};

struct value_distribution {
  std::vector<std::uint64_t> histogram = {};
  std::vector<double> bin_edges = {};
  std::map<int, double> percentiles = {};
  figure kurtosis = {}; ///< excess
  figure skewness = {};
};

struct tensor_statistics {
  figure mean = {};
  figure std = {};
  figure min = {};
  figure max = {};
  std::uint64_t nan_count = 0;
  std::uint64_t inf_count = 0;
  std::optional<std::uint64_t> zero_count = {};
  figure sparsity = {};
  value_distribution distribution = {}; ///< its lists are empty if the step was not sampled
  figure gradient_norm = {};
};

struct tensor_metadata {
  std::string name = {};
  std::optional<std::string> producer_layer = {};
  std::optional<bool> requires_grad = {};
  std::uint64_t memory_usage = 0; ///< bytes, were the tensor dense
  time created_at = {};           ///< the site's first probe
};

struct tensor_snapshot {
  time timestamp = {};
  std::vector<std::uint64_t> shape = {};
  std::string dtype = {};
  std::optional<std::string> device = {};
  tensor_statistics statistics = {};
  std::optional<std::vector<double>> sample_values = {};
  std::optional<std::vector<double>> full_values = {};
  tensor_metadata metadata = {};
  std::optional<std::uint64_t> step = {};
  std::optional<tensorvigil::phase> phase = {};
  std::optional<tensorvigil::role> role = {};
};

struct gradient_statistics {
  figure norm = {};
  figure mean = {};
  figure std = {};
  figure max = {};
  figure min = {};
  std::optional<std::uint64_t> zero_count = {};
  figure sparsity = {};
};

enum class flow_direction : std::uint8_t { forward, backward, bidirectional };

struct gradient_flow {
  std::optional<flow_direction> direction = {};
  figure magnitude = {};
  std::vector<std::string> bottlenecks = {};
  figure efficiency = {};
};

struct gradient_info {
  std::string parameter_name = {};
  gradient_statistics gradient_stats = {};
  info::gradient_flow gradient_flow = {};
  figure update_magnitude = {};
  bool clipped = false;
  std::optional<std::uint64_t> step = {};
  std::optional<tensorvigil::phase> phase = {};
};

struct activation_statistics {
  figure mean_activation = {};
  figure activation_variance = {};
  std::optional<std::array<double, 2>> activation_range = {};
  figure active_percentage = {}; ///< from 0 to 1, in spite of its name
  figure entropy = {};           ///< bits
};

enum class distribution_type : std::uint8_t {
  normal,
  uniform,
  exponential,
  log_normal,
  beta,
  gamma,
  unknown
};

struct activation_distribution {
  info::distribution_type distribution_type = info::distribution_type::unknown;
  std::map<std::string, double> parameters = {};
  figure goodness_of_fit = {};
};

struct activation_pattern {
  std::string layer_name = {};
  activation_statistics activation_stats = {};
  std::optional<std::vector<std::uint64_t>> dead_neurons = {};
  std::optional<std::vector<std::uint64_t>> saturated_neurons = {};
  activation_distribution distribution = {};
  std::optional<std::uint64_t> step = {};
  std::optional<tensorvigil::phase> phase = {};
  std::optional<std::uint64_t> units = {};
  std::optional<std::uint64_t> window_steps = {}; ///< over which the units were judged
};

enum class anomaly_type : std::uint8_t {
  nan_values,
  infinite_values,
  gradient_explosion,
  gradient_vanishing,
  dead_neurons,
  activation_saturation,
  memory_leak,
  performance_degradation,
  shape_mismatch,
  numeric_instability
};

enum class model_state : std::uint8_t { training, evaluation, inference, paused, error };

struct environment_info {
  std::optional<std::string> device = {};
  std::optional<std::uint64_t> memory_usage = {};
  figure cpu_usage = {}; ///< busy cores
  figure temperature = {};
};

struct anomaly_context {
  std::vector<std::string> related_tensors = {};
  std::optional<std::vector<std::string>> stack_trace = {};
  info::model_state model_state = info::model_state::training;
  environment_info environment = {};
};

struct anomaly {
  info::anomaly_type anomaly_type = info::anomaly_type::numeric_instability;
  tensorvigil::severity severity = tensorvigil::severity::info;
  std::string location = {};
  std::string description = {};
  time timestamp = {};
  std::vector<std::string> suggested_fixes = {};
  anomaly_context context = {};
  std::optional<std::uint64_t> step = {};
  std::optional<std::string> kind = {}; ///< the finding's own
  std::optional<std::string> scope = {};
  std::optional<std::map<std::string, double>> evidence = {};
};

enum class performance_issue_type : std::uint8_t {
  slow_layer,
  memory_inefficiency,
  compute_bottleneck,
  io_bottleneck,
  synchronization_overhead
};

struct performance_issue {
  performance_issue_type issue_type = performance_issue_type::compute_bottleneck;
  std::vector<std::string> affected_components = {};
  figure impact = {};
  std::vector<std::string> optimizations = {};
  std::optional<std::uint64_t> step = {};
};

struct convergence_indicators {
  figure loss_convergence = {};
  figure gradient_convergence = {};
  figure parameter_convergence = {};
  figure validation_convergence = {};
};

struct stability_indicators {
  figure numerical_stability = {};
  figure training_stability = {};
  figure memory_stability = {};
  info::convergence_indicators convergence_indicators = {};
};

/// Each is from 0 to 1, and 1 is best.
struct model_health_metrics {
  figure overall_health = {};
  figure gradient_health = {};
  figure activation_health = {};
  figure memory_health = {};
  figure performance_health = {};
  info::stability_indicators stability_indicators = {};
};

/// What the settings kept out of a report.
struct omissions {
  std::uint64_t untracked_probes = 0; ///< beyond `limits::max_sites`
  std::uint64_t unsampled_steps = 0;
  std::uint64_t snapshots = 0;
  std::uint64_t gradient_steps = 0;
  std::uint64_t anomalies = 0;
  bool values = false; ///< `limits::statistics_only` was set, so figures are blurred
};

struct debug_info {
  std::map<std::string, std::vector<tensor_snapshot>> tensor_snapshots = {};
  std::map<std::string, std::vector<info::gradient_info>> gradient_info = {};
  std::map<std::string, activation_pattern> activation_patterns = {};
  std::vector<anomaly> anomalies = {};
  std::vector<performance_issue> performance_issues = {};
  model_health_metrics health_metrics = {};
  std::optional<omissions> left_out = {};
};

} // namespace tensorvigil::info
