#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <tensorvigil/collect/flow/summary.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/io/trace/listener.hpp>

// The library's pipelines, behind interfaces that keep their compile time in one file each.
namespace tensorvigil::tool {

inline constexpr std::size_t max_sites = std::size_t{1} << 16U;
inline constexpr std::size_t max_findings = 1024;

/// Every built-in detector.
class detector_replay {
public:
  static std::unique_ptr<detector_replay> make(const std::optional<debug_config>& config);

  virtual ~detector_replay() = default;
  virtual trace_listener& listener() = 0;
  [[nodiscard]] virtual run_snapshot snapshot() const = 0;
};

/// `gradient_flow`, and `debug_info` if that is wanted.
class collector_replay {
public:
  static std::unique_ptr<collector_replay> make(std::optional<debug_config> config, bool with_info);

  virtual ~collector_replay() = default;
  virtual trace_listener& listener() = 0;
  [[nodiscard]] virtual gradient_flow_summary flow() const = 0;
  /// Its anomalies are these findings.
  [[nodiscard]] virtual info::debug_info info(const std::vector<finding>& findings) const = 0;
};

} // namespace tensorvigil::tool
