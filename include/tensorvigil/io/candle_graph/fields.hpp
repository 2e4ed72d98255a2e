#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <tensorvigil/io/candle_graph/records.hpp>

// The keys of each record, in their written order. The reader and the writer share this.
namespace tensorvigil::detail::candle {

enum class presence : std::uint8_t {
  required,
  defaulted, ///< always written
  optional   ///< left out when unset, and null reads as unset
};

struct field {
  std::string_view key;
  candle::presence presence;
};

struct record_names {
  std::string_view kind;
  std::string_view array; ///< in a document
};

template <class Record>
inline constexpr record_names names_of = {"meta", "run"};
template <>
inline constexpr record_names names_of<tensor_record> = {"tensor", "tensors"};
template <>
inline constexpr record_names names_of<operation_record> = {"operation", "operations"};
template <>
inline constexpr record_names names_of<gradient_record> = {"gradient", "gradients"};
template <>
inline constexpr record_names names_of<value_record> = {"value", "values"};
template <>
inline constexpr record_names names_of<edge_record> = {"edge_timing", "edge_timings"};

template <class Given, class Record>
concept is = std::same_as<std::remove_const_t<Given>, Record>;

void each_field(is<run_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"entrypoint", required}, record.entrypoint);
  visit({"profile", required}, record.profile);
  visit({"cargo_features", defaulted}, record.cargo_features);
  visit({"cfg", defaulted}, record.cfg);
  visit({"analysis_id", optional}, record.analysis_id);
  visit({"build_id", optional}, record.build_id);
  visit({"phase", optional}, record.phase);
}

void each_field(is<tensor_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"event_id", required}, record.event_id);
  visit({"static_id", optional}, record.static_id);
  visit({"source", optional}, record.source);
  visit({"step", optional}, record.step);
  visit({"shape", required}, record.shape);
  visit({"dtype", required}, record.dtype);
  visit({"device", required}, record.device);
  visit({"contiguous", required}, record.contiguous);
  visit({"requires_grad", required}, record.requires_grad);
  visit({"storage_id", optional}, record.storage_id);
  visit({"varying_axes", optional}, record.varying_axes);
}

void each_field(is<operation_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"event_id", required}, record.event_id);
  visit({"op", required}, record.op);
  visit({"static_id", optional}, record.static_id);
  visit({"source", optional}, record.source);
  visit({"inputs", defaulted}, record.inputs);
  visit({"output", optional}, record.output);
  visit({"step", optional}, record.step);
  visit({"duration_ns", optional}, record.duration_ns);
}

void each_field(is<gradient_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"event_id", required}, record.event_id);
  visit({"root", required}, record.root);
  visit({"key", required}, record.key);
  visit({"state", required}, record.state);
  visit({"step", optional}, record.step);
  visit({"norm", optional}, record.norm);
  visit({"expected", optional}, record.expected);
}

void each_field(is<value_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"event_id", required}, record.event_id);
  visit({"static_id", optional}, record.static_id);
  visit({"source", optional}, record.source);
  visit({"step", optional}, record.step);
  visit({"min", required}, record.min);
  visit({"max", required}, record.max);
  visit({"abs_max", required}, record.abs_max);
  visit({"nonfinite_count", defaulted}, record.nonfinite_count);
  visit({"saturated_count", defaulted}, record.saturated_count);
  visit({"expected", optional}, record.expected);
}

void each_field(is<edge_record> auto& record, const auto& visit) {
  using enum presence;
  visit({"event_id", required}, record.event_id);
  visit({"from_static_id", required}, record.from_static_id);
  visit({"to_static_id", required}, record.to_static_id);
  visit({"duration_ns", required}, record.duration_ns);
  visit({"step", optional}, record.step);
}

} // namespace tensorvigil::detail::candle
