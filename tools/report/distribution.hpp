#pragma once

#include <array>
#include <cstdint>

#include <tensorvigil/core/histogram.hpp>

#include "report/json_stream.hpp"

namespace tensorvigil::tool::page {

/// The histogram of one step, in equal bins. Of several steps it keeps the one that reaches
/// furthest from zero: their sum would be a histogram that no tensor had.
class distribution {
public:
  /// `values` is not empty, and its edges are multiplied by `scale`.
  void offer(std::uint64_t step, const histogram& values, double scale);
  void merge(const distribution& other) noexcept;
  void write(json_stream& out, std::uint64_t start, int digits) const;

private:
  std::uint64_t step_ = 0;
  double reach_ = -1;
  double low_ = 0;
  double high_ = 0;
  std::array<std::uint8_t, 32> heights_ = {}; // the tallest is 99, and only an empty one is 0
};

} // namespace tensorvigil::tool::page
