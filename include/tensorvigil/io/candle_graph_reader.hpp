#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <tensorvigil/io/candle_graph/parser.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_lines.hpp>
#include <tensorvigil/io/line_reader.hpp>

namespace tensorvigil::detail {

namespace candle {

inline std::optional<failure> read_document(line_reader& lines, parser& records) {
  const std::uint64_t first_line = lines.number() + 1;
  const std::string_view source = lines.rest();
  const auto fault = lines.failed() ? std::nullopt : records.read_document(source);
  if (!fault) {
    return lines.failed();
  }
  const std::string_view before = source.substr(0, fault->offset);
  const auto line = first_line + static_cast<std::uint64_t>(std::ranges::count(before, '\n'));
  const std::size_t column = before.size() - before.rfind('\n');
  return failure{lines.path(), text({"line ", line, ", column ", column}), fault->reason};
}

} // namespace candle

/// Reads `candle-graph/runtime/1` to `/3`, as a document or as JSON Lines. A failure rejects the
/// whole trace, though the sink has had the records before it.
[[nodiscard]] inline std::optional<failure>
read_candle_graph(line_reader& lines, candle::record_sink& sink, std::vector<failure>& warnings) {
  const std::optional<std::string_view> first = lines.next();
  if (!first) {
    return lines.failed().value_or(failure{lines.path(), "", "is empty."});
  }
  lines.put_back();
  candle::parser records(sink);
  if (!detail::peek_text(*first, "kind")) {
    return candle::read_document(lines, records);
  }
  std::optional<failure> failed = read_json_lines(
      lines, false, [&](std::string_view line) { return records.read_line(line); },
      [&](const failure& warning) { warnings.push_back(warning); });
  if (!failed && !records.has_run()) {
    return failure{lines.path(), "", "has no \"meta\" line, which names the schema and the run."};
  }
  return failed;
}

} // namespace tensorvigil::detail
