#pragma once

#include <cstdint>
#include <vector>

#include <tensorvigil/io/trace/listener.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Keeps the analyses that are worth showing: of each kind the latest, and every one that was the
/// first to have some finding.
class analysis_keeper : public trace_listener {
public:
  void on_run(const trace_header& header) override;
  void on_analysis(const analysis_event& event) override;

  void report(assessment& verdict) const;

private:
  std::vector<placed_analysis> kept_;
  std::uint32_t runs_ = 0;
  std::uint64_t dropped_ = 0;
  std::uint64_t findings_left_out_ = 0;
};

} // namespace tensorvigil::tool
