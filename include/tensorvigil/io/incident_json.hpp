#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/incident.hpp>
#include <tensorvigil/core/op_call.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/encode.hpp>

// The incident.json of a bundle. docs/actions.md describes it.
namespace tensorvigil::detail {

inline constexpr std::string_view incident_schema = "tensorvigil/incident/1";

struct bundled_array {
  std::string_view name;
  const tensor_data* values = nullptr;
  std::optional<input_kind> kind = {}; ///< empty for the output
  std::string file = {};
  std::string absent = {}; ///< why there is no such file, if there is none
};

struct incident_record {
  const finding& found;
  const run_details& run;
  const limits& bounds;
  const op_call* op;
  std::vector<bundled_array> arrays = {}; ///< the output, and then the op's inputs
  std::vector<std::string> stack = {};
  std::string_view config = {}; ///< as JSON
};

inline void encode(json_builder& json, const bundled_array& array) {
  json.open('{').field("name", array.name);
  if (array.kind) {
    json.field("kind", name_of(*array.kind));
  }
  if (array.values != nullptr) {
    const tensor_layout& layout = array.values->layout();
    json.field("dtype", name_of(layout.type)).list("shape", layout.shape);
  }
  const bool saved = array.absent.empty();
  json.field(saved ? "file" : "absent", saved ? array.file : array.absent).close('}');
}

inline void encode_op(json_builder& json, const incident_record& record) {
  json.key("op").open('{').field("type", record.op->type).key("attributes").open('{');
  for (const op_attribute& each : record.op->attributes) {
    json.field(each.name, each.value);
  }
  json.close('}').key("inputs").open('[');
  for (std::size_t i = 1; i < record.arrays.size(); ++i) {
    encode(json, record.arrays[i]);
  }
  json.close(']').close('}');
}

inline void encode_settings(json_builder& json, const run_details& run, const limits& bounds) {
  json.key("run").open('{').field("learning_rate", run.learning_rate);
  json.field("loss_scale", run.loss_scale).key("facts").open('{');
  for (const run_fact& fact : run.facts) {
    json.field(fact.key, fact.value);
  }
  json.close('}').close('}').key("limits").open('{');
  json.field("max_sites", bounds.max_sites).field("max_findings", bounds.max_findings);
  json.field("max_actions_per_minute", bounds.max_actions_per_minute);
  json.field("max_saved_bytes", bounds.max_saved_bytes);
  json.field("sampling_rate", bounds.sampling_rate);
  json.field("statistics_only", bounds.statistics_only).close('}');
}

/// Indented, since people read it.
inline std::string incident_json(const incident_record& record) {
  std::string compact;
  json_builder json(compact);
  json.open('{').field("schema", incident_schema).key("finding").open('{');
  tracing::encode(json, record.found);
  tracing::encode(json, record.found.history);
  encode(json.close('}').key("output"), record.arrays.front());
  if (record.op != nullptr) {
    encode_op(json, record);
  }
  json.list("stack", record.stack);
  encode_settings(json, record.run, record.bounds);
  json.close('}');

  auto root = nlohmann::ordered_json::parse(compact, nullptr, false);
  if (!record.config.empty()) {
    root["config"] = nlohmann::ordered_json::parse(record.config, nullptr, false);
  }
  return root.dump(2) + '\n';
}

} // namespace tensorvigil::detail
