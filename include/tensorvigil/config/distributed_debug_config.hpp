#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/config/fields.hpp>

namespace tensorvigil {

/// Settings for runs with several ranks.
struct distributed_debug_config {
  bool enable_communication_monitoring = true;
  bool enable_gradient_sync_monitoring = true;
  bool enable_distributed_profiling = true;
  bool enable_fault_detection = true;
  bool enable_load_balancing_analysis = true;
  std::uint64_t communication_timeout_secs = 30;
  std::uint64_t health_check_interval_secs = 10;
  std::uint64_t gradient_sync_timeout_secs = 60;
  std::uint64_t performance_aggregation_interval_secs = 30;
  std::size_t max_nodes = 1000;
  bool enable_auto_recovery = true;
  bool enable_coordination_engine = true;
  bool enable_state_sync = true;
  bool enable_consensus = true;
  bool enable_distributed_sessions = true;
  std::uint64_t coordination_heartbeat_secs = 5;
  std::uint64_t state_sync_interval_secs = 15;
  std::uint64_t consensus_timeout_secs = 30;
  std::size_t max_debug_sessions = 50;
  bool enable_advanced_load_balancing = true;

  friend bool operator==(const distributed_debug_config&,
                         const distributed_debug_config&) = default;
};

template <>
struct detail::fields<distributed_debug_config> {
  using self = distributed_debug_config;

  static constexpr auto unread =
      "*_interval_secs|gradient_sync_timeout_secs|max_*|enable_auto_recovery|*coordination_*|"
      "enable_state_sync|*consensus*|enable_distributed_sessions|enable_advanced_load_balancing";

  static void each(const auto& field) {
    field("enable_communication_monitoring", &self::enable_communication_monitoring);
    field("enable_gradient_sync_monitoring", &self::enable_gradient_sync_monitoring);
    field("enable_distributed_profiling", &self::enable_distributed_profiling);
    field("enable_fault_detection", &self::enable_fault_detection);
    field("enable_load_balancing_analysis", &self::enable_load_balancing_analysis);
    field("communication_timeout_secs", &self::communication_timeout_secs);
    field("health_check_interval_secs", &self::health_check_interval_secs);
    field("gradient_sync_timeout_secs", &self::gradient_sync_timeout_secs);
    field("performance_aggregation_interval_secs", &self::performance_aggregation_interval_secs);
    field("max_nodes", &self::max_nodes, allowed::at_least_one);
    field("enable_auto_recovery", &self::enable_auto_recovery);
    field("enable_coordination_engine", &self::enable_coordination_engine);
    field("enable_state_sync", &self::enable_state_sync);
    field("enable_consensus", &self::enable_consensus);
    field("enable_distributed_sessions", &self::enable_distributed_sessions);
    field("coordination_heartbeat_secs", &self::coordination_heartbeat_secs);
    field("state_sync_interval_secs", &self::state_sync_interval_secs);
    field("consensus_timeout_secs", &self::consensus_timeout_secs);
    field("max_debug_sessions", &self::max_debug_sessions);
    field("enable_advanced_load_balancing", &self::enable_advanced_load_balancing);
  }
};

} // namespace tensorvigil
