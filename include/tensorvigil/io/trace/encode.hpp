#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/encode_statistics.hpp>
#include <tensorvigil/io/trace/format.hpp>

// The keys of each kind of line, but for its `kind` and `time`.
namespace tensorvigil::detail::tracing {

inline void encode(json_builder& json, const trace_header& header) {
  json.field("schema", trace_schema).field("run", header.run).field("segment", header.segment);
  json.field("began", header.began).field("sampling_rate", header.sampling_rate);
  json.field("statistics_only", header.statistics_only).list("detectors", header.detectors);
}

inline void encode_context(json_builder& json, const run_state& run) {
  json.unless<std::uint64_t>("request", run.request, 0).given("scope", run.scope);
  json.unless("watched", run.watched, true);
  json.given("learning_rate", run.learning_rate).given("loss_scale", run.loss_scale);
}

/// `whole` is false in a step whose tensors the trace leaves out.
inline void encode_position(json_builder& json, const run_state& run, bool whole) {
  json.field("step", run.step).unless<std::uint64_t>("request", run.request, 0);
  json.unless("phase", name_of(run.phase), name_of(phase::training));
  json.unless("clipped", run.clipped, false).unless("sampled", run.sampled && whole, true);
}

inline void encode(json_builder& json, expect expected) {
  if (expected == expect::nothing) {
    return;
  }
  json.key("expected").open('[');
  for (const non_finite_kind& kind : non_finite_kinds) {
    if (includes(expected, kind.flag)) {
      json.value(kind.key);
    }
  }
  json.close(']');
}

inline void encode(json_builder& json, axis_set varying) {
  if (varying.empty()) {
    return;
  }
  json.key("varying_axes").open('[');
  for (int axis = axis_set::lowest; axis <= axis_set::highest; ++axis) {
    if (varying.lists(axis)) {
      json.value(axis);
    }
  }
  json.close(']');
}

inline void encode(json_builder& json, const root_cause& cause) {
  json.key("cause").open('{').field("mechanism", name_of(cause.mechanism));
  json.unless<std::string_view>("op", cause.op, "")
      .unless<std::string_view>("input", cause.input, "");
  if (cause.row) {
    json.list("row", *cause.row);
  }
  json.given("channel", cause.channel).given("slot", cause.slot);
  json.given("scale_exponent", cause.scale_exponent).close('}');
}

inline void encode(json_builder& json, const tensor_event& event) {
  json.field("site", event.site.name).field("role", name_of(event.site.role));
  json.field("dtype", name_of(event.layout.type)).list("shape", event.layout.shape);
  json.unless("contiguous", event.contiguous, true);
  json.unless<std::string_view>("device", event.device, "");
  if (event.faulty()) {
    json.unless<std::string_view>("note", event.note, "");
    if (event.cause != nullptr) {
      encode(json, *event.cause);
    }
  }

  const hints& hint = event.hints;
  json.given("channel_axis", hint.channel_axis);
  json.unless("activation", name_of(hint.kind), name_of(activation_kind::unknown));
  json.unless("unscaled", hint.unscaled, false).given("trainable", hint.trainable);
  json.unless("intermediate", hint.intermediate, false);
  encode(json, hint.varying_axes);
  encode(json, hint.expected);
  encode(json, event.stats, event.run.statistics_only);
}

inline void encode(json_builder& json, const scalar_event& event) {
  json.field("site", event.site.name).field("is", name_of(event.kind)).field("value", event.value);
  encode(json, event.expected);
}

inline void encode(json_builder& json, const op_event& event) {
  json.field("name", event.op.name).field("type", event.op.type).list("inputs", event.op.inputs);
  json.given("nanoseconds", event.op.nanoseconds);
  json.unless<std::string_view>("device", event.op.device, "");
}

inline void encode(json_builder& json, const edge_event& event) {
  json.field("from", event.edge.from).field("to", event.edge.to);
  json.field("nanoseconds", event.edge.nanoseconds);
}

inline void encode(json_builder& json, const activity_event& event) {
  const activity_info& done = event.activity;
  json.field("is", name_of(done.kind)).field("name", done.name);
  json.field("nanoseconds", done.nanoseconds).given("bytes", done.bytes);
  json.unless<std::string_view>("device", done.device, "");
}

inline void encode(json_builder& json, const collective_event& event) {
  const collective_info& next = event.collective;
  json.field("name", next.name).field("type", next.type);
  if (next.layout) {
    json.field("dtype", name_of(next.layout->type)).list("shape", next.layout->shape);
  }
  json.unless<std::string_view>("group", next.group, "");
}

inline void encode(json_builder& json, const skip_event& event) {
  json.field("site", event.site.name).field("role", name_of(event.site.role));
  json.field("reason", name_of(event.reason));
}

inline void encode(json_builder& json, const step_event& event) {
  json.unless("skipped", event.skipped, false);
}

inline void encode(json_builder& /*json*/, const resume_event& /*event*/) noexcept {}
inline void encode(json_builder& /*json*/, const end_event& /*event*/) noexcept {}

/// The members that a detector writes.
inline void encode_diagnosis(json_builder& json, const finding& found) {
  json.field("type", found.kind).field("severity", name_of(found.severity));
  json.field("site", found.site).field("role", name_of(found.role));
  if (found.index) {
    json.list("index", *found.index);
  }
  json.field("message", found.message).field("advice", found.advice).key("evidence").open('{');
  for (const measurement& each : found.evidence) {
    json.field(each.name, each.value);
  }
  json.close('}');
  if (found.cause) {
    encode(json, *found.cause);
  }
}

inline void encode(json_builder& json, const std::vector<history_entry>& history) {
  if (history.empty()) {
    return;
  }
  json.key("history").open('[');
  for (const history_entry& each : history) {
    json.open('{').field("step", each.step).field("site", each.site);
    json.field("role", name_of(each.role)).given("figure", each.figure);
    json.unless<std::uint64_t>("non_finite", each.non_finite, 0).close('}');
  }
  json.close(']');
}

/// All but its history.
inline void encode(json_builder& json, const finding& found) {
  json.field("step", found.step).unless("phase", name_of(found.phase), name_of(phase::training));
  json.field("id", found.id).unless<std::string_view>("detector", found.detector, "");
  encode_diagnosis(json, found);
  json.given("scope", found.scope).field("echoes", found.echoes);
  json.field("last_step", found.last_step).list("echo_sites", found.echo_sites);
  json.unless<std::string_view>("bundle", found.bundle, "");
}

} // namespace tensorvigil::detail::tracing
