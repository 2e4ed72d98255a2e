#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/assessment.hpp"
#include "run/fan_out.hpp"
#include "run/replays.hpp"

namespace tensorvigil::tool {

/// Joins the findings that a run recorded with those of a replay. A detector that ran live saw
/// every step and had the user's settings, so its record stands; the replay adds the others.
class finding_merger : public fan_out {
public:
  /// With a configuration, all that the replay finds is added.
  explicit finding_merger(std::optional<debug_config> config) : config_(std::move(config)) {}

  void on_run(const trace_header& header) override;
  void on_gap(const failure& what) override;
  void on_tensor(const tensor_event& event) override;
  void on_step(const step_event& event) override;
  void on_op(const op_event& event) override;
  void on_edge(const edge_event& event) override;
  void on_analysis(const analysis_event& event) override;
  void on_end(const end_event& event) override;
  void on_finding(const finding& found) override;

  /// Adds the findings so far, and what there is to say of those left out.
  void report(assessment& verdict) const;

private:
  struct entry {
    placed_finding placed;
    std::uint64_t tick; // the latest time that the trace had given; it orders both kinds alike
  };

  void restart_detectors();
  void take_replayed(std::vector<entry>& out) const;
  [[nodiscard]] std::vector<entry> of_this_run() const;

  std::optional<debug_config> config_;
  std::vector<entry> earlier_runs_;
  std::uint32_t runs_ = 0;
  std::uint64_t dropped_ = 0;
  std::uint64_t untracked_ = 0;

  // Of the current run.
  std::vector<std::string> live_detectors_;
  std::unique_ptr<detector_replay> detectors_;
  std::map<finding_id, entry> recorded_;
  std::vector<entry> replayed_; // before the latest gap
  std::uint64_t tick_ = 0;
  bool ended_ = false;
  bool had_gap_ = false;
  bool sampled_ = false;
};

} // namespace tensorvigil::tool
