#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/sanitizer/operand.hpp>

namespace tensorvigil::detail::sanitizing {

// A source of poison is an operand's elements or its padding. Its number is the mark of its NaNs.
constexpr std::size_t elements_of(std::size_t operand) noexcept {
  return 2 * operand;
}
constexpr std::size_t padding_of(std::size_t operand) noexcept {
  return 2 * operand + 1;
}

/// What was seen of one operand's elements.
struct evidence {
  evidence(const operand& of, std::size_t operands)
      : unwritten(of.tensor.size()), changed(of.tensor.size()), reached_by(2 * operands) {}

  void reach(std::size_t source, std::size_t position) {
    reached_by[source].resize(unwritten.size());
    reached_by[source][position] = true;
  }

  void note_changes(const operand& input) {
    input.compare(input.saved, [&](std::size_t position, std::uint64_t now, std::uint64_t before) {
      changed[position] = changed[position] || now != before;
    });
  }

  element_set unwritten;
  element_set changed;                 ///< of an input
  std::vector<element_set> reached_by; ///< for each source; empty if it reached nothing
};

inline std::vector<evidence> no_evidence(std::span<const operand> operands) {
  std::vector<evidence> out;
  out.reserve(operands.size());
  for (const operand& each : operands) {
    out.emplace_back(each, operands.size());
  }
  return out;
}

/// Words the evidence as defects, and settles the status.
inline void conclude(std::span<const operand> operands, std::span<const evidence> seen,
                     sanitizer_result& out) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto report = [&](defect_kind kind, const element_set& set, const std::string& source,
                            const std::string& what) {
      defect found{.kind = kind, .tensor = operands[i].name, .source = source};
      const std::string where = locate(set, operands[i].tensor.shape(), found);
      if (found.count != 0) {
        found.message = text({what, " in ", where});
        out.defects.push_back(std::move(found));
      }
    };
    report(defect_kind::unwritten, seen[i].unwritten, {}, "was never written");
    for (std::size_t source = 0; source < seen[i].reached_by.size(); ++source) {
      element_set reached = seen[i].reached_by[source];
      for (std::size_t position = 0; position < reached.size(); ++position) {
        reached[position] = reached[position] && !seen[i].unwritten[position];
      }
      const std::string& from = operands[source / 2].name;
      if (source == padding_of(source / 2)) {
        report(defect_kind::padding_leak, reached, from,
               text({"depends on the padding of ", quoted{from}}));
      } else {
        report(defect_kind::uninitialised_read, reached, from,
               text({"depends on what ", quoted{from}, " held before the kernel ran"}));
      }
    }
    report(defect_kind::changed_constant, seen[i].changed, {}, "is an input, yet it changed");
    operands[i].report_strays(out.defects);
  }
  if (!out.defects.empty()) {
    out.status = check_status::failed;
  } else if (!out.reason.empty()) {
    out.status = check_status::inconclusive;
  }
}

} // namespace tensorvigil::detail::sanitizing
