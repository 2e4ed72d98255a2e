#pragma once

#include <cstdint>

#include <tensorvigil/io/trace/listener.hpp>

#include "run/rows.hpp"

namespace tensorvigil::tool {

/// Makes rows of the events of our own traces.
class event_rows : public trace_listener {
public:
  explicit event_rows(row_sink& rows) noexcept : rows_(rows) {}

  void on_run(const trace_header& /*header*/) override {
    ++runs_;
    of_a_rank_ = serving_ = false;
    steps_ = 0;
  }

  void on_fact(const fact_event& event) override {
    of_a_rank_ = of_a_rank_ || event.key == "rank";
  }

  void on_tensor(const tensor_event& event) override {
    const statistics& stats = event.stats;
    const bool scaled = event.site.role == role::gradient && event.run.loss_scale;
    const bool meant = stats.non_finite.without(event.hints.expected).total() == 0;
    run_state exact; // a private run's figures are blurred already
    exact.loss_scale = event.run.loss_scale;
    const tensor_event plain{event.site, exact, event.layout, event.hints, stats};
    const std::optional<double> scale = plain.unscaled(1.0);
    rows_.add(moment_of(event.run),
              tensor_row{event.site.name, event.site.role, name_of(event.layout.type),
                         std::span(event.layout.shape.begin(), event.layout.shape.end()),
                         stats.count,
                         stats.has(need::non_finite) ? std::optional(stats.non_finite.total())
                                                     : std::nullopt,
                         stats.non_finite.total() != 0 && (meant || scaled), stats.zero_count(),
                         plain.unscaled(stats.min()), plain.unscaled(stats.max()),
                         plain.unscaled(stats.abs_max()), plain.unscaled(stats.mean()),
                         plain.unscaled(stats.stddev()), plain.unscaled(stats.l2_norm()),
                         scale && stats.has(need::histogram) ? &stats.distribution : nullptr,
                         scale.value_or(1), event.hints.intermediate});
  }

  void on_scalar(const scalar_event& event) override {
    moment when = moment_of(event.run);
    // These are of the whole process, whichever request's step they were read in.
    if (event.kind == scalar_kind::gauge || event.kind == scalar_kind::memory_usage) {
      serving_ = serving_ || when.request != 0;
      if (serving_) {
        when = {when.run, 0, {}, steps_, phase::training, when.time, when.of_a_rank};
      }
    }
    rows_.add(when, scalar_row{event.site.name, event.kind, event.value});
  }

  void on_op(const op_event& event) override {
    const op_info& op = event.op;
    rows_.add(moment_of(event.run), op_row{op.name, op.type, op.inputs, op.nanoseconds, op.device});
  }

  void on_edge(const edge_event& event) override {
    rows_.add(moment_of(event.run),
              edge_row{event.edge.from, event.edge.to, event.edge.nanoseconds});
  }

  void on_activity(const activity_event& event) override {
    rows_.add_activity(moment_of(event.run), event.activity);
  }

  void on_collective(const collective_event& event) override {
    rows_.enter_collective(moment_of(event.run), event.collective);
  }

  void on_step(const step_event& event) override {
    ++steps_;
    rows_.end_step(moment_of(event.run), event.skipped);
  }

private:
  [[nodiscard]] moment moment_of(const run_state& run) const noexcept {
    return {runs_ - 1, run.request, run.scope ? std::string_view(*run.scope) : std::string_view(),
            run.step,  run.phase,   run.recorded_at,
            of_a_rank_};
  }

  row_sink& rows_;
  std::uint32_t runs_ = 0;
  std::uint64_t steps_ = 0; // that this run has ended, in all its requests
  bool of_a_rank_ = false;
  bool serving_ = false;
};

} // namespace tensorvigil::tool
