#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/collect/flow/summary.hpp>
#include <tensorvigil/collect/info/records.hpp>

// How records and enums are spelt in JSON. The reader and the writer share it, so they agree.
namespace tensorvigil::detail::reporting {

/// A record's has `each(record, field)`, which calls `field(key, member)` in order. An enum's has
/// `names`, by value.
template <class T>
struct json_layout;

template <class T>
concept json_enum = requires { json_layout<T>::names; };

template <class T>
concept json_record = requires { requires json_layout<T>::is_record; };

/// Patterns of a record's keys. Otherwise an unset member is null, and only such a one may be
/// absent.
template <class T>
inline constexpr std::string_view omitted_when_unset = {};
template <class T>
inline constexpr std::string_view defaulted_when_absent = {};

#define TENSORVIGIL_JSON_ENUM(type, ...)                                                           \
  template <>                                                                                      \
  struct json_layout<type> {                                                                       \
    static constexpr auto names = std::to_array<std::string_view>({__VA_ARGS__});                  \
  }

// The structured binding takes every member, so one that is missing here does not compile.
#define TENSORVIGIL_JSON_RECORD(type, ...)                                                         \
  template <>                                                                                      \
  struct json_layout<type> {                                                                       \
    static constexpr bool is_record = true;                                                        \
    static void each(auto& record, const auto& visit) {                                            \
      auto& [__VA_ARGS__] = record;                                                                \
      name_each(#__VA_ARGS__, visit, __VA_ARGS__);                                                 \
    }                                                                                              \
  }

/// Takes the first of some comma-separated names.
constexpr std::string_view take_name(std::string_view& names) noexcept {
  names.remove_prefix(names.find_first_not_of(", "));
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(name.size());
  return name;
}

void name_each(std::string_view names, const auto& field, auto&... members) {
  (field(take_name(names), members), ...);
}

TENSORVIGIL_JSON_ENUM(phase, "Training", "Evaluation", "Inference");
TENSORVIGIL_JSON_ENUM(role, "Activation", "Gradient", "Parameter", "Scalar");
TENSORVIGIL_JSON_ENUM(severity, "Info", "Low", "Medium", "High", "Critical");
TENSORVIGIL_JSON_ENUM(info::flow_direction, "Forward", "Backward", "Bidirectional");
TENSORVIGIL_JSON_ENUM(info::distribution_type, "Normal", "Uniform", "Exponential", "LogNormal",
                      "Beta", "Gamma", "Unknown");
TENSORVIGIL_JSON_ENUM(info::anomaly_type, "NaNValues", "InfiniteValues", "GradientExplosion",
                      "GradientVanishing", "DeadNeurons", "ActivationSaturation", "MemoryLeak",
                      "PerformanceDegradation", "ShapeMismatch", "NumericInstability");
TENSORVIGIL_JSON_ENUM(info::model_state, "Training", "Evaluation", "Inference", "Paused", "Error");
TENSORVIGIL_JSON_ENUM(info::performance_issue_type, "SlowLayer", "MemoryInefficiency",
                      "ComputeBottleneck", "IOBottleneck", "SynchronizationOverhead");

TENSORVIGIL_JSON_RECORD(layer_gradient_info, name, mean_abs_grad, max_abs_grad, grad_norm,
                        flow_intensity, finite_count, non_finite_count, is_vanishing, is_exploding);
TENSORVIGIL_JSON_RECORD(gradient_frame, step, skipped, layers, phase);
TENSORVIGIL_JSON_ENUM(gradient_health, "Healthy", "MinorIssues", "ProblemsDetected", "Critical");
TENSORVIGIL_JSON_RECORD(gradient_flow_summary, total_steps, layers_with_vanishing_grads,
                        layers_with_exploding_grads, overall_health, recommendations, flagged_steps,
                        scaler_overflows, untracked_probes);

TENSORVIGIL_JSON_RECORD(info::time, secs_since_epoch, nanos_since_epoch);
TENSORVIGIL_JSON_RECORD(info::value_distribution, histogram, bin_edges, percentiles, kurtosis,
                        skewness);
TENSORVIGIL_JSON_RECORD(info::tensor_statistics, mean, std, min, max, nan_count, inf_count,
                        zero_count, sparsity, distribution, gradient_norm);
TENSORVIGIL_JSON_RECORD(info::tensor_metadata, name, producer_layer, requires_grad, memory_usage,
                        created_at);
TENSORVIGIL_JSON_RECORD(info::tensor_snapshot, timestamp, shape, dtype, device, statistics,
                        sample_values, full_values, metadata, step, phase, role);
TENSORVIGIL_JSON_RECORD(info::gradient_statistics, norm, mean, std, max, min, zero_count, sparsity);
TENSORVIGIL_JSON_RECORD(info::gradient_flow, direction, magnitude, bottlenecks, efficiency);
TENSORVIGIL_JSON_RECORD(info::gradient_info, parameter_name, gradient_stats, gradient_flow,
                        update_magnitude, clipped, step, phase);
TENSORVIGIL_JSON_RECORD(info::activation_statistics, mean_activation, activation_variance,
                        activation_range, active_percentage, entropy);
TENSORVIGIL_JSON_RECORD(info::activation_distribution, distribution_type, parameters,
                        goodness_of_fit);
TENSORVIGIL_JSON_RECORD(info::activation_pattern, layer_name, activation_stats, dead_neurons,
                        saturated_neurons, distribution, step, phase, units, window_steps);
TENSORVIGIL_JSON_RECORD(info::environment_info, device, memory_usage, cpu_usage, temperature);
TENSORVIGIL_JSON_RECORD(info::anomaly_context, related_tensors, stack_trace, model_state,
                        environment);
TENSORVIGIL_JSON_RECORD(info::anomaly, anomaly_type, severity, location, description, timestamp,
                        suggested_fixes, context, step, kind, scope, evidence);
TENSORVIGIL_JSON_RECORD(info::performance_issue, issue_type, affected_components, impact,
                        optimizations, step);
TENSORVIGIL_JSON_RECORD(info::convergence_indicators, loss_convergence, gradient_convergence,
                        parameter_convergence, validation_convergence);
TENSORVIGIL_JSON_RECORD(info::stability_indicators, numerical_stability, training_stability,
                        memory_stability, convergence_indicators);
TENSORVIGIL_JSON_RECORD(info::model_health_metrics, overall_health, gradient_health,
                        activation_health, memory_health, performance_health, stability_indicators);
TENSORVIGIL_JSON_RECORD(info::omissions, untracked_probes, unsampled_steps, snapshots,
                        gradient_steps, anomalies, values);
TENSORVIGIL_JSON_RECORD(info::debug_info, tensor_snapshots, gradient_info, activation_patterns,
                        anomalies, performance_issues, health_metrics, left_out);

} // namespace tensorvigil::detail::reporting
