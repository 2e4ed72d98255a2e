#pragma once

#include <concepts>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/feature_group.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/pipeline/states.hpp>

// Applies a debug_config. All of this is generic in its type, so that a file with no configuration
// need not include it.
namespace tensorvigil::detail {

/// A configuration, or a setting that makes one, as from a file.
template <class Setting>
concept config_source =
    std::same_as<Setting, debug_config> ||
    requires(const Setting& setting, const log_sink& sink) { setting.load(sink); };

TENSORVIGIL_INLINE constexpr not_given config_among() noexcept {
  return {};
}

template <class First, class... Rest>
TENSORVIGIL_INLINE constexpr decltype(auto) config_among(const First& first,
                                                         const Rest&... rest) noexcept {
  if constexpr (config_source<First>) {
    return (first);
  } else {
    return config_among(rest...);
  }
}

/// The groups that a configuration switches off. Asking for one that is not `built` is logged.
template <class Config>
feature_group groups_switched_off(const Config& config, feature_group built, const log_sink& sink) {
  built = overlaps(built, feature_group::hooks) ? built | feature_group::visualization : built;
  feature_group off = feature_group::none;
  const auto ask = [&](bool asked, feature_group group, const char* key, const char* remedy) {
    if (asked && !overlaps(built, group)) {
      sink.write(severity::medium, text({"The configuration asks for ", key,
                                         ", which is not compiled into this pipeline. ", remedy}));
    }
  };
  const auto flag = [&](const auto& value, feature_group group, const char* key,
                        const char* remedy) {
    ask(value.given() && value, group, key, remedy);
    off = value.given() && !value ? off | group : off;
  };
  const char* const by_flag = "Set the same flag in tv::preset::select, and rebuild.";
  flag(config.enable_tensor_inspection, feature_group::tensor_inspection,
       "enable_tensor_inspection", by_flag);
  flag(config.enable_gradient_debugging, feature_group::gradient_debugging,
       "enable_gradient_debugging", by_flag);
  flag(config.enable_model_diagnostics, feature_group::model_diagnostics,
       "enable_model_diagnostics", by_flag);
  flag(config.enable_visualization, feature_group::visualization, "enable_visualization", by_flag);
  flag(config.enable_memory_profiling, feature_group::memory_profiling, "enable_memory_profiling",
       by_flag);
  flag(config.enable_computation_graph_analysis, feature_group::computation_graph_analysis,
       "enable_computation_graph_analysis", "Add tv::graph_analysis, and rebuild.");
  const auto part = [&]<class Part>(const Part& given, feature_group group, const char* key,
                                    const char* policy) {
    ask(given != Part{}, group, key, text({"Add tv::", policy, ", and rebuild."}).c_str());
  };
  part(config.training_dynamics_config, feature_group::training_dynamics,
       "training_dynamics_config", "detect::training_dynamics");
  part(config.graph_analysis_config, feature_group::computation_graph_analysis,
       "graph_analysis_config", "graph_analysis");
  part(config.architecture_analysis_config, feature_group::architecture_analysis,
       "architecture_analysis_config", "architecture_analysis");
  part(config.behavior_analysis_config, feature_group::behavior_analysis,
       "behavior_analysis_config", "behavior_analysis");
  part(config.neural_network_debugging_config, feature_group::attention_analysis,
       "neural_network_debugging_config", "attention_analysis");
  part(config.advanced_ml_debugging_config, feature_group::advanced_ml_debugging,
       "advanced_ml_debugging_config", "training_advice");
  part(config.ai_code_analysis_config, feature_group::op_lint, "ai_code_analysis_config",
       "op_lint");
  part(config.memory_profiling_config, feature_group::memory_profile, "memory_profiling_config",
       "memory_profile");
  part(config.kernel_optimization_config, feature_group::kernel_profile,
       "kernel_optimization_config", "kernel_profile");
  part(config.advanced_gpu_profiling_config, feature_group::gpu_profile,
       "advanced_gpu_profiling_config", "gpu_profile");
  part(config.environmental_monitoring_config.without_defaults(), feature_group::energy_profile,
       "environmental_monitoring_config", "energy_profile");
  part(config.distributed_debugging_config, feature_group::rank_check,
       "distributed_debugging_config", "rank_check");
  ask(!config.hooks.empty(), feature_group::hooks, "hooks", "Add tv::hooks, and rebuild.");

  for (const std::string_view key : config.without_effect()) {
    sink.write(severity::low, text({"The configuration sets ", key, ", which no feature reads."}));
  }
  return off;
}

template <class Config>
void override_limits(limits& bounds, const Config& config) noexcept {
  bounds.max_sites =
      config.max_tracked_tensors.given() ? +config.max_tracked_tensors : bounds.max_sites;
  bounds.sampling_rate = config.sampling_rate.value_or(bounds.sampling_rate);
  bounds.statistics_only = bounds.statistics_only || config.statistics_only;
}

} // namespace tensorvigil::detail
