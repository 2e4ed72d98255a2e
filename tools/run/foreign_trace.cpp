#include "run/foreign_trace.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "run/replays.hpp"

namespace tensorvigil::tool {
namespace {

using detail::quoted;
using detail::text;

std::string full_name(std::string_view root, std::string_view key) {
  return text({root, root.empty() ? "" : ".", key});
}

void raise(assessment& verdict, finding found, std::optional<std::uint64_t> step = {}) {
  found.step = found.last_step = step.value_or(0);
  found.detector = "runtime_summary";
  found.recorded_at = 0;
  if (verdict.findings.size() < 2 * max_findings) {
    verdict.findings.push_back({std::move(found), verdict.runs - 1, step.has_value(), {}, true});
  }
}

void report_conflicts(assessment& verdict) {
  for (const runtime::tensor_conflict& conflict : verdict.audit.tensor_conflicts) {
    std::string message = text({"was seen with more than one ", name_of(conflict.kind), ":"});
    for (const std::string& value : conflict.values) {
      detail::append(message, {&value == conflict.values.data() ? " " : ", ", quoted{value}});
    }
    raise(verdict, {.kind = "shape_conflict",
                    .severity = severity::high,
                    .site = conflict.static_id,
                    .message = message + ".",
                    .advice = "Look for two tensors with one static_id, or a cast, move or reshape "
                              "that happens only sometimes. A batch that varies does this too."});
  }
  for (const runtime::gradient_conflict& conflict : verdict.audit.gradient_conflicts) {
    raise(verdict, {.kind = "gradient_conflict",
                    .severity = severity::high,
                    .site = full_name(conflict.identity.root, conflict.identity.key),
                    .role = role::gradient,
                    .message = "has records that differ, and no steps to order them by.",
                    .advice = "Record a step with each gradient."});
  }
}

/// A gradient that is absent only at the end may be that of a model which has learned all it can.
void report_idle(const detail::auditing::auditor& records, assessment& verdict, bool zero) {
  for (const auto& each : zero ? verdict.audit.zero_gradients : verdict.audit.missing_gradients) {
    const bool always = records.is_constant(each);
    raise(verdict, {.kind = zero ? "zero_gradient" : "missing_gradient",
                    .severity = always ? severity::medium : severity::low,
                    .site = full_name(each.root, each.key),
                    .role = role::gradient,
                    .message = text({zero ? "is zero" : "is missing",
                                     always ? " in every record." : " in its latest record."}),
                    .advice = "Unless it is frozen, check that the loss depends on it."});
  }
}

} // namespace

void foreign_trace::add(const detail::candle::run_record& record) {
  const bool infers =
      detail::auditing::phase_named(record.phase.value_or("")) == runtime::execution_phase::infer;
  phase_ = infers ? phase::inference : phase::training;
  for (const auto& [key, value] : {std::pair("entrypoint", record.entrypoint),
                                   {"profile", record.profile},
                                   {"analysis_id", record.analysis_id},
                                   {"build_id", record.build_id}}) {
    if (value) {
      counts_.on_fact({key, *value});
    }
  }
}

void foreign_trace::add(const detail::candle::tensor_record& record) {
  const std::string_view name = record.static_id.value_or(record.source.value_or(record.event_id));
  remember(record.event_id, name);
  remember(record.storage_id.value_or(record.event_id), name);
  put(record.step, {.name = name, .dtype = record.dtype, .shape = record.shape});
}

void foreign_trace::add(const detail::candle::operation_record& record) {
  if (rows_ == nullptr) {
    return;
  }
  std::vector<std::string_view> inputs;
  for (const std::string_view id : record.inputs) {
    inputs.push_back(name_behind(id));
  }
  const std::string name(
      record.static_id.value_or(name_behind(record.output.value_or(record.event_id))));
  rows_->add(moment_of(record.step), op_row{name, record.op, inputs, record.duration_ns});
  remember(record.output.value_or(record.event_id), name);
}

void foreign_trace::add(const detail::candle::gradient_record& record) {
  using enum runtime::gradient_state;
  const std::string name = full_name(record.root, record.key);
  tensor_row row{.name = name, .role = role::gradient, .expected = record.expected};
  if (record.state != missing) {
    row.non_finite = record.state == non_finite ? 1 : 0; // at least
  }
  if (record.state == zero) {
    row.l2_norm = 0;
  } else if (record.state == present) {
    row.l2_norm = record.norm;
  }
  put(record.step, row);
}

void foreign_trace::add(const detail::candle::value_record& record) {
  const auto finite = [](double value) {
    return is_finite(value) ? std::optional(value) : std::nullopt;
  };
  put(record.step, {.name = record.static_id.value_or(record.source.value_or(record.event_id)),
                    .non_finite = record.nonfinite_count,
                    .expected = record.expected,
                    .min = finite(record.min),
                    .max = finite(record.max),
                    .abs_max = finite(record.abs_max)});
}

void foreign_trace::add(const detail::candle::edge_record& record) {
  if (rows_ != nullptr) {
    rows_->add(moment_of(record.step),
               edge_row{record.from_static_id, record.to_static_id, record.duration_ns});
  }
}

void foreign_trace::put(std::optional<std::uint64_t> step, const tensor_row& row) {
  counts_.count_site(row.name, row.role);
  // Within a step, the forward pass comes before the gradients.
  const auto order = [](std::optional<std::uint64_t> at, role which) {
    return std::pair(at.value_or(std::numeric_limits<std::uint64_t>::max()), which);
  };
  if (row.non_finite > 0U && !row.expected &&
      (!first_non_finite_ ||
       order(step, row.role) < order(first_non_finite_->step, first_non_finite_->role))) {
    first_non_finite_ = {std::string(row.name), row.role, step};
  }
  if (rows_ != nullptr) {
    rows_->add(moment_of(step), row);
  }
}

moment foreign_trace::moment_of(std::optional<std::uint64_t> step) const noexcept {
  return {0, 0, {}, step, phase_, {}};
}

void foreign_trace::remember(std::string_view id, std::string_view name) {
  if (names_.entries.size() == names_.capacity) {
    names_.entries.clear();
  }
  *names_.find_or_add(id) = name;
}

std::string_view foreign_trace::name_behind(std::string_view id) {
  const std::string* const name = names_.find(id);
  return name != nullptr ? *name : id;
}

void foreign_trace::report(const detail::auditing::auditor& records, assessment& verdict) const {
  if (first_non_finite_) {
    const bool gradient = first_non_finite_->role == role::gradient;
    raise(verdict,
          {.kind = "non_finite",
           .severity = severity::critical,
           .site = first_non_finite_->name,
           .role = first_non_finite_->role,
           .message = "is the first record with a NaN or an infinity.",
           .advice = gradient ? "No recorded value of this step's forward pass had one, so look at "
                                "the backward pass."
                              : "Look at the op that makes it, and at that op's inputs.",
           .phase = phase_},
          first_non_finite_->step);
  }
  report_conflicts(verdict);
  report_idle(records, verdict, false);
  report_idle(records, verdict, true);
}

void report_identity(assessment& verdict) {
  for (const runtime::identity_mismatch& each : verdict.audit.identity_mismatches) {
    raise(verdict, {.kind = "identity_mismatch",
                    .severity = severity::high,
                    .site = std::string(name_of(each.field)),
                    .role = role::scalar,
                    .message = text({"is ", quoted{each.observed}, ", and ", quoted{each.expected},
                                     " was expected."}),
                    .advice = "Check that this trace comes from the build that you mean."});
  }
}

} // namespace tensorvigil::tool
