#include "report/curves.hpp"

#include <algorithm>
#include <cmath>

namespace tensorvigil::tool::page {

bool curves::add(const moment& when, const scalar_row& row, bool expected) {
  const line_key<std::string_view> key = {row.kind, row.name, when.phase,
                                          std::min(when.run, max_starts - 1)};
  auto found = lines_.find(key);
  if (found == lines_.end()) {
    if (lines_.size() == max_lines) {
      return false;
    }
    found = lines_.emplace(key, track{}).first;
  }
  const std::size_t capacity = points.share(lines_.size());
  if (std::isfinite(row.value)) {
    found->second.add(*when.step, row.value, row.value, capacity);
  } else {
    found->second.add_non_finite(*when.step, expected, capacity);
  }
  return true;
}

void curves::write(json_stream& out) {
  out.open('[');
  for (auto& [key, line] : lines_) {
    const auto& [kind, name, during, run] = key;
    out.open('{').key("name").text(name).key("phase").text(name_of(during));
    out.key("validation").flag(kind == scalar_kind::validation_loss);
    out.key("run").whole(run).key("and_later").flag(run == max_starts - 1);
    line.write(out.key("track"), points.share(lines_.size()), 7);
    out.close('}');
  }
  out.close(']');
}

} // namespace tensorvigil::tool::page
