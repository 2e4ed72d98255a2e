#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorvigil::tool::exporting {

struct interval {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// A track on which any two slices either nest or lie apart, as viewers demand. Slices are recorded
/// as they end, so a new one may enclose earlier ones, and only the outermost need be remembered.
class lane {
public:
  /// False if the slice does not fit, and then nothing changes.
  bool take(interval slice) {
    if (!outermost_.empty() && slice.end < outermost_.back().end) {
      return false;
    }
    const auto is_before = [slice](interval other) { return other.end <= slice.start; };
    const auto enclosed = std::partition_point(outermost_.begin(), outermost_.end(), is_before);
    // Of two slices that start together, a viewer may take the one written first for the outer.
    if (enclosed != outermost_.end() && enclosed->start <= slice.start) {
      return false;
    }
    outermost_.erase(enclosed, outermost_.end());
    outermost_.push_back(slice);
    if (outermost_.size() == 2 * remembered) {
      // Taking the oldest for one long slice can only turn away some that would have fitted.
      outermost_[remembered].start = outermost_.front().start;
      outermost_.erase(outermost_.begin(), outermost_.begin() + remembered);
    }
    return true;
  }

private:
  static constexpr std::size_t remembered = 512;

  std::vector<interval> outermost_; // in order of time
};

} // namespace tensorvigil::tool::exporting
