#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/config/fields.hpp>

namespace tensorvigil {

/// Settings for tracking allocations and leaks.
struct memory_profiling_config {
  bool enable_heap_tracking = true;
  bool enable_leak_detection = true;
  bool enable_pattern_analysis = true; ///< churn and sizes, in the result
  bool enable_fragmentation_monitoring = true;
  bool enable_gc_pressure_analysis = true;  ///< the finding `memory_churn`
  std::uint64_t sampling_interval_ms = 100; ///< of the resident size
  std::size_t max_allocation_records = 100000;
  std::size_t large_allocation_threshold = 1048576; ///< bytes
  std::uint64_t pattern_analysis_window_secs = 60;
  std::uint64_t leak_detection_threshold_secs = 300; ///< how long a cache may take to fill

  friend bool operator==(const memory_profiling_config&, const memory_profiling_config&) = default;
};

template <>
struct detail::fields<memory_profiling_config> {
  using self = memory_profiling_config;

  static constexpr auto unread = "pattern_analysis_window_secs";

  static void each(const auto& field) {
    field("enable_heap_tracking", &self::enable_heap_tracking);
    field("enable_leak_detection", &self::enable_leak_detection);
    field("enable_pattern_analysis", &self::enable_pattern_analysis);
    field("enable_fragmentation_monitoring", &self::enable_fragmentation_monitoring);
    field("enable_gc_pressure_analysis", &self::enable_gc_pressure_analysis);
    field("sampling_interval_ms", &self::sampling_interval_ms);
    field("max_allocation_records", &self::max_allocation_records, allowed::at_least_one);
    field("large_allocation_threshold", &self::large_allocation_threshold);
    field("pattern_analysis_window_secs", &self::pattern_analysis_window_secs);
    field("leak_detection_threshold_secs", &self::leak_detection_threshold_secs);
  }
};

} // namespace tensorvigil
