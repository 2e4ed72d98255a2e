#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/histogram.hpp>

// Fixed-size digests of a histogram that is not empty.
namespace tensorvigil::detail::collecting {

using equal_bins = std::array<std::uint64_t, 50>;

inline double edge_of(std::size_t index, double min, double max) noexcept {
  return std::lerp(min, max, static_cast<double>(index) / std::tuple_size_v<equal_bins>);
}

/// As in NumPy, the last bin includes its upper edge. A fine bin that straddles an edge is split.
inline equal_bins rebin(const histogram& fine, double min, double max) noexcept {
  equal_bins counts = {};
  std::size_t at = 0;
  std::uint64_t passed = 0;
  std::uint64_t placed = 0;
  for (std::size_t i = 0; i + 1 < counts.size(); ++i) {
    const double edge = edge_of(i + 1, min, max);
    // In this order the branches are predictable.
    while (at + 1 < fine.size() && (fine[at].high < edge || fine.count_at(at) == 0)) {
      passed += fine.count_at(at++);
    }
    const histogram::bin split = fine[at];
    std::uint64_t below = passed;
    if (split.low < edge && split.low < split.high) {
      const double share = std::min(1.0, (edge - split.low) / (split.high - split.low));
      below += static_cast<std::uint64_t>(std::round(share * static_cast<double>(split.count)));
    }
    counts[i] = std::max(below, placed) - placed;
    placed += counts[i];
  }
  counts.back() = fine.count() - placed;
  return counts;
}

inline double entropy_of(const equal_bins& counts, std::uint64_t total) noexcept {
  double bits = 0;
  for (const std::uint64_t count : counts) {
    if (count != 0) {
      const double share = static_cast<double>(count) / static_cast<double>(total);
      bits -= share * std::log2(share);
    }
  }
  return bits;
}

inline std::uint64_t count_positive(const histogram& fine) noexcept {
  std::uint64_t count = 0;
  // The bins of each sign lie on either side of the one for zero.
  for (std::size_t at = fine.size(); at > 0 && bits_of(fine[at - 1].high) != 0; --at) {
    count += fine.count_at(at - 1);
  }
  return count;
}

/// Gives what `histogram::percentile` does, but a rising series of them takes one pass in all.
class percentile_cursor {
public:
  explicit percentile_cursor(const histogram& fine) noexcept : fine_(&fine) {}

  double operator()(double percent) noexcept {
    const std::uint64_t last = fine_->count() - 1;
    const double rank = percent / 100 * static_cast<double>(last);
    const auto below = static_cast<std::uint64_t>(rank);
    const double low = value_at(below);
    const double high = value_at(std::min(below + 1, last));
    return std::lerp(low, high, rank - static_cast<double>(below));
  }

private:
  double value_at(std::uint64_t rank) noexcept {
    const histogram& fine = *fine_;
    while (rank < passed_) {
      passed_ -= fine.count_at(--at_);
    }
    while (rank >= passed_ + fine.count_at(at_)) {
      passed_ += fine.count_at(at_++);
    }
    const histogram::bin found = fine[at_];
    if (rank == 0 || rank == fine.count() - 1) {
      return rank == 0 ? found.low : found.high;
    }
    const double inside = static_cast<double>(rank - passed_) + 0.5;
    return std::lerp(found.low, found.high, inside / static_cast<double>(found.count));
  }

  const histogram* fine_;
  std::size_t at_ = 0;
  std::uint64_t passed_ = 0;
};

} // namespace tensorvigil::detail::collecting
