#pragma once

#include <cstddef>

#include <tensorvigil/config/fields.hpp>

namespace tensorvigil {

/// Settings for `diff`. docs/diff.md says what each does.
struct differential_debugging_config {
  bool enable_model_comparison = true;
  bool enable_ab_analysis = true;
  bool enable_version_diff = true;
  bool enable_regression_detection = true;
  bool enable_performance_delta = true;
  double significance_threshold = 0.05;
  std::size_t max_comparison_models = 10;
  double regression_sensitivity = 0.8;
  double performance_delta_threshold = 5; ///< percent

  friend bool operator==(const differential_debugging_config&,
                         const differential_debugging_config&) = default;
};

template <>
struct detail::fields<differential_debugging_config> {
  using self = differential_debugging_config;

  static void each(const auto& field) {
    field("enable_model_comparison", &self::enable_model_comparison);
    field("enable_ab_analysis", &self::enable_ab_analysis);
    field("enable_version_diff", &self::enable_version_diff);
    field("enable_regression_detection", &self::enable_regression_detection);
    field("enable_performance_delta", &self::enable_performance_delta);
    field("significance_threshold", &self::significance_threshold, allowed::share);
    field("max_comparison_models", &self::max_comparison_models);
    field("regression_sensitivity", &self::regression_sensitivity, allowed::share);
    field("performance_delta_threshold", &self::performance_delta_threshold);
  }
};

} // namespace tensorvigil
