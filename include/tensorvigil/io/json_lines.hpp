#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>

namespace tensorvigil::detail {

/// Gives the lines that are there to `read`, which answers with its cursor's fault. A last line
/// that is cut off, as a killed writer leaves it, goes to `warn`; unless it is also the first. It
/// stops early once `paused` is set.
std::optional<failure> read_json_lines(line_reader& lines, bool growing, const auto& read,
                                       const auto& warn, const bool& paused = false) {
  while (const std::optional<std::string_view> line = lines.next(growing)) {
    const std::optional<json_cursor::fault> fault = read(*line);
    if (!fault && paused) {
      break;
    }
    if (!fault) {
      continue;
    }
    failure cause = lines.at_line(fault->reason);
    const bool torn = fault->cut_off && line->starts_with('{') && lines.lines_given() > 1;
    if (!torn || lines.next()) {
      append(cause.place, {", column ", fault->offset + 1});
      return cause;
    }
    cause.reason = "the last line is cut off. All before it was read.";
    warn(cause);
  }
  return lines.failed();
}

} // namespace tensorvigil::detail
