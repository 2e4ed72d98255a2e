#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <tensorvigil/analyze/sanitizer/evidence.hpp>

// For a kernel that runs once. All that there is to go by is the mark in a NaN.
namespace tensorvigil::detail::sanitizing {

inline void poison_all(std::span<const operand> operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const operand& each = operands[i];
    each.fill_padding(each.patterns.bits(fill::marked, padding_of(i)));
    if (each.how == use::output) {
      each.fill_elements(each.patterns.bits(fill::marked, elements_of(i)));
    }
  }
}

/// Gives the number of elements that equal the poison, if it is a legal value too.
inline std::uint64_t read_marks(std::span<const operand> operands, std::size_t i, evidence& seen,
                                sanitizer_result& out) {
  const auto was_poisoned = [&](std::size_t source) {
    if (source / 2 >= operands.size()) {
      return false;
    }
    const operand& from = operands[source / 2];
    return source == padding_of(source / 2) ? from.has_padding() : from.how == use::output;
  };
  const poison& patterns = operands[i].patterns;
  std::uint64_t doubtful = 0;
  operands[i].read([&](std::size_t position, std::uint64_t bits) {
    const auto mark = patterns.mark_of(bits);
    if (operands[i].how == use::output && bits == patterns.bits(fill::marked, elements_of(i))) {
      seen.unwritten[position] = patterns.has_marks();
      doubtful += patterns.has_marks() ? 0U : 1U;
    } else if (mark && was_poisoned(*mark)) {
      seen.reach(*mark, position);
    } else if (patterns.is_nan(bits)) {
      ++out.other_nans;
    }
  });
  return doubtful;
}

inline sanitizer_result inspect_all(std::span<operand> operands) {
  sanitizer_result out{.runs = 1};
  std::vector<evidence> seen = no_evidence(operands);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operand& each = operands[i];
    each.note_strays(each.patterns.bits(fill::marked, padding_of(i)));
    each.restore_padding();
    std::uint64_t doubtful = 0;
    if (each.how == use::input) {
      seen[i].note_changes(each);
    } else {
      doubtful = read_marks(operands, i, seen[i], out);
    }
    if (!each.patterns.has_marks() && (each.how != use::input || each.has_padding())) {
      append(out.reason, {quoted{each.name}, " is ", name_of(each.tensor.type()),
                          ", where poison is a legal value and a read of it leaves no mark. "});
    }
    if (doubtful != 0) {
      append(out.reason, {"It still holds the poison in ", counted(doubtful, "element"), ". "});
    }
  }
  if (out.other_nans != 0) {
    out.reason += "A NaN with no mark is the kernel's own, or poison that lost its mark. ";
  }
  if (!out.reason.empty()) {
    out.reason += "run() can tell.";
  }
  conclude(operands, seen, out);
  return out;
}

} // namespace tensorvigil::detail::sanitizing
