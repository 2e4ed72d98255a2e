#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/check_status.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class defect_kind : std::uint8_t {
  unwritten,
  uninitialised_read, ///< the result depends on what an output held before
  padding_leak,       ///< the result depends on padding
  stray_write,        ///< padding was written
  changed_constant    ///< an input, or a tensor that was declared constant
};

constexpr std::string_view name_of(defect_kind kind) noexcept {
  constexpr const char* names[] = {"unwritten", "uninitialised_read", "padding_leak", "stray_write",
                                   "changed_constant"};
  return names[static_cast<int>(kind)];
}

/// How the elements at fault lie. A row runs along the last axis that is longer than 1.
enum class defect_pattern : std::uint8_t {
  all,
  last_element,
  whole_rows,
  row_tails, ///< the same last elements of every row
  columns,
  tail,
  scattered
};

constexpr std::string_view name_of(defect_pattern pattern) noexcept {
  constexpr const char* names[] = {"all",     "last_element", "whole_rows", "row_tails",
                                   "columns", "tail",         "scattered"};
  return names[static_cast<int>(pattern)];
}

struct defect {
  defect_kind kind = defect_kind::unwritten;
  std::string tensor = {};
  std::string source = {};        ///< the tensor whose poison reached this one, if any did
  std::uint64_t count = 0;        ///< of elements
  std::optional<axes> first = {}; ///< `first` and `last` are empty for a stray write
  std::optional<axes> last = {};
  bool exact = true; ///< if not, `count` is a lower bound, and `first` and `last` enclose them
  std::optional<defect_pattern> pattern = {};
  std::optional<std::int64_t> offset = {}; ///< of the first stray write, in elements from index 0
  std::string message = {};                ///< worded to follow the tensor's name
};

struct sanitizer_result {
  check_status status = check_status::passed;
  std::string reason = {}; ///< why it was refused, or what it could not tell
  std::vector<defect> defects = {};
  std::uint64_t other_nans = 0; ///< NaNs in the results that were not traced to poison
  std::uint64_t runs = 0;       ///< of the kernel

  [[nodiscard]] bool passed() const noexcept {
    return status == check_status::passed;
  }

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::sanitizing {

inline sanitizer_result refusal(std::string_view tensor, std::string_view why) {
  return {check_status::refused, text({quoted{tensor}, " cannot be checked: ", why, "."})};
}

inline finding finding_for(const defect& found) {
  constexpr const char* advice[] = {
      "Check the kernel's loop bounds, and the remainder after its last full vector or tile.",
      "Clear the output, or have the first term assign to it. A factor of 0 does not clear a NaN.",
      "Bound or mask the loads past the end of a row. A factor of 0 does not mask a NaN.",
      "Bound or mask the last store, and check the strides that the kernel was given.",
      "Look for an in-place op on it, or for a buffer that shares or borders its memory."};
  finding out{.kind = std::string(name_of(found.kind)),
              .severity = severity::high,
              .site = found.tensor,
              .index = found.exact ? found.first : std::nullopt,
              .message = found.message,
              .advice = advice[static_cast<int>(found.kind)]};
  out.add_evidence(found.exact ? "count" : "least_count", static_cast<double>(found.count));
  if (found.offset) {
    out.add_evidence("offset", static_cast<double>(*found.offset));
  }
  return out;
}

} // namespace detail::sanitizing

inline analysis sanitizer_result::to_analysis() const {
  using detail::text;
  analysis out{.kind = "sanitizer",
               .columns = {"tensor", "defect", "count", "first", "pattern", "description"}};
  for (const defect& each : defects) {
    using cell = analysis::cell;
    out.rows.push_back(
        {each.tensor, std::string(name_of(each.kind)), static_cast<double>(each.count),
         each.first ? cell(text({*each.first})) : cell(),
         each.pattern ? cell(std::string(name_of(*each.pattern))) : cell(), each.message});
    out.findings.push_back(detail::sanitizing::finding_for(each));
  }
  if (defects.empty()) {
    out.headline = passed() ? "The sanitizer found no defect."
                            : text({"The check was ", name_of(status), ". ", reason});
  } else {
    out.headline = text({detail::quoted{defects[0].tensor}, " ", defects[0].message, "."});
    if (!reason.empty()) {
      out.notes.push_back(reason);
    }
  }
  if (other_nans != 0) {
    out.notes.push_back(text({"NaNs in the results that were not traced to poison: ", other_nans}));
  }
  return out;
}

} // namespace tensorvigil
