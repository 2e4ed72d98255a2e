#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/feature_group.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/handlers.hpp>
#include <tensorvigil/core/incident.hpp>
#include <tensorvigil/core/need.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil {

class gauges; // in core/gauges.hpp

namespace detail {

template <class Policy>
struct state_type : std::type_identity<Policy> {};

template <class Policy>
  requires requires { typename Policy::state; }
struct state_type<Policy> : std::type_identity<typename Policy::state> {};

/// What a pipeline holds for a policy, and calls handlers on: the policy's nested class `state`,
/// made from its settings, or else a copy of the policy itself.
template <class Policy>
using state_of = typename detail::state_type<Policy>::type;

template <class Policy>
concept fixed_needs = requires { typename std::integral_constant<need, Policy::needs>; };

template <class Policy>
concept needs_by_role =
    requires { typename std::integral_constant<need, Policy::needs(role::gradient)>; };

template <class Policy>
constexpr need needs_of(role which) noexcept {
  if constexpr (needs_by_role<Policy>) {
    return Policy::needs(which);
  } else if constexpr (fixed_needs<Policy>) {
    return Policy::needs;
  } else {
    return need::nothing;
  }
}

template <class Policy>
concept per_scope = requires { requires Policy::per_scope; };

/// An action that the rate limit does not hold back, because it ends the run.
template <class Policy>
concept essential = requires { requires Policy::essential; };

template <class Policy>
inline constexpr feature_group group_of = feature_group::none;

template <class Policy>
  requires requires { Policy::group; }
inline constexpr feature_group group_of<Policy> = Policy::group;

template <class Policy>
inline constexpr std::string_view name_of_policy = {};

template <class Policy>
  requires requires { typename std::bool_constant<std::string_view(Policy::name).empty()>; }
inline constexpr std::string_view name_of_policy<Policy> = Policy::name;

template <class Policy>
concept sees_times =
    !lacks<state_of<Policy>, on_op_handler> || !lacks<state_of<Policy>, on_edge_handler>;

template <class Policy>
concept sees_waits = !lacks<state_of<Policy>, on_activity_handler> ||
                     !lacks<state_of<Policy>, on_collective_handler>;

template <class Policy>
concept sees_op_details = requires { requires Policy::op_details; };

/// A policy whose result is recorded when the pipeline ends.
template <class Policy>
concept concludes = requires(const state_of<Policy>& state) {
  { state.result().to_analysis() } -> std::same_as<analysis>;
};

/// A detector that was told where non-finite values are meant, which the others must know too.
template <class Policy>
concept declares_expected = requires(const state_of<Policy>& state, std::string_view site) {
  { state.expected_at(site) } -> std::same_as<expect>;
};

/// A collector that may have something to log. Handlers cannot, as they run under the lock.
template <class Policy>
concept gives_notice = requires(state_of<Policy>& state) {
  { state.take_notice() } -> std::same_as<notice>;
};

/// A collector that adds to each new finding, before any other or any action sees it.
template <class Policy>
concept annotates = requires(state_of<Policy>& state, finding& found, const run_state& run) {
  state.annotate(found, run);
};

/// A collector that is told when an action has given a finding its bundle.
template <class Policy>
concept amends = requires(state_of<Policy>& state, const finding& found) { state.amend(found); };

template <class Policy>
concept sees_intermediates =
    requires { typename std::integral_constant<need, Policy::intermediate_needs>; };

template <class Policy>
constexpr need intermediate_needs_of() noexcept {
  if constexpr (sees_intermediates<Policy>) {
    return Policy::intermediate_needs;
  } else {
    return need::nothing;
  }
}

/// A policy that is told what each call cost, and has a say in which steps are sampled.
template <class Policy>
concept governs = requires(state_of<Policy>& state, const run_state& run) {
  state.charge(std::uint64_t{});
  { state.affords(run) } -> std::same_as<bool>;
};

template <class State>
concept watch_handlers =
    handles<State, on_probe_handler, const tensor_event, const finding, incident> &&
    requires(State& state, const tensor_event& event) {
      { state.wants(event) } -> std::same_as<bool>;
    };

template <class State>
concept inspect_handlers = watch_handlers<State> && requires(State& state) {
  { state.take_findings() } -> std::same_as<std::vector<finding>>;
};

/// An action that may ask for any probe's tensor, and not only for a finding's. So may a detector
/// that needs values as well as events.
template <class Policy>
concept watches =
    (declared_as<Policy, policy_kind::action> && watch_handlers<state_of<Policy>>) ||
    (declared_as<Policy, policy_kind::detector> && inspect_handlers<state_of<Policy>>);

/// One that raises findings from what it reads, and so may stand where a detector does.
template <class Policy>
concept inspects = watches<Policy> && inspect_handlers<state_of<Policy>>;

/// A policy may refuse its settings in favour of its defaults, by giving a reason that is not
/// empty.
template <class Policy>
concept checks_settings = std::default_initializable<Policy> && requires(const Policy& settings) {
  { settings.problem() } -> std::convertible_to<std::string_view>;
};

template <class Policy>
concept makes_state = std::same_as<state_of<Policy>, Policy> ||
                      std::constructible_from<state_of<Policy>, const Policy&>;

template <class Policy>
concept copies_per_scope =
    !per_scope<Policy> || (std::copy_constructible<state_of<Policy>> && !watches<Policy>);

template <class Policy>
concept states_needs =
    lacks<state_of<Policy>, on_tensor_handler> || fixed_needs<Policy> || needs_by_role<Policy>;

template <class State>
concept ignores_events = lacks<State, on_tensor_handler> && lacks<State, on_scalar_handler> &&
                         lacks<State, on_step_handler> && lacks<State, on_resume_handler> &&
                         lacks<State, on_op_handler> && lacks<State, on_edge_handler> &&
                         lacks<State, on_activity_handler> && lacks<State, on_collective_handler> &&
                         lacks<State, on_allocation_handler> && lacks<State, on_capacity_handler> &&
                         lacks<State, read_gauges_handler> && lacks<State, on_analysis_handler>;

/// What is only for collectors.
template <class State>
concept ignores_records = lacks<State, on_skip_handler> && lacks<State, on_fact_handler>;

template <class State>
concept record_handlers = handles_or_lacks<State, on_skip_handler, const skip_event> &&
                          handles_or_lacks<State, on_fact_handler, const fact_event> &&
                          handles_or_lacks<State, on_finding_handler, const finding>;

template <class State, class... Rest>
concept event_handlers =
    handles_or_lacks<State, on_tensor_handler, const tensor_event, Rest...> &&
    handles_or_lacks<State, on_scalar_handler, const scalar_event, Rest...> &&
    handles_or_lacks<State, on_step_handler, const step_event, Rest...> &&
    handles_or_lacks<State, on_resume_handler, const resume_event, Rest...> &&
    handles_or_lacks<State, on_op_handler, const op_event, Rest...> &&
    handles_or_lacks<State, on_edge_handler, const edge_event, Rest...> &&
    handles_or_lacks<State, on_activity_handler, const activity_event, Rest...> &&
    handles_or_lacks<State, on_collective_handler, const collective_event, Rest...> &&
    handles_or_lacks<State, on_capacity_handler, const capacity_event, Rest...> &&
    handles_or_lacks<State, on_analysis_handler, const analysis_event, Rest...> &&
    // These get no reporter, even in a detector.
    handles_or_lacks<State, on_begin_handler, const begin_event> &&
    handles_or_lacks<State, on_end_handler, const end_event> &&
    handles_or_lacks<State, on_allocation_handler, const allocation_event> &&
    handles_or_lacks<State, read_gauges_handler, const run_state, gauges>;

template <class State>
concept detector_handlers =
    event_handlers<State, reporter> && !ignores_events<State> && ignores_records<State> &&
    lacks<State, on_finding_handler> && (lacks<State, on_probe_handler> || inspect_handlers<State>);

template <class State>
concept collector_handlers =
    event_handlers<State> && record_handlers<State> && lacks<State, on_probe_handler> &&
    !(ignores_events<State> && ignores_records<State> && lacks<State, on_begin_handler> &&
      lacks<State, on_end_handler> && lacks<State, on_finding_handler>);

template <class State>
concept action_handlers = handles_or_lacks<State, on_finding_handler, const finding, incident> &&
                          (watch_handlers<State> ||
                           (lacks<State, on_probe_handler> && !lacks<State, on_finding_handler>)) &&
                          ignores_events<State> && ignores_records<State> &&
                          lacks<State, on_begin_handler> && lacks<State, on_end_handler>;

template <class Policy>
concept observer = makes_state<Policy> && states_needs<Policy> && copies_per_scope<Policy>;

} // namespace detail

/// Turns events into findings: `void on_tensor(const tensor_event&, reporter&)`, and likewise
/// `on_scalar`, `on_step`, `on_resume`, `on_op`, `on_edge`, `on_activity`, `on_collective`,
/// `on_capacity` and `on_analysis`. It has at least one.
template <class Policy>
concept detector_policy =
    detail::declared_as<Policy, policy_kind::detector> &&
    detail::detector_handlers<detail::state_of<Policy>> && detail::observer<Policy>;

/// Keeps what it sees: `void on_tensor(const tensor_event&)`, and likewise for a detector's other
/// events, and `on_skip`, `on_fact`, `on_begin`, `on_end` and `on_finding`. It has at least one.
template <class Policy>
concept collector_policy =
    detail::declared_as<Policy, policy_kind::collector> &&
    detail::collector_handlers<detail::state_of<Policy>> && detail::observer<Policy>;

/// Responds to a detector: `void on_finding(const finding&, incident&)`.
template <class Policy>
concept action_policy = detail::declared_as<Policy, policy_kind::action> &&
                        detail::action_handlers<detail::state_of<Policy>> &&
                        detail::makes_state<Policy> && !detail::per_scope<Policy>;

/// Names the `mutex` that guards a pipeline.
template <class Policy>
concept threading_policy =
    detail::declared_as<Policy, policy_kind::threading> && requires(typename Policy::mutex mutex) {
      mutex.lock();
      mutex.unlock();
    };

} // namespace tensorvigil
