#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "report/json_stream.hpp"

namespace tensorvigil::tool::page {

/// Shares some buckets among however many series there are.
struct budget {
  std::size_t total;
  std::size_t least; ///< for each series; 2 or more
  std::size_t most;

  [[nodiscard]] constexpr std::size_t share(std::size_t series) const noexcept {
    return std::clamp(total / std::max<std::size_t>(series, 1), least, most);
  }
};

/// A cell for each 2^n steps, where n grows as the cells run out. Only steps that occur take a
/// cell, and the result does not depend on their order. A `Cell` has `merge` and `write`.
template <class Cell>
class buckets {
public:
  /// The cell of a step, which lasts until the next call.
  Cell& at(std::uint64_t step, std::size_t capacity) {
    if (!entries_.empty() && entries_.back().key == step >> shift_) {
      return entries_.back().cell;
    }
    auto found = place_of(step);
    if (found == entries_.end() || found->key != step >> shift_) {
      entries_.insert(found, {step >> shift_, {}});
      fit(capacity);
      found = place_of(step);
    }
    return found->cell;
  }

  /// `[n, then for each cell: the buckets since the last, and the cell's own numbers]`.
  void write(json_stream& out, std::size_t capacity, int digits) {
    fit(capacity);
    out.open('[').whole(shift_);
    std::uint64_t previous = 0;
    for (const entry& each : entries_) {
      out.whole(each.key - previous);
      each.cell.write(out, each.key << shift_, digits);
      previous = each.key;
    }
    out.close(']');
  }

  [[nodiscard]] bool empty() const noexcept {
    return entries_.empty();
  }

private:
  struct entry {
    std::uint64_t key;
    Cell cell;
  };

  auto place_of(std::uint64_t step) {
    return std::ranges::lower_bound(entries_, step >> shift_, {}, &entry::key);
  }

  void fit(std::size_t capacity) {
    while (entries_.size() > capacity) {
      ++shift_;
      std::size_t kept = 0;
      for (const entry& each : entries_) {
        if (kept > 0 && entries_[kept - 1].key == each.key / 2) {
          entries_[kept - 1].cell.merge(each.cell);
        } else {
          entries_[kept++] = {each.key / 2, each.cell};
        }
      }
      entries_.resize(kept);
    }
  }

  std::vector<entry> entries_;
  unsigned shift_ = 0;
};

} // namespace tensorvigil::tool::page
