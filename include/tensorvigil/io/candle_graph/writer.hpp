#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/io/candle_graph/fields.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/encode.hpp>

namespace tensorvigil::detail::candle {

template <class T>
void encode_field(json_builder& json, const field& what, const T& member) {
  if constexpr (std::same_as<T, axis_set>) {
    tracing::encode(json, member);
  } else if constexpr (std::same_as<T, runtime::gradient_state>) {
    json.field(what.key, name_of(member));
  } else if constexpr (std::same_as<T, std::optional<double>>) {
    json.given(what.key, member && is_finite(*member) ? member : std::nullopt);
  } else if constexpr (requires { member.has_value(); }) {
    if (!member && what.presence == presence::required) {
      json.field(what.key, "unknown");
    }
    json.given(what.key, member);
  } else if constexpr (std::same_as<T, bool>) {
    if (member || what.presence != presence::optional) {
      json.field(what.key, member);
    }
  } else if constexpr (!std::same_as<T, std::string_view> && requires { member.begin(); }) {
    json.list(what.key, member);
  } else {
    json.field(what.key, member);
  }
}

/// A record as one object of a document, or as one line without its end. `version`, 1 to 3,
/// only names the schema: candle-graph reads and writes every key under each.
template <class Record>
void encode(std::string& out, const Record& record, int version, bool as_line) {
  json_builder json(out);
  json.open('{');
  if (as_line) {
    json.field("kind", names_of<Record>.kind);
  }
  if (as_line && std::same_as<Record, run_record>) {
    json.field("schema", candle_graph_schemas[version - 1]);
  }
  each_field(record,
             [&](const field& what, const auto& member) { encode_field(json, what, member); });
  json.close('}');
}

} // namespace tensorvigil::detail::candle
