#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <tensorvigil/analyze/sanitizer/result.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::sanitizing {

/// One flag for each element of a tensor, in row-major order.
using element_set = std::vector<bool>;

inline std::size_t row_length(const axes& shape) noexcept {
  std::int64_t length = 1;
  for (const std::int64_t extent : shape) {
    length = extent > 1 ? extent : length;
  }
  return static_cast<std::size_t>(length);
}

inline std::string counted(std::uint64_t count, const char* noun) {
  return text({count, " ", noun, count == 1 ? "" : "s"});
}

/// Fills in the count, the ends and the pattern, and gives them in words.
inline std::string locate(const element_set& set, const axes& shape, defect& out) {
  const std::size_t length = row_length(shape);
  std::size_t first = 0;
  std::size_t last = 0;
  bool whole_rows = true;
  bool equal_rows = length < set.size();
  for (std::size_t i = 0; i < set.size(); ++i) {
    if (set[i]) {
      first = out.count++ == 0 ? i : first;
      last = i;
    }
    whole_rows = whole_rows && set[i] == set[i - i % length];
    equal_rows = equal_rows && set[i] == set[i % length];
  }
  if (out.count == 0) {
    return {};
  }
  out.first = unravel(first, shape);
  out.last = unravel(last, shape);

  const auto as = [&](defect_pattern pattern, const std::string& words) {
    out.pattern = pattern;
    return text({words, out.count == 1 ? ", at " : ", from ", *out.first});
  };
  const std::uint64_t per_row = out.count / (set.size() / length);
  if (out.count == set.size()) {
    return as(defect_pattern::all, "every element");
  }
  if (first == set.size() - 1) {
    return as(defect_pattern::last_element, "its last element");
  }
  if (whole_rows) {
    return as(defect_pattern::whole_rows, counted(out.count / length, "whole row"));
  }
  if (equal_rows && first + per_row == length) {
    return as(defect_pattern::row_tails,
              text({"the last ", per_row == 1 ? "element" : counted(per_row, "element"),
                    " of each row"}));
  }
  if (equal_rows) {
    return as(defect_pattern::columns, counted(per_row, "whole column"));
  }
  if (first + out.count == set.size()) {
    return as(defect_pattern::tail, text({"its last ", out.count, " elements"}));
  }
  return as(defect_pattern::scattered, text({out.count, " of ", set.size(), " elements"}));
}

} // namespace tensorvigil::detail::sanitizing
