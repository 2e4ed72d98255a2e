#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <string>
#include <variant>
#include <vector>

#include "summary/phrases.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using namespace phrases;

constexpr std::size_t max_rows = 8;
constexpr std::size_t max_columns = 9;

std::string cell_text(const analysis::cell& cell) {
  if (const auto* const figure = std::get_if<double>(&cell)) {
    const bool count = std::abs(*figure) < 1e15 && *figure == std::floor(*figure);
    return text({detail::number{detail::bits_of(*figure), count ? 15 : 4}});
  }
  const auto* const words = std::get_if<std::string>(&cell);
  return words != nullptr ? *words : "-";
}

/// The first row is the heading.
void drop_empty_columns(std::vector<std::vector<std::string>>& rows) {
  for (std::size_t column = rows[0].size(); column-- > 0;) {
    const auto is_empty = [&](const std::vector<std::string>& row) {
      return column >= row.size() || row[column] == "-";
    };
    if (!std::all_of(rows.begin() + 1, rows.end(), is_empty)) {
      continue;
    }
    for (std::vector<std::string>& row : rows) {
      if (column < row.size()) {
        row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
      }
    }
  }
}

} // namespace

std::string analysis_text(const placed_analysis& placed, const assessment& verdict) {
  const analysis& result = placed.result;
  std::string out = heading(text(
      {"Analysis: ", result.kind, " at step ", placed.step,
       origin(placed.scope, placed.run, placed.joint, verdict),
       placed.others != 0 ? text({" (", placed.others, " more of its kind not shown)"}) : ""}));
  out += result.headline.empty() ? "" : line({"  ", result.headline});
  for (const std::string& note : result.notes) {
    out += line({"  ", note});
  }
  const std::size_t shown = std::min(result.rows.size(), max_rows);
  std::vector<std::vector<std::string>> rows = {result.columns};
  for (std::size_t row = 0; row < shown; ++row) {
    std::ranges::transform(result.rows[row], std::back_inserter(rows.emplace_back()), cell_text);
  }
  drop_empty_columns(rows);
  const std::size_t hidden = rows[0].size() - std::min(rows[0].size(), max_columns);
  for (std::vector<std::string>& row : rows) {
    row.resize(std::min(row.size(), max_columns));
  }
  out += shown == 0 ? "" : table("    ", rows);
  if (shown != 0 && hidden != 0) {
    out += line({"  And ", counted(hidden, "more column"), ", which --json and the report have."});
  }
  if (shown < result.rows.size()) {
    out +=
        line({"  And ", counted(result.rows.size() - shown, "more row"), ", which --json lists."});
  }
  if (placed.rows_left_out != 0) {
    out += line({"  The trace had no room for ", counted(placed.rows_left_out, "more row"), "."});
  }
  return out;
}

} // namespace tensorvigil::tool
