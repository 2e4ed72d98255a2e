#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include <tensorvigil/analyze/kernel_profile/fusion.hpp>
#include <tensorvigil/analyze/kernel_profile/open_step.hpp>
#include <tensorvigil/analyze/kernel_profile/rules.hpp>
#include <tensorvigil/analyze/kernel_profile/shape_matcher.hpp>
#include <tensorvigil/analyze/kernel_profile/slow_steps.hpp>
#include <tensorvigil/analyze/kernel_profile/subnormals.hpp>

namespace tensorvigil::detail::kernels {

/// Books the times of all requests. It reads no clock, and what it is given encloses nothing.
class recorder {
  struct stream {
    explicit stream(std::size_t max_names) : shapes(max_names) {}

    open_step step;
    workload before;
    shape_matcher shapes;
    chain_finder chains;
  };

  auto settler(stream& of) {
    return [this, &of](const op_info& op, phase in) { book(of, op, in, false); };
  }

public:
  explicit recorder(const rules& given) : settings(given) {
    table.max_ops = given.max_ops;
  }

  void on_op(const run_state& run, const op_info& op) {
    stream& own = stream_of(run);
    if (op.details != nullptr) {
      book(own, op, run.phase, true);
    } else {
      own.shapes.on_op(op, run.phase, weights_, settler(own));
    }
  }

  void on_tensor(const tensor_event& event) {
    if (event.site.role != role::parameter) {
      stream& own = stream_of(event.run);
      own.shapes.on_probe(event.site.name, event.layout, weights_, settler(own));
      own.step.work.first = own.step.work.first.value_or(event.layout);
    } else if (tensor_layout* const kept = weights_.find_or_add(event.site.name)) {
      *kept = event.layout;
    }
    subnormals_.on_tensor(event);
  }

  void on_wait(const run_state& run, const activity_info& wait, std::uint64_t nanoseconds) {
    open_step& step = stream_of(run).step;
    const std::size_t index = table.wait(wait, run.phase);
    table.rows[index].times.add(nanoseconds);
    step.add(index, nanoseconds);
    if (is_copy(wait.kind)) {
      return; // it may explain a slow step, but the host need not have waited for it
    }
    const bool on_device = wait.kind == activity_kind::synchronization && !wait.device.empty();
    double& synchronized = on_device ? step.sums.on_device : step.sums.synchronization;
    (wait.kind == activity_kind::input ? step.sums.input : synchronized) +=
        static_cast<double>(nanoseconds);
  }

  workload& work_of(const run_state& run) {
    return stream_of(run).step.work;
  }

  void end_step(const run_state& run, const step_reading& time) {
    stream& own = stream_of(run);
    own.before = own.step.work;
    settle(own);
    if (time.nanoseconds) {
      own.step.work.requests = std::bit_floor(streams_.size() - streams_.count(0));
      book_step(run, own, *time.nanoseconds, time);
    }
    own.step.clear();
  }

  void end_request(const run_state& run) {
    if (const auto own = streams_.find(run.request); own != streams_.end()) {
      settle(own->second);
      streams_.erase(own);
    }
  }

  /// Books what waits for a shape or for the end of its step.
  void settle_all() {
    for (auto& each : streams_) {
      settle(each.second);
    }
  }

  /// Whether steps that became slower would soon be found.
  [[nodiscard]] bool compares_steps() const noexcept {
    return settings.config.enable_regression_detection &&
           table.kinds_of_step() <= few_kinds_of_step && 2 * crowded_steps <= steps.count();
  }

  rules settings;
  time_table table;
  chain_totals chains;
  slow_step_list slow_steps;
  time_histogram steps;
  round_tally round;
  std::uint64_t rounds = 0;
  double steady_time = 0;          ///< of the steps that had their CPU
  std::uint64_t crowded_steps = 0; ///< the others
  bool blind_device_waits = false; ///< some were in steps with no device's times

private:
  stream& stream_of(const run_state& run) {
    return streams_.try_emplace(run.request, 4 * settings.max_ops).first->second;
  }

  void settle(stream& own) {
    own.shapes.end_step(weights_, settler(own));
    own.chains.end_step(table.rows, chains);
  }

  void book(stream& own, const op_info& op, phase in, bool detailed) {
    const std::uint64_t time = op.nanoseconds.value_or(0);
    const std::size_t index =
        table.op(op, in, detailed, [&] { return own.step.work.or_else(own.before); });
    subnormals_.on_op(op, table.rows[index], rounds, steps.total());
    table.rows[index].times.add(time);
    open_step& step = own.step;
    step.add(index, time);
    tiny_ops& tiny = step.sums.tiny[op.device.empty() ? 0 : 1];
    tiny.all_ops += static_cast<double>(time);
    if (static_cast<double>(time) < 1e9 * settings.tiny_op_seconds) {
      ++tiny.calls;
      tiny.nanoseconds += static_cast<double>(time);
    }
    if (op.details == nullptr) {
      return;
    }
    if (const auto made = op.details->outputs;
        !step.work.first && !made.empty() && made[0].has_layout) {
      step.work.first = made[0].layout;
    }
    if (settings.config.enable_kernel_fusion) {
      own.chains.add(op, table.rows, index);
    }
  }

  void book_step(const run_state& run, const stream& of, std::uint64_t nanoseconds,
                 const step_reading& how) {
    const open_step& step = of.step;
    const auto time = static_cast<double>(nanoseconds);
    row& like =
        table.rows[table.step(step.work.hash(), run.phase, [&] { return step.work.describe(); })];
    slow_steps.consider(run, step, time, static_cast<double>(how.delay), like, table.rows,
                        settings.config.max_optimization_suggestions);
    like.times.add(nanoseconds);
    like.stated = how.stated;
    steps.add(nanoseconds);
    const bool crowded = how.delay > nanoseconds / 20;
    const std::uint64_t load = of.before.hash();
    for (const open_step::part& each : step.parts) {
      row& own = table.rows[each.row];
      ++own.steps;
      if (!crowded && own.load.value_or(load) == load) {
        own.steady.add(each.nanoseconds, each.calls, steady_time);
      }
    }
    crowded ? void(++crowded_steps) : like.steady.add(nanoseconds, 1, steady_time);
    steady_time += crowded ? 0 : time;
    tally(step, time);
  }

  /// To wait for a device is no loss for as long as it works.
  void tally(const open_step& step, double time) {
    const auto& sums = step.sums;
    const double busy = sums.tiny[1].all_ops;
    const double idle = busy > 0 ? std::max(sums.on_device - busy, 0.0) : 0;
    blind_device_waits = blind_device_waits || (sums.on_device > 0 && busy == 0);
    ++round.steps;
    round.nanoseconds += time;
    round.input.add(sums.input);
    round.synchronization.add(sums.synchronization + idle);
    for (std::size_t clock = 0; clock < 2; ++clock) {
      round.tiny[clock].all_ops += sums.tiny[clock].all_ops;
      round.tiny[clock].calls += sums.tiny[clock].calls;
      round.tiny[clock].nanoseconds += sums.tiny[clock].nanoseconds;
    }
  }

  std::map<std::uint64_t, stream> streams_; // by request
  layouts weights_;
  subnormal_watch subnormals_;
};

} // namespace tensorvigil::detail::kernels
