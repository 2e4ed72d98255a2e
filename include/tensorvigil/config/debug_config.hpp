#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/config/advanced_gpu_profiling_config.hpp>
#include <tensorvigil/config/advanced_ml_debugging_config.hpp>
#include <tensorvigil/config/ai_analysis_config.hpp>
#include <tensorvigil/config/architecture_analysis_config.hpp>
#include <tensorvigil/config/behavior_analysis_config.hpp>
#include <tensorvigil/config/debug_hook.hpp>
#include <tensorvigil/config/defaulted.hpp>
#include <tensorvigil/config/differential_debugging_config.hpp>
#include <tensorvigil/config/distributed_debug_config.hpp>
#include <tensorvigil/config/environmental_config.hpp>
#include <tensorvigil/config/fields.hpp>
#include <tensorvigil/config/graph_analysis_config.hpp>
#include <tensorvigil/config/interpretability_config.hpp>
#include <tensorvigil/config/kernel_optimization_config.hpp>
#include <tensorvigil/config/memory_profiling_config.hpp>
#include <tensorvigil/config/overlay.hpp>
#include <tensorvigil/config/training_dynamics_config.hpp>
#include <tensorvigil/config/transformer_debug_config.hpp>
#include <tensorvigil/config/unread.hpp>
#include <tensorvigil/config/validate.hpp>
#include <tensorvigil/core/feature_group.hpp>

namespace tensorvigil {

/// Run-time settings. Pass one among a pipeline's settings; what it gives overrides the others.
/// It can switch off what was compiled in, and never switch on what was not.
struct debug_config {
  defaulted<bool, true> enable_tensor_inspection = {};
  defaulted<bool, true> enable_gradient_debugging = {};
  defaulted<bool, true> enable_model_diagnostics = {};
  defaulted<bool, false> enable_visualization = {};
  defaulted<bool, true> enable_memory_profiling = {};
  defaulted<bool, true> enable_computation_graph_analysis = {};
  defaulted<std::size_t, 1000> max_tracked_tensors = {}; ///< as `limits::max_sites`
  defaulted<std::size_t, 100> max_gradient_history = {}; ///< steps that collectors keep
  std::optional<std::string> output_dir = {}; ///< what the actions' relative paths start from
  std::optional<double> sampling_rate = {};   ///< as in `limits`

  tensorvigil::memory_profiling_config memory_profiling_config = {};
  tensorvigil::graph_analysis_config graph_analysis_config = {};
  tensorvigil::architecture_analysis_config architecture_analysis_config = {};
  tensorvigil::behavior_analysis_config behavior_analysis_config = {};
  tensorvigil::training_dynamics_config training_dynamics_config = {};
  tensorvigil::differential_debugging_config differential_debugging_config = {};
  tensorvigil::interpretability_config interpretability_config = {};
  std::optional<transformer_debug_config> neural_network_debugging_config = {};
  tensorvigil::advanced_ml_debugging_config advanced_ml_debugging_config = {};
  tensorvigil::advanced_gpu_profiling_config advanced_gpu_profiling_config = {};
  tensorvigil::kernel_optimization_config kernel_optimization_config = {};
  ai_analysis_config ai_code_analysis_config = {};
  std::optional<distributed_debug_config> distributed_debugging_config = {};
  environmental_config environmental_monitoring_config = {};

  defaulted<bool, false> statistics_only = {}; ///< as in `limits`; it cannot be switched off
  std::vector<debug_hook> hooks = {};

  /// Why a pipeline would refuse this configuration; empty if it would not.
  [[nodiscard]] std::string problem() const;

  /// The keys of the settings that differ from their defaults, though no feature reads them.
  [[nodiscard]] std::vector<std::string> without_effect() const;

  friend bool operator==(const debug_config&, const debug_config&) = default;
};

template <>
struct detail::fields<debug_config> {
  using self = debug_config;

  static void each(const auto& field) {
    field("enable_tensor_inspection", &self::enable_tensor_inspection);
    field("enable_gradient_debugging", &self::enable_gradient_debugging);
    field("enable_model_diagnostics", &self::enable_model_diagnostics);
    field("enable_visualization", &self::enable_visualization);
    field("enable_memory_profiling", &self::enable_memory_profiling);
    field("enable_computation_graph_analysis", &self::enable_computation_graph_analysis);
    field("max_tracked_tensors", &self::max_tracked_tensors);
    field("max_gradient_history", &self::max_gradient_history, allowed::at_least_one);
    field("output_dir", &self::output_dir, allowed::path);
    field("sampling_rate", &self::sampling_rate, allowed::share);
    field("memory_profiling_config", &self::memory_profiling_config);
    field("graph_analysis_config", &self::graph_analysis_config);
    field("architecture_analysis_config", &self::architecture_analysis_config);
    field("behavior_analysis_config", &self::behavior_analysis_config);
    field("training_dynamics_config", &self::training_dynamics_config);
    field("differential_debugging_config", &self::differential_debugging_config);
    field("interpretability_config", &self::interpretability_config);
    field("neural_network_debugging_config", &self::neural_network_debugging_config);
    field("advanced_ml_debugging_config", &self::advanced_ml_debugging_config);
    field("advanced_gpu_profiling_config", &self::advanced_gpu_profiling_config);
    field("kernel_optimization_config", &self::kernel_optimization_config);
    field("ai_code_analysis_config", &self::ai_code_analysis_config);
    field("distributed_debugging_config", &self::distributed_debugging_config);
    field("environmental_monitoring_config", &self::environmental_monitoring_config);
    field("statistics_only", &self::statistics_only);
    field("hooks", &self::hooks);
  }
};

inline std::string debug_config::problem() const {
  const std::optional<detail::config_fault> fault = detail::validator::first_fault(*this);
  return fault ? detail::text({fault->key, " ", fault->reason}) : std::string();
}

inline std::vector<std::string> debug_config::without_effect() const {
  std::vector<std::string> keys;
  detail::fields<debug_config>::each([&](std::string_view part, auto member, detail::allowed = {}) {
    for (const std::string_view key : detail::unread_keys(this->*member)) {
      keys.push_back(detail::text({part, ".", key}));
    }
  });
  return keys;
}

} // namespace tensorvigil
