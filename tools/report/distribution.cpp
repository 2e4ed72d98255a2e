#include "report/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

namespace tensorvigil::tool::page {
namespace {

/// Shares `count` among the bins that [from, to] overlaps, where bin i is [i, i + 1).
void spread(std::span<double> bins, double from, double to, double count) {
  const auto bin_of = [&](double at) {
    return std::min(static_cast<std::size_t>(at), bins.size() - 1);
  };
  if (bin_of(from) == bin_of(to)) {
    bins[bin_of(from)] += count;
    return;
  }
  for (std::size_t i = bin_of(from); i <= bin_of(to); ++i) {
    const auto left = static_cast<double>(i);
    bins[i] += count * (std::min(to, left + 1) - std::max(from, left)) / (to - from);
  }
}

} // namespace

void distribution::offer(std::uint64_t step, const histogram& values, double scale) {
  // Only the bin of zeros can be empty at either end.
  const std::size_t first = values[0].count == 0 ? 1 : 0;
  const std::size_t last = values.size() - (values[values.size() - 1].count == 0 ? 2 : 1);
  const double low = values[first].low;
  const double high = values[last].high;
  const double reach = std::max(-low, high);
  if (reach * scale <= reach_) {
    return;
  }

  std::array<double, std::tuple_size_v<decltype(heights_)>> counts = {};
  const auto place = [&](double value) { // relative to `reach`, so that no difference overflows
    const double share =
        low == high ? 0.5 : (value / reach - low / reach) / (high / reach - low / reach);
    return share * static_cast<double>(counts.size());
  };
  for (std::size_t i = first; i <= last; ++i) {
    if (const histogram::bin each = values[i]; each.count > 0) {
      spread(counts, place(each.low), place(each.high), static_cast<double>(each.count));
    }
  }
  const double tallest = std::ranges::max(counts);
  std::ranges::transform(counts, heights_.begin(), [&](double count) {
    return static_cast<std::uint8_t>(std::ceil(count / tallest * 99));
  });
  step_ = step;
  reach_ = reach * scale;
  low_ = low * scale;
  high_ = high * scale;
}

void distribution::merge(const distribution& other) noexcept {
  if (other.reach_ > reach_) {
    *this = other;
  }
}

void distribution::write(json_stream& out, std::uint64_t start, int digits) const {
  out.whole(step_ - start).number(low_, digits).number(high_, digits).open('[');
  for (const std::uint8_t height : heights_) {
    out.whole(height);
  }
  out.close(']');
}

} // namespace tensorvigil::tool::page
