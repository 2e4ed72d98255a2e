#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include <tensorvigil/analyze/rank_check/result.hpp>
#include <tensorvigil/io/failure.hpp>

namespace tensorvigil {

enum class rank_ending : std::uint8_t {
  cut_off, ///< its trace has no end, and no process is writing it
  writing,
  ended
};

constexpr std::string_view name_of(rank_ending which) noexcept {
  constexpr const char* names[] = {"cut_off", "writing", "ended"};
  return names[static_cast<int>(which)];
}

/// How one rank fared.
struct rank_fate {
  std::uint32_t rank = 0;
  rank_ending ending = rank_ending::ended;
  std::uint64_t steps = 0; ///< that it ended
  std::uint64_t last_step = 0;
  std::optional<double> busy_seconds = {}; ///< the mean of a step, outside collectives
  std::optional<double> waiting_seconds = {};
};

struct merge_result {
  std::optional<failure> error = {}; ///< what came before it has been merged
  rank_result report = {};
  std::vector<rank_fate> ranks = {};
  std::vector<finding> findings = {}; ///< each with its `step`, in their order

  explicit operator bool() const noexcept {
    return !error;
  }

  /// A row for each rank: those that did not end, and then the slowest.
  [[nodiscard]] analysis to_analysis() const {
    using detail::cell_of;
    analysis out = report.to_analysis();
    out.kind = "ranks";
    out.columns = {"rank", "ending", "steps", "last_step", "busy_seconds", "waiting_seconds"};
    out.rows.clear();
    out.findings = findings;
    std::vector<rank_fate> sorted = ranks;
    std::ranges::sort(sorted, {}, [](const rank_fate& each) {
      return std::tuple(each.ending, each.steps, -each.busy_seconds.value_or(0), each.rank);
    });
    for (const rank_fate& each : sorted) {
      out.rows.push_back({cell_of(each.rank), cell_of(each.ending), cell_of(each.steps),
                          cell_of(each.last_step), cell_of(each.busy_seconds),
                          cell_of(each.waiting_seconds)});
    }
    return out;
  }
};

} // namespace tensorvigil
