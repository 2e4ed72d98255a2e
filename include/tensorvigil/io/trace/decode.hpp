#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/trace/format.hpp>

// The parts of lines. A function that takes a key says whether it was one of its own.
namespace tensorvigil::detail::tracing {

/// Where a line says that the run stood.
struct position {
  std::uint64_t step = 0;
  std::uint64_t request = 0;
  tensorvigil::phase phase = tensorvigil::phase::training;
  bool clipped = false;
  bool sampled = true;
  std::optional<std::uint64_t> time;
};

inline bool decode(std::string_view key, json_cursor& json, position& at) {
  if (key == "step") {
    at.step = json.whole();
  } else if (key == "request") {
    at.request = json.whole();
  } else if (key == "phase") {
    at.phase = json.choice(phase::inference);
  } else if (key == "clipped") {
    at.clipped = json.boolean();
  } else if (key == "sampled") {
    at.sampled = json.boolean();
  } else if (key == "time") {
    at.time = json.whole();
  } else {
    return false;
  }
  return true;
}

inline axes decode_axes(json_cursor& json) {
  axes values;
  json.array([&] { values.push_back(json.integer()); });
  if (values.truncated()) {
    json.refuse({"it has more than ", max_rank, " axes."});
  }
  return values;
}

inline int decode_small_integer(json_cursor& json) {
  return static_cast<int>(std::clamp<std::int64_t>(json.integer(), -1'000'000, 1'000'000));
}

inline expect decode_expected(json_cursor& json) {
  expect all = expect::nothing;
  json.array([&] {
    const auto* const kind =
        std::ranges::find(non_finite_kinds, json.text(), &non_finite_kind::key);
    if (kind == std::end(non_finite_kinds)) {
      json.refuse({"it may list nan, +inf and -inf."});
    } else {
      all = all | kind->flag;
    }
  });
  return all;
}

inline bool decode(std::string_view key, json_cursor& json, hints& hint) {
  if (key == "channel_axis") {
    hint.channel_axis = decode_small_integer(json);
  } else if (key == "activation") {
    hint.kind = json.choice(activation_kind::tanh);
  } else if (key == "expected") {
    hint.expected = decode_expected(json);
  } else if (key == "unscaled") {
    hint.unscaled = json.boolean();
  } else if (key == "intermediate") {
    hint.intermediate = json.boolean();
  } else if (key == "trainable") {
    hint.trainable = json.boolean();
  } else if (key == "varying_axes") {
    json.array([&] { hint.varying_axes.insert(decode_small_integer(json)); });
  } else {
    return false;
  }
  return true;
}

inline bool decode(std::string_view key, json_cursor& json, trace_header& header) {
  if (key == "run") {
    header.run = json.text();
  } else if (key == "segment") {
    header.segment = json.whole();
  } else if (key == "began") {
    header.began = json.whole();
  } else if (key == "sampling_rate") {
    header.sampling_rate = json.number();
  } else if (key == "statistics_only") {
    header.statistics_only = json.boolean();
  } else if (key == "detectors") {
    json.array([&] { header.detectors.push_back(json.text()); });
  } else {
    return false;
  }
  return true;
}

/// Reads a nested object with `own(key, json, into)`, and passes over the keys that are not its
/// own.
void decode_object(json_cursor& json, auto& into, const auto& own) {
  json.object([&](std::string_view key) {
    if (!own(key, json, into)) {
      json.skip();
    }
  });
}

inline bool decode_cause(std::string_view key, json_cursor& json, root_cause& cause) {
  if (key == "mechanism") {
    cause.mechanism = json.choice(last_mechanism);
  } else if (key == "op" || key == "input") {
    (key == "op" ? cause.op : cause.input) = json.text();
  } else if (key == "row") {
    cause.row = decode_axes(json);
  } else if (key == "channel" || key == "slot") {
    (key == "slot" ? cause.slot : cause.channel) = json.integer();
  } else if (key == "scale_exponent") {
    cause.scale_exponent = decode_small_integer(json);
  } else {
    return false;
  }
  return true;
}

inline bool decode_history(std::string_view key, json_cursor& json, history_entry& entry) {
  if (key == "step" || key == "non_finite") {
    (key == "step" ? entry.step : entry.non_finite) = json.whole();
  } else if (key == "site") {
    entry.site = json.text();
  } else if (key == "role") {
    entry.role = json.choice(role::scalar);
  } else if (key == "figure") {
    entry.figure = json.number();
  } else {
    return false;
  }
  return true;
}

/// The members that a detector writes.
inline bool decode_diagnosis(std::string_view key, json_cursor& json, finding& found) {
  if (key == "type") {
    found.kind = json.text();
  } else if (key == "severity") {
    found.severity = json.choice(severity::critical);
  } else if (key == "site") {
    found.site = json.text();
  } else if (key == "role") {
    found.role = json.choice(role::scalar);
  } else if (key == "index") {
    found.index = decode_axes(json);
  } else if (key == "message" || key == "advice") {
    (key == "message" ? found.message : found.advice) = json.text();
  } else if (key == "evidence") {
    json.object([&](std::string_view name) {
      found.evidence.push_back({std::string(name), json.number()});
    });
  } else if (key == "cause") {
    decode_object(json, found.cause.emplace(), decode_cause);
  } else {
    return false;
  }
  return true;
}

inline bool decode(std::string_view key, json_cursor& json, finding& found) {
  if (key == "id") {
    found.id = json.whole();
  } else if (key == "detector") {
    found.detector = json.text();
  } else if (key == "scope") {
    found.scope = json.text();
  } else if (key == "echoes") {
    found.echoes = json.whole();
  } else if (key == "last_step") {
    found.last_step = json.whole();
  } else if (key == "echo_sites") {
    json.array([&] { found.echo_sites.push_back(json.text()); });
  } else if (key == "history") {
    json.array([&] { decode_object(json, found.history.emplace_back(), decode_history); });
  } else if (key == "bundle") {
    found.bundle = json.text();
  } else {
    return decode_diagnosis(key, json, found);
  }
  return true;
}

/// Empty if `schema` is the one that this version reads.
inline std::string schema_problem(const std::optional<std::string>& schema) {
  if (schema == trace_schema) {
    return {};
  }
  const bool ours = schema && schema->starts_with(trace_schema.substr(0, trace_schema.size() - 1));
  return text(
      {"the schema is ",
       schema ? fragment(quoted{std::string_view(*schema).substr(0, 60)}) : fragment("missing"),
       ", and this version reads ", quoted{trace_schema},
       ours ? ". Use a later tensorvigil." : "."});
}

} // namespace tensorvigil::detail::tracing
