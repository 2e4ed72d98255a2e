#pragma once

#include <cstddef>

#include <tensorvigil/config/fields.hpp>

namespace tensorvigil {

/// Settings for `kernel_profile`.
struct kernel_optimization_config {
  bool enable_launch_config_optimization = true; ///< swarms of tiny ops
  bool enable_memory_access_optimization = true; ///< ops far below the peak bandwidth
  bool enable_kernel_fusion = true;
  bool enable_regression_detection = true; ///< against a baseline, and within the run
  std::size_t max_optimization_suggestions = 10;
  double min_improvement_threshold = 5; ///< percent

  friend bool operator==(const kernel_optimization_config&,
                         const kernel_optimization_config&) = default;
};

template <>
struct detail::fields<kernel_optimization_config> {
  using self = kernel_optimization_config;

  static void each(const auto& field) {
    field("enable_launch_config_optimization", &self::enable_launch_config_optimization);
    field("enable_memory_access_optimization", &self::enable_memory_access_optimization);
    field("enable_kernel_fusion", &self::enable_kernel_fusion);
    field("enable_regression_detection", &self::enable_regression_detection);
    field("max_optimization_suggestions", &self::max_optimization_suggestions);
    field("min_improvement_threshold", &self::min_improvement_threshold);
  }
};

} // namespace tensorvigil
