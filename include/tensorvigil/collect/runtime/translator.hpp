#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/unit_activity.hpp>
#include <tensorvigil/io/candle_graph/records.hpp>
#include <tensorvigil/io/trace/format.hpp>

namespace tensorvigil::detail::auditing {

/// Turns events into runtime records. It goes by names, not site ids, so that it needs no pipeline.
class translator {
public:
  using sink = candle::record_sink;

  void add(const fact_event& fact, sink& out) {
    using record = candle::run_record;
    constexpr std::pair<std::string_view, std::optional<std::string> record::*> known[] = {
        {"entrypoint", &record::entrypoint},
        {"profile", &record::profile},
        {"analysis_id", &record::analysis_id},
        {"build_id", &record::build_id}};
    for (const auto& [key, member] : known) {
      if (key == fact.key) {
        run_.*member = fact.value;
        out.add(run_);
      }
    }
  }

  void add(const tensor_event& event, sink& out) {
    note_phase(event.run, out);
    if (event.hints.intermediate) {
      add_intermediate(event, out);
    } else if (event.site.role == role::gradient) {
      add_gradient(event, out);
    } else {
      add_forward(event, out);
    }
  }

  /// A loss counts as a value only when it is not finite.
  void add(const scalar_event& event, sink& out) {
    note_phase(event.run, out);
    if (event.kind == scalar_kind::loss && !is_finite(event.value)) {
      out.add(candle::value_record{.static_id = event.site.name,
                                   .source = event.site.name,
                                   .step = event.run.step,
                                   .nonfinite_count = 1,
                                   .expected = event.expected != expect::nothing});
    }
  }

  void add(const op_event& event, sink& out) {
    note_phase(event.run, out);
    out.add(candle::operation_record{.op = event.op.type,
                                     .static_id = event.op.name,
                                     .inputs = event.op.inputs,
                                     .output = event.op.name,
                                     .step = event.run.step,
                                     .duration_ns = event.op.nanoseconds});
  }

  void add(const edge_event& event, sink& out) {
    note_phase(event.run, out);
    const edge_info& edge = event.edge;
    out.add(candle::edge_record{{}, edge.from, edge.to, edge.nanoseconds, event.run.step});
  }

  void add(const step_event& event, sink& out) {
    close_step(event.run.request, event.skipped, out);
    if (event.run.request != 0) {
      return;
    }
    for (const std::string& name : parameters_) {
      const name_use* const seen = names_.find(name);
      if (had_gradient_ && seen->probed_in == round_ && seen->gradient_in != round_) {
        out.add(candle::gradient_record{{}, root, name, state::missing, event.run.step});
      }
    }
    had_gradient_ = false;
    ++round_;
  }

  /// An overflow in a step that never ended was not yet a fault.
  void add(const end_event& event, sink& out) {
    close_step(event.run.request, true, out);
  }

  [[nodiscard]] const candle::run_record& run() const noexcept {
    return run_;
  }

private:
  using state = runtime::gradient_state;

  static constexpr std::string_view root = "model";

  struct name_use {
    std::optional<role> first_role; // in the forward pass
    std::uint64_t probed_in = 0;    // the latest round in which it was a parameter that may learn
    std::uint64_t gradient_in = 0;
  };

  struct overflow {
    std::string name;
    std::uint64_t step;
  };

  /// A run is training if any of it is.
  void note_phase(const run_state& run, sink& out) {
    if (!trains_ && (!run_.phase || run.phase == phase::training)) {
      trains_ = run.phase == phase::training;
      run_.phase = trains_ ? "train" : "infer";
      out.add(run_);
    }
  }

  void add_forward(const tensor_event& event, sink& out) {
    const bool learns = event.site.role == role::parameter && is_floating(event.layout.type) &&
                        event.hints.trainable.value_or(true);
    std::string_view id = event.site.name;
    if (name_use* const use = names_.find_or_add(id)) {
      if (learns && event.run.phase == phase::training && event.run.request == 0 &&
          std::exchange(use->probed_in, round_) == 0) {
        parameters_.emplace_back(id);
      }
      use->first_role = use->first_role.value_or(event.site.role);
      if (use->first_role != event.site.role) {
        id = second_id_ = text({id, " (", name_of(event.site.role), ")"});
      }
    }
    candle::tensor_record form = form_of(event, id);
    form.static_id = id;
    form.requires_grad = learns;
    out.add(form);
    add_value(event, id, out);
  }

  /// Its form may change freely. An overflow under a loss scaler is judged by the parameters'.
  static void add_intermediate(const tensor_event& event, sink& out) {
    out.add(form_of(event, event.site.name));
    if (event.site.role != role::gradient || !event.run.loss_scale) {
      add_value(event, event.site.name, out);
    }
  }

  static candle::tensor_record form_of(const tensor_event& event, std::string_view id) noexcept {
    return {.source = event.site.name,
            .step = event.run.step,
            .shape = {event.layout.shape.begin(), event.layout.shape.end()},
            .dtype = name_of(event.layout.type),
            .device = event.device.empty() ? "cpu" : event.device,
            .contiguous = event.contiguous,
            .storage_id = id,
            .varying_axes = event.hints.varying_axes};
  }

  static void add_value(const tensor_event& event, std::string_view id, sink& out) {
    const statistics& stats = event.stats;
    const std::uint64_t bad = stats.non_finite.total();
    const auto shown = [&](std::optional<double> figure) {
      return (event.run.statistics_only ? blurred(figure, stats.finite_count()) : figure)
          .value_or(0);
    };
    if (stats.range || bad != 0) {
      out.add(candle::value_record{
          {},
          id,
          id,
          event.run.step,
          shown(stats.min()),
          shown(stats.max()),
          shown(stats.abs_max()),
          bad,
          saturated_values(event),
          bad != 0 && stats.non_finite.without(event.hints.expected).total() == 0});
    }
  }

  /// The values of the flat units, if those are most. Some are flat in every healthy layer.
  static std::uint64_t saturated_values(const tensor_event& event) noexcept {
    const std::vector<channel_sums>& units = event.stats.channel_moments;
    if (event.site.role != role::activation || units.empty() || event.stats.count == 0) {
      return 0;
    }
    const activation_kind kind = kind_of(event);
    const std::uint64_t values = event.stats.count / units.size();
    std::uint64_t flat = 0;
    for (const channel_sums& unit : units) {
      flat += relative_slope(kind, unit, static_cast<double>(values)) < flat_slope ? 1U : 0U;
    }
    return 2 * flat > units.size() ? flat * values : 0;
  }

  void add_gradient(const tensor_event& event, sink& out) {
    const statistics& stats = event.stats;
    if (name_use* const use =
            event.run.request == 0 ? names_.find_or_add(event.site.name) : nullptr) {
      use->gradient_in = round_;
      had_gradient_ = true;
    }
    candle::gradient_record record{{}, root, event.site.name, state::present, event.run.step};
    if (stats.non_finite.total() != 0) {
      record.state = state::non_finite;
      record.expected = stats.non_finite.without(event.hints.expected).total() == 0;
    } else if (stats.count != 0 && (stats.zero_count() == stats.count || stats.abs_max() == 0.0)) {
      record.state = state::zero;
    } else if (const auto norm = event.unscaled(stats.l2_norm()); norm > 0.0 && is_finite(*norm)) {
      record.norm = norm;
    }
    if (record.state == state::non_finite && !record.expected && event.run.loss_scale &&
        overflows_[event.run.request].size() < names_.capacity) {
      overflows_[event.run.request].push_back({std::string(event.site.name), event.run.step});
    } else {
      out.add(record);
    }
  }

  void close_step(std::uint64_t request, bool skipped, sink& out) {
    if (const auto held = overflows_.extract(request)) {
      for (const auto& [name, step] : held.mapped()) {
        out.add(candle::gradient_record{{}, root, name, state::non_finite, step, {}, skipped});
      }
    }
  }

  candle::run_record run_{.schema = std::string(trace_schema)};
  bool trains_ = false;
  name_table<name_use> names_;
  std::vector<std::string> parameters_; // those of `names_` that may learn
  std::uint64_t round_ = 1;             // counts the pipeline's own steps, whose numbers may repeat
  bool had_gradient_ = false;
  std::map<std::uint64_t, std::vector<overflow>> overflows_; // by request, until the step ends
  std::string second_id_;
};

} // namespace tensorvigil::detail::auditing
