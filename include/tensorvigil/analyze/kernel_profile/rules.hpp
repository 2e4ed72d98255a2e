#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <tensorvigil/analyze/kernel_profile/peaks.hpp>
#include <tensorvigil/config/kernel_optimization_config.hpp>

namespace tensorvigil::detail::kernels {

/// With more, each kind is too rare to be judged soon.
inline constexpr std::size_t few_kinds_of_step = 16;

/// The settings of `kernel_profile`, for its parts.
struct rules {
  kernel_optimization_config config;
  machine_peaks host_peaks;
  machine_peaks device_peaks;
  double notable_share;
  double tiny_op_seconds;
  double slow_share_of_peak;
  double machine_tolerance;
  std::size_t max_ops;

  [[nodiscard]] const machine_peaks& peaks_of(std::string_view device) const noexcept {
    return device.empty() ? host_peaks : device_peaks;
  }

  [[nodiscard]] double least_gain() const noexcept {
    return config.min_improvement_threshold / 100;
  }

  [[nodiscard]] double notable() const noexcept {
    return std::max(notable_share, least_gain());
  }
};

} // namespace tensorvigil::detail::kernels
