#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/trace/decode.hpp>

namespace tensorvigil::detail::tracing {

struct analysis_line {
  std::uint64_t id = 0;
  std::optional<std::string> scope;
  analysis result;
  std::uint64_t rows_left_out = 0;
  std::uint64_t findings_left_out = 0;
};

inline std::vector<analysis::cell> decode_row(json_cursor& json) {
  std::vector<analysis::cell> row;
  json.array([&] {
    if (json.null()) {
      row.emplace_back();
    } else if (json.at_text()) {
      row.emplace_back(json.text());
    } else {
      row.emplace_back(json.number());
    }
  });
  return row;
}

inline bool decode(std::string_view key, json_cursor& json, analysis_line& line) {
  analysis& result = line.result;
  if (key == "id") {
    line.id = json.whole();
  } else if (key == "scope") {
    line.scope = json.text();
  } else if (key == "type" || key == "headline") {
    (key == "type" ? result.kind : result.headline) = json.text();
  } else if (key == "notes" || key == "columns") {
    json.array([&] { (key == "notes" ? result.notes : result.columns).push_back(json.text()); });
  } else if (key == "rows") {
    json.array([&] { result.rows.push_back(decode_row(json)); });
  } else if (key == "findings") {
    json.array([&] { decode_object(json, result.findings.emplace_back(), decode_diagnosis); });
  } else if (key == "rows_left_out" || key == "findings_left_out") {
    (key == "rows_left_out" ? line.rows_left_out : line.findings_left_out) = json.whole();
  } else {
    return false;
  }
  return true;
}

/// Refuses a table that is not one.
inline void check_rows(const analysis& result, json_cursor& json) {
  for (const auto& row : result.rows) {
    if (row.size() != result.columns.size()) {
      json.refuse({"a row has ", row.size(), " cells, for ", result.columns.size(), " columns."});
    }
  }
}

} // namespace tensorvigil::detail::tracing
