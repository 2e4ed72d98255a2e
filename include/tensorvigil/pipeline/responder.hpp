#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <string>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/rate_limiter.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/notices.hpp>

namespace tensorvigil::detail {

template <class Plan, class = typename Plan::policies, class = typename Plan::bindings>
struct responder;

/// Runs a pipeline's actions. The caller holds no lock.
template <class Plan, class... Policies, class... Detectors, class... Actions>
struct responder<Plan, list<Policies...>, list<binding<Detectors, Actions>...>> {
  /// A detector that can stop the run must get to, so its findings never fold into another's.
  template <class Detector>
  static constexpr bool can_stop =
      ((std::same_as<Detector, Detectors> && essential<Actions>) || ...);

  /// Calls `bundled()` after an action that has set a bundle.
  TENSORVIGIL_COLD static void respond(hub<Plan>& owner, const raised_finding& raised,
                                       [[maybe_unused]] incident& now,
                                       [[maybe_unused]] const auto& bundled) {
    if (!((raised.detector == list<Policies...>::template index_of<Detectors>()) || ...)) {
      return;
    }
    const held lock(owner.acting);
    const std::uint64_t per_minute = owner.actions.bounds.max_actions_per_minute;
    const auto answer = owner.limiters[raised.detector].ask(per_minute);
    [[maybe_unused]] const bool allowed = answer == rate_limiter::answer::allowed;
    owner.actions_withheld.fetch_add(allowed ? 0 : 1, std::memory_order_relaxed);
    if (answer == rate_limiter::answer::first_refusal) {
      owner.actions.sink.write(severity::medium, rate_notice(raised.found.kind, per_minute));
    }
    (act<Detectors, Actions>(owner, raised, allowed, now, bundled), ...);
  }

  /// A bit for each policy that wants to see this probe's tensor. The caller holds `observing`.
  TENSORVIGIL_INLINE static std::uint64_t watchers([[maybe_unused]] hub<Plan>& owner,
                                                   [[maybe_unused]] const tensor_event& event) {
    std::uint64_t wanted = 0;
    [[maybe_unused]] std::uint64_t bit = 1;
    ((wanted |= wants<Policies>(owner, event) ? bit : 0, bit <<= watches<Policies> ? 1U : 0U), ...);
    return wanted;
  }

  static void show_watchers(hub<Plan>& owner, std::uint64_t wanted, const tensor_event& event,
                            const tensor_data& values, std::atomic<bool>& stop, outbox& found) {
    finding probe{.kind = "probe",
                  .severity = severity::info,
                  .site = std::string(event.site.name),
                  .role = event.site.role,
                  .message = "was probed.",
                  .scope = event.run.scope,
                  .phase = event.run.phase,
                  .step = event.run.step,
                  .last_step = event.run.step};
    if (const auto first = event.stats.non_finite.first()) {
      probe.index = unravel(*first, event.layout.shape);
    }
    const held lock(owner.acting);
    const run_details run{event.run.learning_rate, event.run.loss_scale};
    incident now(probe, run, owner.actions, stop, &values, event.hints.explainer);
    (show<Policies>(owner, wanted, event, probe, now, found), ...);
  }

private:
  template <class Detector, class Action>
  static void act(hub<Plan>& owner, const raised_finding& raised, bool allowed, incident& now,
                  const auto& bundled) {
    if (raised.detector == list<Policies...>::template index_of<Detector>() &&
        (allowed || essential<Action>) && owner.template is_on<Action>()) {
      owner.shared.template get<Action>().on_finding(raised.found, now);
      if (!now.bundle().empty() && now.bundle() != raised.found.bundle) {
        bundled();
      }
    }
  }

  template <class Policy>
  TENSORVIGIL_INLINE static bool wants([[maybe_unused]] hub<Plan>& owner,
                                       [[maybe_unused]] const tensor_event& event) {
    if constexpr (watches<Policy>) {
      return owner.template is_on<Policy>() &&
             (sees_intermediates<Policy> || !event.hints.intermediate) &&
             owner.shared.template get<Policy>().wants(event);
    } else {
      return false;
    }
  }

  template <class Policy>
  static void show([[maybe_unused]] hub<Plan>& owner, [[maybe_unused]] std::uint64_t& wanted,
                   [[maybe_unused]] const tensor_event& event,
                   [[maybe_unused]] const finding& probe, [[maybe_unused]] incident& now,
                   [[maybe_unused]] outbox& found) {
    if constexpr (watches<Policy>) {
      if ((wanted & 1U) != 0) {
        owner.shared.template get<Policy>().on_probe(event, probe, now);
        if constexpr (inspects<Policy>) {
          for (finding& each : owner.shared.template get<Policy>().take_findings()) {
            each.detector = name_of_policy<Policy>;
            found.emplace_back(each, list<Policies...>::template index_of<Policy>());
          }
        }
      }
      wanted >>= 1U;
    }
  }
};

} // namespace tensorvigil::detail
