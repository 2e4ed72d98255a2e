#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string>
#include <utility>

#include <tensorvigil/core/severity.hpp>
#include <tensorvigil/core/triage.hpp>

namespace tensorvigil::detail::tracing {

/// Lines that each new segment states again, in the order of their ids and within a budget.
class kept_lines {
public:
  struct entry {
    std::uint64_t id;
    severity level;
    std::string tag; ///< what the writer compares, to tell whether a line is out of date
    std::uint64_t time;
    std::string line = {};
  };

  explicit kept_lines(std::uint64_t max_bytes) noexcept : max_bytes_(max_bytes) {}

  /// Null if no line has this id.
  [[nodiscard]] const entry* find(std::uint64_t id) const noexcept {
    const auto known = std::ranges::find(entries_, id, &entry::id);
    return known == entries_.end() ? nullptr : &*known;
  }

  /// Replaces any line of the same id.
  void keep(entry latest) {
    bytes_ += latest.line.size();
    if (const auto known = std::ranges::find(entries_, latest.id, &entry::id);
        known != entries_.end()) {
      bytes_ -= std::exchange(*known, std::move(latest)).line.size();
    } else {
      entries_.push_back(std::move(latest));
    }
    while (bytes_ > max_bytes_) {
      const auto least = most_dispensable(entries_, [](const entry& each) { return each.level; });
      bytes_ -= least->line.size();
      entries_.erase(least);
    }
  }

  void drop_if(const auto& unwanted) {
    std::erase_if(entries_, [&](const entry& each) {
      bytes_ -= unwanted(each) ? each.line.size() : 0;
      return unwanted(each);
    });
  }

  void append_to(std::string& out) const {
    for (const entry& each : entries_) {
      out += each.line;
    }
  }

  [[nodiscard]] std::uint64_t max_bytes() const noexcept {
    return max_bytes_;
  }

private:
  std::deque<entry> entries_;
  std::uint64_t bytes_ = 0;
  std::uint64_t max_bytes_;
};

} // namespace tensorvigil::detail::tracing
