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
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/intake.hpp>
#include <tensorvigil/pipeline/notices.hpp>
#include <tensorvigil/pipeline/responder.hpp>
#include <tensorvigil/pipeline/scratch.hpp>
#include <tensorvigil/pipeline/stepper.hpp>

namespace tensorvigil::detail {

template <class Plan, class = typename Plan::policies>
class stream;

/// One sequence of steps: a pipeline's own, or a request's. A call scans with no lock, shows the
/// event to the detectors and collectors under one lock, and runs any actions under the other.
template <class Plan, class... Policies>
class stream<Plan, list<Policies...>> : public stepper<Plan> {
  using base = stepper<Plan>;
  using typename base::held_lock;
  using typename base::meter;

  using base::conclude;
  using base::declared_at;
  using base::hooks_;
  using base::hub_;
  using base::intermediate_needs;
  using base::previous_;
  using base::quiet;
  using base::raised_;
  using base::run_;
  using base::sampled_;
  using base::stopped;

public:
  stream(hub<Plan>& owner, run_state run) : base(owner, std::move(run)) {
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

  /// Whether a scalar would be blamed for the probes that a hook holds back, or rescale them.
  [[nodiscard]] bool overtakes(scalar_kind kind, double value) const {
    const held lock(hub_->observing);
    return !is_finite(value) || (kind == scalar_kind::loss_scale && run_.loss_scale != value);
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
};

} // namespace tensorvigil::detail
