#pragma once

#include <string>
#include <variant>
#include <vector>

#include <tensorvigil/core/finding.hpp>

namespace tensorvigil {

/// What an analysis found, in the one form that traces, `summary` and the report know. A typed
/// result converts itself with `to_analysis()`, and `debug.record(result)` takes either.
struct analysis {
  /// A figure that was not measured, a figure, or text.
  using cell = std::variant<std::monostate, double, std::string>;

  std::string kind = {};     ///< such as "gradient_check"
  std::string headline = {}; ///< the result, in a sentence or two
  std::vector<std::string> notes = {};
  std::vector<std::string> columns = {};    ///< in `snake_case`, as they are keys in JSON
  std::vector<std::vector<cell>> rows = {}; ///< a cell for each column; the most telling row first
  std::vector<finding> findings = {};       ///< which `detect::failed_check` raises
};

} // namespace tensorvigil
