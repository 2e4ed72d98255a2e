#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/movable_flag.hpp>
#include <tensorvigil/pipeline/notices.hpp>
#include <tensorvigil/pipeline/responder.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil::detail {

template <class Plan, class = typename Plan::policies>
class dispatcher;

/// The half of a stream that faces the policies: it shows them events, and hands what they raise to
/// the collectors and the actions.
template <class Plan, class... Policies>
class dispatcher<Plan, list<Policies...>> {
  using policies = list<Policies...>;
  using held_lock = held<observing_mutex<Plan, Policies...>>;

  static constexpr bool computes =
      !(includes(need::non_finite,
                 intermediate_needs_of<Policies>() | needs_of<Policies>(role::activation) |
                     needs_of<Policies>(role::gradient) | needs_of<Policies>(role::parameter)) &&
        ...);

  template <class Policy>
  static constexpr detector_identity identity = {policies::template index_of<Policy>(),
                                                 responder<Plan>::template can_stop<Policy>,
                                                 name_of_policy<Policy>};

public:
  template <class Policy>
  state_of<Policy>& get() noexcept {
    if constexpr (per_scope<Policy>) {
      return own_.template get<Policy>();
    } else {
      return hub_->shared.template get<Policy>();
    }
  }

  /// Called once, by the owner, unless the stream was moved from.
  void end() {
    if constexpr (heard<on_end_handler> || (concludes<Policies> || ...)) {
      held_lock lock(hub_->observing);
      (record_result<Policies>(), ...);
      const auto findings = run_.scope ? std::vector<finding>() : hub_->books.findings.kept();
      publish<on_end_handler>(end_event{run_, findings});
      pass_on_notices(std::move(lock));
    }
  }

protected:
  template <class Handler>
  static constexpr bool heard = (!lacks<state_of<Policies>, Handler> || ...);

  static constexpr need needs(role which) noexcept {
    return (need::nothing | ... | needs_of<Policies>(which));
  }

  static constexpr need intermediate_needs =
      (need::nothing | ... | intermediate_needs_of<Policies>());

  dispatcher(hub<Plan>& owner, run_state run)
      : hub_(&owner), run_(std::move(run)), own_(owner.pristine) {
    run_.statistics_only = owner.actions.bounds.statistics_only;
  }

  void begin() {
    if constexpr (heard<on_begin_handler>) {
      if (!run_.scope) {
        announce_run();
      }
    }
  }

  [[nodiscard]] bool stopped() const noexcept {
    return stop_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] verdict quiet() const noexcept {
    return {.stop = stopped()};
  }

  /// What the detectors' settings expect at a site.
  [[nodiscard]] expect declared_at(std::string_view name) noexcept {
    return (expect::nothing | ... | declared_by<Policies>(name));
  }

  template <class Handler, class Event>
  TENSORVIGIL_INLINE void publish([[maybe_unused]] const Event& event) {
    if constexpr (heard<Handler>) {
      // Detectors divide and take logs, which must not set off a host's floating-point traps.
      [[maybe_unused]] const std::conditional_t<computes, ieee_environment, std::false_type>
          environment{};
      ((hub_->template is_on<Policies>() ? show<Policies, Handler>(event) : void()), ...);
    }
  }

  template <class Policy, class Handler, class Event>
  TENSORVIGIL_INLINE void show([[maybe_unused]] const Event& event) {
    using state = state_of<Policy>;
    if constexpr (std::same_as<Event, tensor_event> && !sees_intermediates<Policy>) {
      if (event.hints.intermediate) {
        return;
      }
    }
    if constexpr (handles<state, Handler, const Event> &&
                  (declared_as<Policy, policy_kind::collector> ||
                   std::same_as<Event, allocation_event> || std::same_as<Event, begin_event> ||
                   std::same_as<Event, end_event>)) {
      Handler::call(get<Policy>(), event);
    } else if constexpr (declared_as<Policy, policy_kind::detector> &&
                         handles<state, Handler, const Event, reporter>) {
      reporter report(hub_->books, run_, raised_, identity<Policy>);
      Handler::call(get<Policy>(), event, report);
    }
  }

  /// Shows the policies' readings to all of them. A replay has the recorded ones instead.
  void publish_gauges([[maybe_unused]] site_id& previous) {
    if constexpr (heard<read_gauges_handler>) {
      if (!run_.recorded_at) {
        const ieee_environment environment;
        (read_gauges<Policies>(), ...);
        for (const auto& each : hub_->readings.take()) {
          const site where = hub_->books.sites.visit(each.name, role::scalar, previous);
          publish<on_scalar_handler>(
              scalar_event{where, run_, each.kind, each.value, expect::nothing});
        }
      }
    }
  }

  /// Lets the lock go, and logs what the collectors have to say.
  TENSORVIGIL_INLINE void pass_on_notices([[maybe_unused]] held_lock lock) {
    if constexpr ((gives_notice<Policies> || ...)) {
      notice notices[(std::size_t{gives_notice<Policies>} + ...)];
      notice* next = notices;
      (take_notice<Policies>(next), ...);
      lock.release();
      for (const notice& each : notices) {
        if (!each.message.empty()) {
          hub_->notify(each.level, each.message);
        }
      }
    }
  }

  /// The rare end of a call: collectors see its findings, the lock is let go, and actions run.
  TENSORVIGIL_COLD verdict conclude(held_lock lock, const site* where, const tensor_data* values,
                                    const explainer* op = nullptr) {
    outbox raised;
    raised.swap(raised_);
    for (raised_finding& each : raised) {
      (annotate<Policies>(each.found), ...);
      publish<on_finding_handler>(each.found);
    }
    const run_details details = raised.empty()
                                    ? run_details{}
                                    : run_details{run_.learning_rate, run_.loss_scale, hub_->facts};
    const site_table& sites = hub_->books.sites;
    const std::size_t tracked = sites.tracked().size();
    const bool first_untracked = where != nullptr && !where->tracked() &&
                                 sites.overflow().probes == sites.overflow().skipped + 1;
    pass_on_notices(std::move(lock));

    if (first_untracked) {
      hub_->notify(severity::low, site_limit_notice(*where, tracked));
    }
    values = values != nullptr && values->gone() ? nullptr : values;
    for (raised_finding& each : raised) {
      const bool here =
          where != nullptr && where->role == each.found.role && where->name == each.found.site;
      incident now(each.found, details, hub_->actions, stop_, here ? values : nullptr,
                   here ? op : nullptr);
      responder<Plan>::respond(*hub_, each, now, [&] { note_bundle(each.found, now.bundle()); });
    }
    return {stopped(), !raised.empty()};
  }

  TENSORVIGIL_NOINLINE verdict conclude_watched(held_lock lock, const tensor_event& event,
                                                const tensor_data& values, std::uint64_t wanted) {
    const run_state run = run_; // another thread may end the step once the lock is free
    const verdict outcome = conclude(std::move(lock), &event.site, &values, event.hints.explainer);
    outbox found;
    responder<Plan>::show_watchers(*hub_, wanted,
                                   {event.site, run, event.layout, event.hints, event.stats,
                                    event.contiguous, event.device, event.note, event.cause},
                                   values, stop_, found);
    if (!(inspects<Policies> || ...) || found.empty()) {
      return {stopped(), outcome.alarm};
    }
    held_lock again(hub_->observing);
    for (const raised_finding& each : found) {
      reporter(hub_->books, run, raised_, {each.detector, false, each.found.detector})
          .raise(each.found);
    }
    return conclude(std::move(again), &event.site, &values, event.hints.explainer);
  }

  /// `Result` is `analysis`, which only a policy that has one includes.
  template <class Result>
  void record(const Result& result) {
    if constexpr ((concludes<Policies> || ...)) {
      if (const std::string kind = text({quoted{result.kind}});
          recorded_kinds_.find(kind) == std::string::npos) {
        recorded_kinds_ += kind;
      }
    }
    publish<on_analysis_handler>(analysis_event{run_, result});
  }

  /// Unless the host has recorded one of its kind in the last step, perhaps after changing it. Only
  /// collectors see it, as no action may run in a destructor.
  template <class Policy>
  void record_result() {
    if constexpr (concludes<Policy> && heard<on_analysis_handler>) {
      if (!run_.scope && hub_->template is_on<Policy>()) {
        const auto result = get<Policy>().result().to_analysis();
        if (recorded_kinds_.find(text({quoted{result.kind}})) != std::string::npos) {
          return;
        }
        const analysis_event event{run_, result};
        ((declared_as<Policies, policy_kind::collector> && hub_->template is_on<Policies>()
              ? show<Policies, on_analysis_handler>(event)
              : void()),
         ...);
      }
    }
  }

  hub<Plan>* hub_;
  run_state run_;
  states<policies, true> own_;
  std::string recorded_kinds_; // in this step, each in quotes
  outbox raised_;              // empty whenever the lock is free
  movable_flag stop_;

private:
  TENSORVIGIL_COLD void announce_run() {
    std::string_view detectors[sizeof...(Policies)];
    std::size_t count = 0;
    ((declared_as<Policies, policy_kind::detector> && hub_->template is_on<Policies>() &&
              !name_of_policy<Policies>.empty()
          ? void(detectors[count++] = name_of_policy<Policies>)
          : void()),
     ...);
    held_lock lock(hub_->observing);
    publish<on_begin_handler>(begin_event{run_, {detectors, count}});
    pass_on_notices(std::move(lock));
  }

  template <class Policy>
  [[nodiscard]] expect declared_by([[maybe_unused]] std::string_view name) noexcept {
    if constexpr (declares_expected<Policy>) {
      return get<Policy>().expected_at(name);
    } else {
      return expect::nothing;
    }
  }

  template <class Policy>
  void read_gauges() {
    if constexpr (!lacks<state_of<Policy>, read_gauges_handler>) {
      if (hub_->template is_on<Policy>()) {
        get<Policy>().read_gauges(std::as_const(run_), hub_->readings);
      }
    }
  }

  template <class Policy>
  void take_notice([[maybe_unused]] notice*& next) {
    if constexpr (gives_notice<Policy>) {
      *next++ = get<Policy>().take_notice();
    }
  }

  template <class Policy>
  void annotate([[maybe_unused]] finding& found) {
    if constexpr (annotates<Policy>) {
      if (hub_->template is_on<Policy>()) {
        get<Policy>().annotate(found, run_);
        hub_->books.findings.update(found);
      }
    }
  }

  /// It is recorded at once, since the next action may end the process.
  TENSORVIGIL_COLD void note_bundle(finding& found, const std::string& folder) {
    found.bundle = folder;
    const held_lock lock(hub_->observing);
    if (finding* const kept = hub_->books.findings.find(found.id)) {
      kept->bundle = folder;
    }
    (amend<Policies>(found), ...);
  }

  template <class Policy>
  void amend([[maybe_unused]] const finding& found) {
    if constexpr (amends<Policy>) {
      if (hub_->template is_on<Policy>()) {
        get<Policy>().amend(found);
      }
    }
  }
};

} // namespace tensorvigil::detail
