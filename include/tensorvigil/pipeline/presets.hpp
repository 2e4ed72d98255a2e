#pragma once

#include <tensorvigil/act/log_tensor.hpp>
#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/act/visualize_tensor.hpp>
#include <tensorvigil/collect/debug_info.hpp>
#include <tensorvigil/collect/flight_recorder.hpp>
#include <tensorvigil/collect/gradient_flow.hpp>
#include <tensorvigil/detect/accumulating_gradient.hpp>
#include <tensorvigil/detect/dead_units.hpp>
#include <tensorvigil/detect/duplicate_units.hpp>
#include <tensorvigil/detect/exploding_gradient.hpp>
#include <tensorvigil/detect/failed_check.hpp>
#include <tensorvigil/detect/loss_scaler.hpp>
#include <tensorvigil/detect/memory_leak.hpp>
#include <tensorvigil/detect/missing_gradient.hpp>
#include <tensorvigil/detect/numeric_instability.hpp>
#include <tensorvigil/detect/overfitting.hpp>
#include <tensorvigil/detect/parameter_updates.hpp>
#include <tensorvigil/detect/saturated_units.hpp>
#include <tensorvigil/detect/shape_conflict.hpp>
#include <tensorvigil/detect/slowdown.hpp>
#include <tensorvigil/detect/training_dynamics.hpp>
#include <tensorvigil/detect/vanishing_gradient.hpp>
#include <tensorvigil/pipeline/guard.hpp>

namespace tensorvigil {

/// The `enable_` flags of `debug_config`, for `preset::select`, with the same defaults.
struct debug_flags {
  bool enable_tensor_inspection = true;
  bool enable_gradient_debugging = true;
  bool enable_model_diagnostics = true;
  bool enable_visualization = false;
  bool enable_memory_profiling = true;
  bool enable_computation_graph_analysis = true;
};

namespace detail {

constexpr bool selects(debug_flags flags, feature_group group) noexcept {
  const auto allows = [group](bool flag, feature_group its) {
    return flag || !overlaps(group, its);
  };
  return allows(flags.enable_tensor_inspection, feature_group::tensor_inspection) &&
         allows(flags.enable_gradient_debugging, feature_group::gradient_debugging) &&
         allows(flags.enable_model_diagnostics, feature_group::model_diagnostics) &&
         allows(flags.enable_visualization, feature_group::visualization) &&
         allows(flags.enable_memory_profiling, feature_group::memory_profiling) &&
         allows(flags.enable_computation_graph_analysis, feature_group::computation_graph_analysis);
}

/// A policy is selected by the very group that switches it off at run time.
template <debug_flags Flags, class... Policies>
using selected = features<when<selects(Flags, group_of<Policies>), Policies>...>;

template <debug_flags Flags, class Actions, class... Detectors>
using selected_on = features<when<selects(Flags, group_of<Detectors>), on<Detectors, Actions>>...>;

template <debug_flags Flags, class Actions>
using health_detectors =
    selected_on<Flags, Actions, detect::non_finite, detect::shape_conflict,
                detect::numeric_instability, detect::exploding_gradient, detect::vanishing_gradient,
                detect::missing_gradient, detect::accumulating_gradient, detect::loss_scaler,
                detect::dead_units, detect::saturated_units, detect::duplicate_units,
                detect::parameter_updates, detect::training_dynamics, detect::overfitting,
                detect::slowdown, detect::memory_leak, detect::failed_check>;

} // namespace detail

// Presets log, and do not stop. They may gain features in later releases.
namespace preset {

/// The guard, whose findings also give the steps that led up to them.
using root_cause = features<guard, collect::flight_recorder>;

/// Every detector of `training`, with other actions than its log.
template <class... Actions>
using training_with = detail::health_detectors<debug_flags{}, features<Actions...>>;

/// The guard, and the detectors of training health.
using training = training_with<act::log_warning>;

/// The detectors and collectors that the flags select, with their tensors described.
template <debug_flags Flags>
using select = features<
    detail::health_detectors<
        Flags, detail::selected<Flags, act::log_warning, act::log_tensor, act::visualize_tensor>>,
    detail::selected<Flags, collect::flight_recorder, collect::debug_info, collect::gradient_flow>>;

/// Every detector, with `flight_recorder`, `debug_info` and `gradient_flow`.
using everything = select<debug_flags{}>;

} // namespace preset

} // namespace tensorvigil
