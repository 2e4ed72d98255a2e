#pragma once

#include <string>
#include <vector>

#include <tensorvigil/analyze/rank_check/facts.hpp>
#include <tensorvigil/analyze/rank_traces/jobs.hpp>
#include <tensorvigil/analyze/rank_traces/merger.hpp>
#include <tensorvigil/analyze/rank_traces/result.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

namespace detail::ranks {

/// A figure that does not read as one is left for `problem()` to refuse.
inline void adopt_facts(const rank_job& job, rank_check& settings) {
  const rank_check usual;
  for (const auto& [key, member] : pattern_facts) {
    if (const auto fact = job.facts.find(key);
        fact != job.facts.end() && settings.*member == usual.*member) {
      settings.*member = fact->second;
    }
  }
  for (const auto& [key, member] : figure_facts) {
    if (const auto fact = job.facts.find(key);
        fact != job.facts.end() && settings.*member == usual.*member) {
      json_cursor json(fact->second);
      const double figure = json.number();
      settings.*member = json.failed() ? -1 : figure;
    }
  }
}

[[nodiscard]] inline merge_result merge_job(const rank_job& job, rank_check settings) {
  adopt_facts(job, settings);
  if (!settings.problem().empty()) {
    return {.error = failure{.reason = std::string(settings.problem())}};
  }
  if (settings.check_every != 1) {
    return {.error = failure{.reason = "merge_ranks checks every step. Leave check_every at 1."}};
  }
  const ieee_environment environment;
  return merger(job, settings).run();
}

} // namespace detail::ranks

/// Finds in a job's traces what `rank_check` finds live, and also collectives that differ, and
/// ranks that were lost. It reads them side by side, once, with a file open for each. A pattern
/// that `settings` leaves at its default is the one that the job recorded.
/// It takes the latest job among the files.
[[nodiscard]] inline merge_result merge_ranks(const std::vector<std::string>& paths,
                                              const rank_check& settings = {}) {
  const std::vector<detail::trace_segment> segments = detail::trace_segments(paths);
  for (const detail::trace_segment& each : segments) {
    if (!each.header && !each.has_kin) {
      return {.error = detail::line_reader(each.path).failed().value_or(
                  failure{each.path, "", "does not begin with a trace's header."})};
    }
  }
  const std::vector<detail::rank_job> jobs = detail::rank_jobs(segments);
  if (jobs.empty()) {
    return {.error =
                failure{.reason = "No trace says which rank it is of. Attach the ranks, or give "
                                  "run_info a \"rank\" and a \"world_size\" in the first step."}};
  }
  return detail::ranks::merge_job(jobs.back(), settings);
}

} // namespace tensorvigil
