#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/encode.hpp>

namespace tensorvigil::detail::tracing {

inline void encode_row(json_builder& json, const std::vector<analysis::cell>& row,
                       std::size_t width) {
  json.open('[');
  for (std::size_t column = 0; column < width; ++column) {
    const analysis::cell* const cell = column < row.size() ? &row[column] : nullptr;
    if (const auto* const words = std::get_if<std::string>(cell)) {
      json.value(*words);
    } else {
      const auto* const figure = std::get_if<double>(cell);
      json.value(figure != nullptr ? std::optional(*figure) : std::nullopt);
    }
  }
  json.close(']');
}

/// Lists the first `least` items, and then as many as fit in `room`, which it reduces. Gives how
/// many are left out.
std::size_t encode_first(json_builder& json, const auto& items, std::size_t least,
                         std::size_t& room, const auto& encode_item) {
  std::size_t count = 0;
  json.open('[');
  for (; count < items.size(); ++count) {
    std::string trial;
    json_builder aside(trial);
    encode_item(aside, items[count]);
    if (trial.size() >= room && count >= least) {
      break;
    }
    room -= std::min(room, trial.size() + 1);
    encode_item(json, items[count]);
  }
  json.close(']');
  return items.size() - count;
}

/// The findings and the rows are cut, so that the line has about `max_bytes` at most.
inline void encode(json_builder& json, const analysis_event& event, std::size_t max_bytes) {
  const analysis& result = event.result;
  std::vector<std::string> columns = result.columns;
  for (const auto& row : result.rows) {
    while (columns.size() < row.size()) {
      columns.push_back(text({"column_", columns.size() + 1}));
    }
  }
  const std::size_t start = json.size();
  json.given("scope", event.run.scope).field("type", result.kind);
  json.field("headline", result.headline).list("notes", result.notes).list("columns", columns);

  constexpr std::size_t other_keys = 256;
  std::size_t room = max_bytes - std::min(max_bytes, json.size() - start + other_keys);
  const std::size_t for_rows = room / 2;
  room -= for_rows;
  const std::size_t findings_cut = encode_first(json.key("findings"), result.findings, 1, room,
                                                [](json_builder& out, const finding& found) {
                                                  encode_diagnosis(out.open('{'), found);
                                                  out.close('}');
                                                });
  room += for_rows;
  const std::size_t rows_cut =
      encode_first(json.key("rows"), result.rows, 0, room, [&](json_builder& out, const auto& row) {
        encode_row(out, row, columns.size());
      });
  json.unless<std::uint64_t>("findings_left_out", event.findings_left_out + findings_cut, 0);
  json.unless<std::uint64_t>("rows_left_out", event.rows_left_out + rows_cut, 0);
}

} // namespace tensorvigil::detail::tracing
