#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/result.hpp>
#include <tensorvigil/analyze/ops/values.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::attention {

/// The tensor is not empty. The median is of 65,536 values at most, from all channels. Empty if a
/// value is not finite, which the event's statistics count only if another policy asks them to.
inline std::optional<residual_peak> peak_of(const tensor_event& event, const tensor_data& values) {
  const axes& shape = event.layout.shape;
  std::uint64_t step = (event.stats.count - 1) / 65536 + 1;
  while (std::gcd(step, ops::row_length(shape)) != 1) {
    ++step;
  }
  residual_peak out{std::string(event.site.name)};
  std::vector<double> magnitudes;
  std::uint64_t position = 0;
  std::uint64_t top = 0;
  bool finite = true;
  ops::for_each_value(values, [&](double value) {
    finite = finite && is_finite(value);
    top = std::abs(value) > out.abs_max ? position : top;
    out.abs_max = std::max(out.abs_max, std::abs(value));
    if (position++ % step == 0) {
      magnitudes.push_back(std::abs(value));
    }
  });
  if (!finite) {
    return std::nullopt;
  }
  out.index = unravel(top, shape);
  if (!magnitudes.empty()) {
    const auto middle = magnitudes.begin() + static_cast<std::ptrdiff_t>(magnitudes.size() / 2);
    std::ranges::nth_element(magnitudes, middle);
    out.median = *middle;
  }
  return out;
}

} // namespace tensorvigil::detail::attention
