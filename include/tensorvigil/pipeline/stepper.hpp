#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/core/step_hook.hpp>
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/pipeline/dispatcher.hpp>
#include <tensorvigil/pipeline/governor.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/movable_flag.hpp>

namespace tensorvigil::detail {

template <class Plan, class = typename Plan::policies>
class stepper;

/// The part of a stream that counts its steps, and obeys the calls that carry no value to check.
template <class Plan, class... Policies>
class stepper<Plan, list<Policies...>> : public dispatcher<Plan> {
  using base = dispatcher<Plan>;

public:
  stepper(hub<Plan>& owner, run_state run)
      : base(owner, std::move(run)), burst_offset_(run_.scope ? burst_offset(*run_.scope) : 0) {
    begin_step(0);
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

protected:
  using held_lock = held<observing_mutex<Plan, Policies...>>;
  using meter = governor<hub<Plan>>;

  using base::conclude;
  using base::hub_;
  using base::quiet;
  using base::raised_;
  using base::run_;
  using base::stopped;

  void begin_step(std::uint64_t step) {
    run_.step = step;
    run_.sampled = is_sampled(hub_->actions.bounds.sampling_rate, step, burst_offset_);
    run_.sampled = meter::affords(*hub_, run_) && run_.sampled;
    sampled_.store(run_.sampled, std::memory_order_relaxed);
  }

  void tell(const run_fact& fact) {
    this->template publish<on_fact_handler>(fact_event{fact.key, fact.value});
  }

  site_id previous_ = untracked;
  hook_list hooks_;
  movable_flag sampled_;

private:
  friend struct playback;

  template <class Handler>
  static constexpr bool heard = base::template heard<Handler>;

  /// Whether a command would change the meaning of the probes that a hook holds back.
  [[nodiscard]] bool overtakes(const command& order) const {
    if (order.what != command::verb::set_phase) {
      return order.what == command::verb::set_step;
    }
    const held lock(hub_->observing);
    return order.phase != run_.phase;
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
      stepper& self;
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

  std::uint32_t burst_offset_;
  step_agreement* agreement_ = nullptr;
};

} // namespace tensorvigil::detail
