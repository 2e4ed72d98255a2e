#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/core/step_hook.hpp>
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/pipeline/dispatcher.hpp>
#include <tensorvigil/pipeline/governor.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/intake.hpp>
#include <tensorvigil/pipeline/movable_flag.hpp>
#include <tensorvigil/pipeline/notices.hpp>
#include <tensorvigil/pipeline/responder.hpp>
#include <tensorvigil/pipeline/scratch.hpp>

namespace tensorvigil::detail {

template <class Plan, class = typename Plan::policies>
class stream;

/// One sequence of steps: a pipeline's own, or a request's. A call scans with no lock, shows the
/// event to the detectors and collectors under one lock, and runs any actions under the other.
template <class Plan, class... Policies>
class stream<Plan, list<Policies...>> : public dispatcher<Plan> {
  using base = dispatcher<Plan>;
  using held_lock = held<observing_mutex<Plan, Policies...>>;
  using meter = governor<hub<Plan>>;

  template <class Handler>
  static constexpr bool heard = base::template heard<Handler>;

  using base::conclude;
  using base::declared_at;
  using base::hub_;
  using base::intermediate_needs;
  using base::quiet;
  using base::raised_;
  using base::run_;
  using base::stopped;

public:
  stream(hub<Plan>& owner, run_state run)
      : base(owner, std::move(run)), burst_offset_(run_.scope ? burst_offset(*run_.scope) : 0) {
    begin_step(0);
    this->begin();
  }

  template <role Role, class Data>
  TENSORVIGIL_NOINLINE verdict tensor(std::string_view name, const Data& data, const hints& hint) {
    if (!run_.watched) [[unlikely]] {
      return quiet();
    }
    [[maybe_unused]] const meter cost(*hub_);
    if constexpr (intermediate_needs == need::non_finite && std::same_as<Data, view> &&
                  !(watches<Policies> || ...)) {
      if ((base::needs(Role) == need::non_finite || hint.intermediate) && !hint.absorbs &&
          small_and_finite(data)) [[likely]] {
        held_lock lock(hub_->observing);
        hub_->all_finite.count = data.size();
        return observe<Role>(lock, name, data, hint, hub_->all_finite);
      }
    }
    if constexpr (base::needs(Role) != intermediate_needs) {
      if (hint.intermediate) {
        return scan_and_observe<Role, true>(name, data, hint);
      }
    }
    return scan_and_observe<Role, false>(name, data, hint);
  }

  TENSORVIGIL_NOINLINE verdict scalar(scalar_kind kind, std::string_view name, double value,
                                      expect expected) {
    const bool alarm = hooks_.defers() && overtakes(kind, value) && hooks_.catch_up();
    [[maybe_unused]] const meter cost(*hub_);
    held_lock lock(hub_->observing);
    if (kind == scalar_kind::learning_rate || kind == scalar_kind::loss_scale) {
      (kind == scalar_kind::loss_scale ? run_.loss_scale : run_.learning_rate) = value;
    }
    const site where = hub_->books.sites.visit(name, role::scalar, previous_);
    expected = is_finite(value) ? expected : expected | declared_at(name);
    this->template publish<on_scalar_handler>(scalar_event{where, run_, kind, value, expected});
    const verdict own =
        raised_.empty() && where.tracked() ? quiet() : conclude(std::move(lock), &where, nullptr);
    return {own.stop, own.alarm || alarm};
  }

  TENSORVIGIL_NOINLINE verdict control(const command& order) {
    if (order.what == command::verb::log) {
      hub_->notify(severity::medium, order.text);
      return quiet();
    }
    if constexpr (heard<on_allocation_handler>) {
      if (order.what == command::verb::allocation && hub_->observing.held_here()) {
        return {}; // the pipeline's own memory, which a replaced `operator new` reports too
      }
    }
    const bool alarm = order.what == command::verb::end_step
                           ? hooks_.run({order.flag})
                           : overtakes(order) && hooks_.catch_up();
    if constexpr (heard<on_collective_handler>) {
      if (order.what == command::verb::end_step && agreement_ != nullptr) {
        return end_step_together(order.flag, alarm);
      }
    }
    [[maybe_unused]] const meter cost(*hub_);
    held_lock lock(hub_->observing);
    if (order.what == command::verb::allocation) {
      this->template publish<on_allocation_handler>(allocation_event{run_, *order.allocation});
      return {}; // the caller may be an action, which holds the lock that logging takes
    }
    obey(order);
    if (!raised_.empty()) {
      return conclude(std::move(lock), nullptr, nullptr);
    }
    this->pass_on_notices(std::move(lock));
    return {stopped(), alarm};
  }

  [[nodiscard]] tensorvigil::interest interest() const noexcept {
    return {.tensors = run_.watched,
            .ops = run_.watched && Plan::timed,
            .op_details = run_.watched && Plan::detailed,
            .activities = run_.watched && Plan::waits,
            .allocations = ((!lacks<state_of<Policies>, on_allocation_handler> &&
                             hub_->template is_on<Policies>()) ||
                            ...),
            .needs = base::needs(role::activation) | base::needs(role::gradient) |
                     base::needs(role::parameter) | intermediate_needs};
  }

  /// A request's stream. It starts at step 0, in this one's phase and with its loss scale.
  [[nodiscard]] stream branch(std::string id) const {
    const held lock(hub_->observing);
    run_state run{{}, 0, run_.phase, run_.learning_rate, run_.loss_scale};
    run.scope = std::move(id);
    run.request = ++hub_->requests;
    run.watched = hub_->watch_period != 0 && (run.request - 1) % hub_->watch_period == 0;
    hub_->unwatched_requests += run.watched ? 0 : 1;
    return {*hub_, std::move(run)};
  }

  [[nodiscard]] run_snapshot snapshot() const {
    const held lock(hub_->observing);
    return hub_->snapshot(run_, stopped());
  }

private:
  friend struct playback;

  template <role Role, bool Intermediate, class Data>
  TENSORVIGIL_NOINLINE verdict scan_and_observe(std::string_view name, const Data& data,
                                                const hints& hint) {
    constexpr need all = (need::nothing | ... | needs_at<Policies, Role, Intermediate>);
    constexpr bool channels = includes(all, need::channels);
    scratch<hub<Plan>, channels || includes(all, need::histogram)> record(*hub_);
    statistics& stats = record.get();
    const need wanted =
        hub_->template wanted<Role, Intermediate>(sampled_.load(std::memory_order_relaxed));
    const view_error error =
        measure_into<all>(stats, data, channels ? channels_for(hint) : channel_request{}, wanted);
    if (error != view_error::none) [[unlikely]] {
      return skip(name, Role, error);
    }
    if (channels && includes(wanted, need::channels) && hint.channel_axis &&
        !stats.has(need::channels) && device_of(data).empty()) [[unlikely]] {
      refuse_channels(name, Role, *hint.channel_axis, data.layout().shape);
    }
    explanation why;
    const bool bad = stats.non_finite.total() != 0;
    if ((bad || hint.absorbs) && hint.explainer != nullptr) [[unlikely]] {
      why = hint.explainer->explain({data, stats.non_finite, run_.statistics_only});
    }
    const bool alarm =
        bad && stats.non_finite.without(hint.expected).total() != 0 && hooks_.catch_up();
    held_lock lock(hub_->observing);
    hints merged = hint;
    merged.expected = bad ? hint.expected | why.expected | declared_at(name) : hint.expected;
    const verdict own =
        observe<Role>(lock, name, data, merged, stats, why.note, why.cause ? &*why.cause : nullptr);
    return {own.stop, own.alarm || alarm};
  }

  /// Whether a call would be blamed for the probes that a hook holds back, or change their meaning.
  [[nodiscard]] bool overtakes(scalar_kind kind, double value) const {
    const held lock(hub_->observing);
    return !is_finite(value) || (kind == scalar_kind::loss_scale && run_.loss_scale != value);
  }

  [[nodiscard]] bool overtakes(const command& order) const {
    if (order.what != command::verb::set_phase) {
      return order.what == command::verb::set_step;
    }
    const held lock(hub_->observing);
    return order.phase != run_.phase;
  }

  template <role Role, class Data>
  TENSORVIGIL_INLINE verdict observe(held_lock& lock, std::string_view name, const Data& data,
                                     const hints& hint, const statistics& stats,
                                     std::string_view note = {},
                                     const root_cause* cause = nullptr) {
    const site where = hub_->books.sites.visit(name, Role, previous_);
    const tensor_event event{where,           run_, data.layout(), hint, stats, is_contiguous(data),
                             device_of(data), note, cause};
    this->template publish<on_tensor_handler>(event);
    if constexpr ((watches<Policies> || ...)) {
      if (const std::uint64_t wanted = responder<Plan>::watchers(*hub_, event); wanted != 0) {
        return this->conclude_watched(std::move(lock), event, data, wanted);
      }
    }
    if (raised_.empty() && where.tracked()) [[likely]] {
      return quiet();
    }
    const tensor_data& values = data;
    return conclude(std::move(lock), &where, &values, hint.explainer);
  }

  void begin_step(std::uint64_t step) {
    run_.step = step;
    run_.sampled = is_sampled(hub_->actions.bounds.sampling_rate, step, burst_offset_);
    run_.sampled = meter::affords(*hub_, run_) && run_.sampled;
    sampled_.store(run_.sampled, std::memory_order_relaxed);
  }

  void close_step(bool skipped) {
    this->publish_gauges(previous_);
    this->template publish<on_step_handler>(step_event{run_, skipped});
  }

  void begin_next_step() {
    hub_->unsampled_steps += run_.sampled ? 0 : 1;
    run_.clipped = false;
    this->recorded_kinds_.clear();
    begin_step(run_.step + 1);
  }

  /// The agreement comes after the step's own findings, so that none can stop this process alone.
  verdict end_step_together(bool skipped, bool alarm) {
    struct step_guard { // the step is over even if an action throws
      stream& self;
      ~step_guard() {
        const held_lock lock(self.hub_->observing);
        self.begin_next_step();
      }
    } const guard{*this};
    verdict own;
    {
      [[maybe_unused]] const meter cost(*hub_);
      held_lock lock(hub_->observing);
      close_step(skipped);
      own = conclude(std::move(lock), nullptr, nullptr);
    }
    const verdict agreed = agreement_->agree({own.stop, own.alarm || alarm});
    if (agreed.stop) {
      this->stop_.store(true, std::memory_order_relaxed);
    }
    return agreed;
  }

  void obey(const command& order) {
    switch (order.what) {
    case command::verb::end_step:
      close_step(order.flag);
      begin_next_step();
      break;
    case command::verb::resume:
      this->stop_.store(false, std::memory_order_relaxed);
      this->template publish<on_resume_handler>(resume_event{run_});
      break;
    case command::verb::set_step:
      begin_step(order.step);
      break;
    case command::verb::set_phase:
      run_.phase = order.phase;
      break;
    case command::verb::clipped:
      run_.clipped = order.flag;
      break;
    case command::verb::run_info:
      tell(hub_->set_fact(order));
      break;
    case command::verb::op:
      run_.watched ? this->template publish<on_op_handler>(op_event{run_, *order.op}) : void();
      break;
    case command::verb::edge:
      run_.watched ? this->template publish<on_edge_handler>(edge_event{run_, *order.edge})
                   : void();
      break;
    case command::verb::activity:
      run_.watched
          ? this->template publish<on_activity_handler>(activity_event{run_, *order.activity})
          : void();
      break;
    case command::verb::collective:
      run_.watched
          ? this->template publish<on_collective_handler>(collective_event{run_, *order.collective})
          : void();
      break;
    case command::verb::capacity:
      this->template publish<on_capacity_handler>(capacity_event{run_, *order.capacity});
      break;
    case command::verb::record:
      this->record(*order.result);
      break;
    case command::verb::add_hook:
      hooks_.add(*order.hook);
      break;
    case command::verb::remove_hook:
      hooks_.remove(*order.hook);
      break;
    case command::verb::set_agreement:
      if (order.flag || agreement_ == order.agreement) {
        agreement_ = order.flag ? order.agreement : nullptr;
      }
      break;
    case command::verb::allocation:
    case command::verb::log:
    case command::verb::status:
      break;
    }
  }

  void tell(const run_fact& fact) {
    this->template publish<on_fact_handler>(fact_event{fact.key, fact.value});
  }

  TENSORVIGIL_COLD verdict skip(std::string_view name, role which, view_error reason) {
    held_lock lock(hub_->observing);
    const site where = hub_->books.sites.visit(name, which, previous_);
    this->template publish<on_skip_handler>(skip_event{where, run_, reason});
    site_record& record = hub_->books.sites[where.id];
    ++record.skipped;
    if (std::exchange(record.skip_reason, reason) == view_error::none) {
      lock.release();
      hub_->notify(severity::medium, skipped_notice(where, reason));
    }
    return quiet();
  }

  TENSORVIGIL_COLD void refuse_channels(std::string_view name, role which, int axis,
                                        const axes& shape) {
    held_lock lock(hub_->observing);
    site_table& sites = hub_->books.sites;
    if (!std::exchange(sites[sites.find_or_add(name, which, previous_)].channels_refused, true)) {
      lock.release();
      hub_->notify(severity::low, channel_notice({name, which}, axis, shape));
    }
  }

  site_id previous_ = untracked;
  std::uint32_t burst_offset_;
  hook_list hooks_;
  step_agreement* agreement_ = nullptr;
  movable_flag sampled_;
};

} // namespace tensorvigil::detail
