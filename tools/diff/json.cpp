#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/io/json_builder.hpp>

#include "diff/comparison.hpp"

namespace tensorvigil::tool {
namespace {

using detail::json_builder;

void write_members(json_builder& json, const tensor_comparison& pair) {
  json.field("name", pair.name).field("run_name", pair.run_name);
  json.field("role", pair.role ? std::optional(name_of(*pair.role)) : std::nullopt);
  json.field("step", pair.step).field("scope", pair.scope);
  json.field("dtype", name_of(pair.reference.type)).list("shape", pair.reference.shape);
  json.field("run_dtype", name_of(pair.run.type)).list("run_shape", pair.run.shape);
  json.field("matched_by", name_of(pair.matched_by));
  json.field("compared_on", name_of(pair.compared_on));
  json.field("estimated", pair.compared_on != tensor_comparison::basis::values);
  json.field("departs", pair.departs).field("error", pair.error).field("limit", pair.limit);
  json.field("precision", pair.precision.empty() ? std::nullopt : std::optional(pair.precision));
  json.field("relative_l2", pair.relative_l2).field("cosine", pair.cosine);
  json.field("max_error", pair.max_error).field("max_ulps", pair.max_ulps);
  if (pair.max_error_at) {
    json.list("max_error_at", *pair.max_error_at);
  } else {
    json.field("max_error_at", std::optional<int>());
  }
  json.field("non_finite_mismatches", pair.non_finite_mismatches);
}

void write_members(json_builder& json, const divergence& first) {
  write_members(json, static_cast<const tensor_comparison&>(first));
  const departure& how = first.how;
  json.field("pattern", name_of(how.kind)).field("description", how.description);
  json.field("advice", how.advice).field("axis", how.axis).field("index", how.index);
  json.field("amount", how.amount);
}

void write_members(json_builder& json, const diff_result::unmatched_name& each) {
  json.field("name", each.name).field("count", each.count).field("total", each.total);
}

void write_members(json_builder& json, const diff_result::changed_fact& fact) {
  json.field("key", fact.key).field("reference", fact.reference).field("run", fact.run);
}

void write_members(json_builder& json, const timing_comparison& times) {
  json.field("name", times.name).field("is_step", times.is_step);
  json.field("reference_count", times.reference_count).field("run_count", times.run_count);
  json.field("reference_seconds", times.reference_seconds).field("run_seconds", times.run_seconds);
  json.field("ratio", times.ratio()).field("p_value", times.p_value);
  json.field("adjusted_p_value", times.adjusted_p_value).field("changed", times.changed);
  json.field("regression", times.regression);
}

template <class Item>
void write_list(json_builder& json, const char* key, const std::vector<Item>& items) {
  json.key(key).open('[');
  for (const Item& item : items) {
    write_members(json.open('{'), item);
    json.close('}');
  }
  json.close(']');
}

} // namespace

std::string diff_json(const diff_result& result) {
  std::string out;
  json_builder json(out);
  json.open('{').field("schema", "tensorvigil/diff/1").key("first_divergence");
  if (result.first_divergence) {
    write_members(json.open('{'), *result.first_divergence);
    json.close('}');
  } else {
    json.value(std::optional<int>());
  }
  json.field("order", name_of(result.order));
  json.field("noise", result.noise).field("noise_floor", result.noise_floor);
  write_list(json, "tensors", result.tensors);
  write_list(json, "unmatched_reference", result.unmatched_reference);
  write_list(json, "unmatched_run", result.unmatched_run);
  json.list("unused_entries", result.unused_entries);
  write_list(json, "timings", result.timings);
  write_list(json, "changed_facts", result.changed_facts);
  json.list("notes", result.notes).close('}');
  return out += '\n';
}

} // namespace tensorvigil::tool
