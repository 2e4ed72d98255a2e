#pragma once

#include <cstdint>
#include <type_traits>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/pipeline/features.hpp>

// Says what is wrong with a pipeline's entries. Only the first fault is reported, apart from the
// composition so that its backtrace is short. Composition leaves faulty entries out, so nothing
// else fails because of them.
namespace tensorvigil::detail {

enum class place : std::uint8_t { feature, detector, action };

enum class misuse : std::uint8_t {
  none,
  not_a_policy,
  stray_action,
  stray_backend,
  not_a_detector,
  not_an_action,
  detector_handler,
  collector_handler,
  action_handler,
  no_needs,
  no_state,
  scope_state,
  no_mutex
};

template <class Policy>
constexpr misuse fault_in_observer() noexcept {
  using state = state_of<Policy>;
  if (declared_as<Policy, policy_kind::detector> && !detector_handlers<state>) {
    return misuse::detector_handler;
  }
  if (declared_as<Policy, policy_kind::collector> && !collector_handlers<state>) {
    return misuse::collector_handler;
  }
  if (!states_needs<Policy>) {
    return misuse::no_needs;
  }
  if (!makes_state<Policy>) {
    return misuse::no_state;
  }
  return copies_per_scope<Policy> ? misuse::none : misuse::scope_state;
}

template <class Policy>
constexpr misuse fault_in_action() noexcept {
  if (!action_handlers<state_of<Policy>>) {
    return misuse::action_handler;
  }
  if (!makes_state<Policy>) {
    return misuse::no_state;
  }
  return per_scope<Policy> ? misuse::scope_state : misuse::none;
}

template <class Policy, place Place>
constexpr misuse fault_in() noexcept {
  constexpr bool detector = declared_as<Policy, policy_kind::detector>;
  constexpr bool collector = declared_as<Policy, policy_kind::collector>;
  constexpr bool action = declared_as<Policy, policy_kind::action>;
  constexpr bool threading = declared_as<Policy, policy_kind::threading>;

  if constexpr (is_grouping<Policy>) {
    return Place == place::action ? misuse::not_an_action : misuse::not_a_detector;
  } else if constexpr (!detector && !collector && !action && !threading &&
                       !backend_policy<Policy>) {
    return misuse::not_a_policy;
  } else if constexpr (Place == place::action) {
    const bool responds = !watches<Policy> || !lacks<state_of<Policy>, on_finding_handler>;
    return action && responds ? fault_in_action<Policy>() : misuse::not_an_action;
  } else if constexpr (action &&
                       ((watches<Policy> && Place == place::feature) || inspects<Policy>)) {
    return fault_in_action<Policy>();
  } else if constexpr (action) {
    return misuse::stray_action;
  } else if constexpr (Place == place::detector && !detector) {
    return misuse::not_a_detector;
  } else if constexpr (threading) {
    return threading_policy<Policy> ? misuse::none : misuse::no_mutex;
  } else if constexpr (backend_policy<Policy>) {
    return misuse::stray_backend;
  } else {
    return fault_in_observer<Policy>();
  }
}

template <class Policy, misuse Fault>
struct diagnosis {};

using no_fault = diagnosis<void, misuse::none>;

template <class... Diagnoses>
struct first_fault : std::type_identity<no_fault> {};

template <class Policy, misuse Fault, class... Rest>
struct first_fault<diagnosis<Policy, Fault>, Rest...>
    : std::conditional_t<Fault == misuse::none, first_fault<Rest...>,
                         std::type_identity<diagnosis<Policy, Fault>>> {};

template <class Entry, place Place>
struct diagnose : std::type_identity<diagnosis<Entry, fault_in<Entry, Place>()>> {};

template <class Entry, place Place = place::feature>
using diagnosis_of = typename diagnose<Entry, Place>::type;

template <class... Entries, place Place>
  requires(Place != place::detector)
struct diagnose<features<Entries...>, Place> : first_fault<diagnosis_of<Entries, Place>...> {};

template <bool Condition, class... Entries, place Place>
  requires(Place != place::detector)
struct diagnose<when<Condition, Entries...>, Place> : diagnose<features<Entries...>, Place> {};

template <class Detector, class... Actions>
struct diagnose<on<Detector, Actions...>, place::feature>
    : first_fault<diagnosis_of<Detector, place::detector>,
                  diagnosis_of<Actions, place::action>...> {};

template <class Diagnosis>
struct check;

template <class Policy, misuse Fault>
struct check<diagnosis<Policy, Fault>> {
  static_assert(Fault != misuse::not_a_policy,
                "tensorvigil: this type is not a policy. Give it a member such as "
                "'static constexpr auto kind = tv::policy_kind::detector;'.");
  static_assert(Fault != misuse::stray_action,
                "tensorvigil: an action stands where a detector belongs. Write "
                "tv::on<detector, action>.");
  static_assert(Fault != misuse::stray_backend,
                "tensorvigil: a pipeline has one backend, as its first argument. Pass other "
                "tensors as tv::view.");
  static_assert(Fault != misuse::not_a_detector,
                "tensorvigil: tv::on begins with one detector. Put collectors, presets and "
                "tv::when outside tv::on.");
  static_assert(Fault != misuse::not_an_action,
                "tensorvigil: only actions follow the detector in tv::on. Give each detector its "
                "own tv::on, and list collectors outside it.");
  static_assert(Fault != misuse::detector_handler,
                "tensorvigil: a detector's handler is missing or has the wrong signature. Write "
                "'void on_tensor(const tv::tensor_event&, tv::reporter&)', and likewise for "
                "the other events; but on_allocation, on_begin and on_end take no reporter, and "
                "on_skip, on_fact and on_finding are for collectors.");
  static_assert(Fault != misuse::collector_handler,
                "tensorvigil: a collector's handler is missing or has the wrong signature. Write "
                "'void on_tensor(const tv::tensor_event&)', and likewise for the other "
                "events and on_finding.");
  static_assert(Fault != misuse::action_handler,
                "tensorvigil: an action's handler is missing or has the wrong signature. Write "
                "'void on_finding(const tv::finding&, tv::incident&)', and no other handler.");
  static_assert(Fault != misuse::no_needs,
                "tensorvigil: a policy with on_tensor names the statistics that it reads. Add "
                "'static constexpr tv::need needs = ...;' or "
                "'static constexpr tv::need needs(tv::role)'.");
  static_assert(Fault != misuse::no_state,
                "tensorvigil: a policy's state is made from its settings. Add the constructor "
                "'explicit state(const policy&)'.");
  static_assert(Fault != misuse::scope_state,
                "tensorvigil: per_scope is for a detector or collector whose state can be copied. "
                "Make it so, or remove per_scope.");
  static_assert(Fault != misuse::no_mutex,
                "tensorvigil: a threading policy names its lock. Add 'using mutex = ...;' for a "
                "type with lock() and unlock().");
};

} // namespace tensorvigil::detail
