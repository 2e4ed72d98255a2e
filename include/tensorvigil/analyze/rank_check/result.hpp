#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/statistics.hpp>

namespace tensorvigil {

/// A tensor that the ranks hold in parts, as a whole.
struct sharded_tensor {
  std::string name = {};
  tensorvigil::role role = tensorvigil::role::parameter;
  std::uint64_t step = 0; ///< of the latest check that had every rank's part
  statistics stats = {};  ///< those of the cheap ones that were measured, with no positions
};

/// The means over a job's checks, in seconds from one check to the next.
struct rank_times {
  double busy = 0;    ///< a rank's, outside collectives
  double slowest = 0; ///< the same, of each check's slowest rank
  double waiting = 0; ///< a rank's, within collectives
};

struct rank_result {
  std::uint32_t ranks = 0;
  std::uint64_t checks = 0;
  std::optional<std::uint64_t> bytes_per_check = {}; ///< a rank's record; empty for traces
  std::uint64_t comparisons = 0;                     ///< of a parameter across all the ranks
  std::optional<double> largest_drift = {};          ///< an estimate, relative to the norm
  std::optional<rank_times> times = {};
  std::vector<sharded_tensor> sharded = {};
  std::vector<std::string> notes = {};

  [[nodiscard]] analysis to_analysis() const {
    using detail::cell_of;
    analysis out{.kind = "rank_check",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"sharded_tensor", "role", "count", "non_finite", "min", "max", "mean",
                             "stddev", "l2_norm", "step"}};
    for (const auto& [name, which, step, stats] : sharded) {
      out.rows.push_back({name, cell_of(which), cell_of(stats.count),
                          cell_of(stats.non_finite.total()), cell_of(stats.min()),
                          cell_of(stats.max()), cell_of(stats.mean()), cell_of(stats.stddev()),
                          cell_of(stats.l2_norm()), cell_of(step)});
    }
    return out;
  }

private:
  [[nodiscard]] std::string headline() const {
    using detail::about;
    if (checks == 0 || ranks < 2) {
      return "No ranks were compared.";
    }
    std::string out = detail::text({ranks, " ranks were compared ", checks, " times."});
    if (largest_drift == 0.0) {
      out += " The replicas that were compared agree.";
    } else if (largest_drift) {
      detail::append(out,
                     {" Replicas differ by up to about ", about(*largest_drift), " of a norm."});
    }
    if (times) {
      detail::append(out, {" Between two checks a rank works ", about(times->busy),
                           " s, the slowest ", about(times->slowest), " s, and a rank waits ",
                           about(times->waiting), " s for the others."});
    }
    return out;
  }
};

} // namespace tensorvigil
