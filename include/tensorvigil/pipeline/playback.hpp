#pragma once

#include <type_traits>
#include <utility>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/pipeline/stream.hpp>

namespace tensorvigil::detail {

/// Shows a recorded event to a stream's policies, from where the recorded run stood.
struct playback {
  template <class Stream, class Event>
  static void play(Stream& stream, const Event& recorded) {
    held lock(stream.hub_->observing);
    adopt(stream.run_, recorded.run);
    show(stream, lock, recorded);
    if (!std::is_same_v<Event, skip_event> && !stream.raised_.empty()) {
      stream.conclude(std::move(lock), nullptr, nullptr);
    }
  }

private:
  static void adopt(run_state& run, const run_state& recorded) noexcept {
    run.step = recorded.step;
    run.phase = recorded.phase;
    run.learning_rate = recorded.learning_rate;
    run.loss_scale = recorded.loss_scale;
    run.clipped = recorded.clipped;
    run.sampled = recorded.sampled;
    run.statistics_only = run.statistics_only || recorded.statistics_only;
    run.recorded_at = recorded.recorded_at;
  }

  static site visit(auto& stream, const site& where) {
    return stream.hub_->books.sites.visit(where.name, where.role, stream.previous_);
  }

  /// A detector counts on its cheap statistics, which the recorded run may not have measured.
  template <class Policy>
  static bool can_judge(const tensor_event& event) noexcept {
    const need needed = event.hints.intermediate ? intermediate_needs_of<Policy>()
                                                 : needs_of<Policy>(event.site.role);
    return declared_as<Policy, policy_kind::collector> || event.stats.has(needed & need::cheap);
  }

  template <class Plan, class... Policies>
  static void show(stream<Plan, list<Policies...>>& to, auto& /*lock*/, const tensor_event& seen) {
    hints hint = seen.hints;
    if (seen.stats.non_finite.total() != 0) {
      hint.expected = hint.expected | to.declared_at(seen.site.name);
    }
    const tensor_event event{visit(to, seen.site), to.run_,     seen.layout, hint,      seen.stats,
                             seen.contiguous,      seen.device, seen.note,   seen.cause};
    ((to.hub_->template is_on<Policies>() && can_judge<Policies>(event)
          ? to.template show<Policies, on_tensor_handler>(event)
          : void()),
     ...);
  }

  static void show(auto& to, auto& /*lock*/, const scalar_event& seen) {
    const expect declared =
        is_finite(seen.value) ? expect::nothing : to.declared_at(seen.site.name);
    to.template publish<on_scalar_handler>(scalar_event{visit(to, seen.site), to.run_, seen.kind,
                                                        seen.value, seen.expected | declared});
  }

  static void show(auto& to, auto& /*lock*/, const op_event& seen) {
    to.obey({.what = command::verb::op, .op = &seen.op});
  }

  static void show(auto& to, auto& /*lock*/, const edge_event& seen) {
    to.obey({.what = command::verb::edge, .edge = &seen.edge});
  }

  static void show(auto& to, auto& /*lock*/, const activity_event& seen) {
    to.obey({.what = command::verb::activity, .activity = &seen.activity});
  }

  static void show(auto& to, auto& /*lock*/, const collective_event& seen) {
    to.obey({.what = command::verb::collective, .collective = &seen.collective});
  }

  static void show(auto& to, auto& /*lock*/, const analysis_event& seen) {
    to.template publish<on_analysis_handler>(
        analysis_event{to.run_, seen.result, seen.rows_left_out, seen.findings_left_out});
  }

  static void show(auto& to, auto& /*lock*/, const step_event& seen) {
    to.obey({.what = command::verb::end_step, .flag = seen.skipped});
  }

  static void show(auto& to, auto& /*lock*/, const resume_event& /*seen*/) {
    to.obey({.what = command::verb::resume});
  }

  static void show(auto& to, auto& lock, const skip_event& seen) {
    lock.release();
    to.skip(seen.site.name, seen.site.role, seen.reason);
  }
};

} // namespace tensorvigil::detail
