#pragma once

#include <cstdint>

namespace tensorvigil {

/// What selects a policy in a configuration. A policy names its own in `static constexpr group`.
/// The first six are the `enable_` flags; the others are asked for by giving their settings.
enum class feature_group : std::uint32_t {
  none = 0,
  tensor_inspection = 1U << 0U,
  gradient_debugging = 1U << 1U,
  model_diagnostics = 1U << 2U,
  visualization = 1U << 3U,
  memory_profiling = 1U << 4U,
  computation_graph_analysis = 1U << 5U,
  training_dynamics = 1U << 6U,
  hooks = 1U << 7U,
  architecture_analysis = 1U << 8U,
  behavior_analysis = 1U << 9U,
  attention_analysis = 1U << 10U,
  advanced_ml_debugging = 1U << 11U,
  op_lint = 1U << 12U,
  memory_profile = 1U << 13U,
  kernel_profile = 1U << 14U,
  gpu_profile = 1U << 15U,
  energy_profile = 1U << 16U,
  rank_check = 1U << 17U
};

constexpr feature_group operator|(feature_group a, feature_group b) noexcept {
  return static_cast<feature_group>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

namespace detail {

constexpr bool overlaps(feature_group a, feature_group b) noexcept {
  return (static_cast<unsigned>(a) & static_cast<unsigned>(b)) != 0;
}

} // namespace detail

/// In <tensorvigil/config/debug_config.hpp>, which a pipeline does not need unless it is given one.
struct debug_config;

} // namespace tensorvigil
