#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include <tensorvigil/analyze/gradient_check/subject.hpp>

namespace tensorvigil::detail::differencing {

/// The directions in which a parameter is moved.
class directions {
public:
  directions(std::size_t size, std::uint64_t seed) : size_(size), random_(seed) {}

  /// Random signs on the elements that `wanted(position)` accepts. The error along it has the L2
  /// norm of their errors as its deviation, wherever those are.
  template <class Filter>
  direction random(const Filter& wanted) {
    direction out;
    for (std::size_t position = 0; position < size_; ++position) {
      if (wanted(position)) {
        out.push_back({position, random_() % 2 == 0 ? 1.0 : -1.0});
      }
    }
    return out;
  }

  direction random() {
    return random([](std::size_t) { return true; });
  }

  /// Uphill on the largest elements. Their terms add up, so it rises far above the noise.
  [[nodiscard]] direction uphill(const std::vector<double>& gradient, std::size_t count) const {
    direction out(size_);
    for (std::size_t position = 0; position < size_; ++position) {
      out[position] = {position, gradient[position] < 0 ? -1.0 : 1.0};
    }
    const auto kept = static_cast<std::ptrdiff_t>(count);
    std::partial_sort(out.begin(), out.begin() + kept, out.end(), [&](move a, move b) {
      return std::abs(gradient[a.position]) > std::abs(gradient[b.position]);
    });
    return {out.begin(), out.begin() + kept};
  }

  /// One from each of `count` equal parts, with the two ends, where loops go wrong.
  std::vector<std::size_t> sample(std::size_t count) {
    std::vector<std::size_t> out(std::min(count, size_));
    for (std::size_t i = 0; i < out.size(); ++i) {
      const std::size_t first = i * size_ / out.size();
      out[i] = first + random_() % ((i + 1) * size_ / out.size() - first);
    }
    if (out.size() >= 2) {
      out.front() = 0;
      out.back() = size_ - 1;
    }
    return out;
  }

private:
  std::size_t size_;
  std::mt19937_64 random_;
};

} // namespace tensorvigil::detail::differencing
