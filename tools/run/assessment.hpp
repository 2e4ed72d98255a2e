#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/collect/runtime/summary.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/snapshot.hpp>

#include "commands.hpp"
#include "run/rows.hpp"

namespace tensorvigil::tool {

struct placed_finding {
  finding found;
  std::uint32_t run = 0;
  bool has_step = true;              ///< false for one about a whole trace, from its audit
  std::optional<std::uint64_t> time; ///< as in `moment`
  bool from_replay = false;          ///< the live run did not record it
  bool joint = false; ///< it is of all the ranks of a job, and `run` is the one that it names
  std::uint64_t other_ranks = 0; ///< that found the same
};

struct placed_analysis {
  analysis result;
  std::uint64_t step = 0;
  std::optional<std::string> scope = {};
  std::uint32_t run = 0;
  std::uint64_t rows_left_out = 0; ///< of the trace
  std::uint64_t others = 0;        ///< of its kind, which it replaced or which repeated it
  bool joint = false;              ///< it is of all the ranks of a job
};

/// The verdict on some traces.
struct assessment {
  std::vector<std::string> files;
  std::vector<std::string> run_files;                  ///< the first file of each run
  std::vector<std::optional<std::uint32_t>> run_ranks; ///< for each run; empty if none is a rank
  std::uint32_t runs = 0;
  std::size_t jobs = 0;    ///< the starts of several ranks
  std::uint64_t steps = 0; ///< that ended, those of requests included
  std::uint64_t requests = 0;
  std::uint64_t sites = 0;
  std::vector<run_fact> facts;
  std::vector<placed_finding> findings;  ///< in the order in which they arose
  std::vector<placed_analysis> analyses; ///< likewise
  runtime::summary runtime;
  runtime::audit audit;
  /// Sentences on what the verdict does not cover: a cut-off line, sampling, a skipped tensor.
  std::vector<std::string> caveats;

  [[nodiscard]] std::optional<std::uint32_t> rank_of(std::uint32_t run) const noexcept {
    return run < run_ranks.size() ? run_ranks[run] : std::nullopt;
  }

  /// What went wrong first: the earliest High or Critical finding, or else the earliest Medium one.
  [[nodiscard]] const placed_finding* first_cause() const noexcept;
  /// Whether some finding is High or Critical.
  [[nodiscard]] bool serious() const noexcept;
};

/// Reads the traces once, in bounded memory, showing progress. Throws a refusal.
assessment assess(const trace_options& options, row_sink& rows);

/// `{"runtime": {...}, "audit": {...}}`, as the summary has them.
std::string runtime_json(const assessment& verdict);

} // namespace tensorvigil::tool
