#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/site_table.hpp>

namespace tensorvigil {

struct run_fact {
  std::string key;
  std::string value;
};

/// A copy of what a pipeline has seen, its requests included.
struct run_snapshot {
  run_state run = {}; ///< of the pipeline's own probes
  bool stopped = false;
  std::vector<finding> findings = {};
  std::uint64_t findings_dropped = 0;   ///< because of `limits::max_findings`
  std::vector<site_record> sites = {};  ///< by site id
  std::uint64_t untracked_probes = 0;   ///< checked, but beyond `limits::max_sites`
  std::uint64_t skipped_probes = 0;     ///< not checked, because the tensor could not be read
  std::uint64_t unsampled_steps = 0;    ///< had only the cheap statistics
  std::uint64_t actions_withheld = 0;   ///< findings beyond `limits::max_actions_per_minute`
  std::uint64_t unwatched_requests = 0; ///< that `watch_one_in` passed over
  std::vector<run_fact> run_info = {};
};

} // namespace tensorvigil
