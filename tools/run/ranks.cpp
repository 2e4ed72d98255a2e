#include "run/ranks.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_traces.hpp>
#include <tensorvigil/os/open_files.hpp>

#include "refusal.hpp"
#include "run/job_verdict.hpp"

namespace tensorvigil::tool {
namespace {

/// The audit takes all runs for one, but ranks have devices and shards of their own.
void excuse_conflicts(assessment& verdict, const detail::rank_job& job) {
  const auto sharded = job.facts.find("sharded");
  verdict.runtime.tensor_conflicts -=
      std::erase_if(verdict.audit.tensor_conflicts, [&](const runtime::tensor_conflict& each) {
        return each.kind == runtime::conflict_kind::device ||
               (each.kind == runtime::conflict_kind::shape && sharded != job.facts.end() &&
                matches(sharded->second, each.static_id));
      });
}

} // namespace

void join_ranks(assessment& verdict, const std::optional<debug_config>& config) {
  if (std::ranges::count(verdict.facts, "world_size", &run_fact::key) == 0) {
    return;
  }
  std::map<std::string, std::uint32_t> runs_by_file;
  for (const std::string& file : verdict.run_files) {
    runs_by_file.try_emplace(file, runs_by_file.size());
  }
  const rank_check settings{
      .config = config ? config->distributed_debugging_config.value_or(distributed_debug_config{})
                       : distributed_debug_config{}};
  std::vector<detail::trace_segment> segments;
  for (const std::string& file : verdict.files) {
    if (auto header = detail::tracing::peek_header(file)) {
      segments.push_back({file, std::move(header), true});
    }
  }
  const std::vector<detail::rank_job> jobs = detail::rank_jobs(segments);
  if (jobs.empty()) {
    verdict.caveats.emplace_back("Ranks were not compared. That takes a file for each, whose start "
                                 "gives run_info a \"rank\" below its \"world_size\".");
    return;
  }
  detail::allow_open_files();
  verdict.run_ranks.resize(verdict.runs);
  verdict.jobs = jobs.size();
  for (const detail::rank_job& job : jobs) {
    job_verdict edits(verdict, job, runs_by_file);
    if (job.traces.size() == 1) {
      if (job.world_size > 1) {
        verdict.caveats.push_back(
            detail::text({"This is rank ", job.traces[0].rank, " of ", job.world_size,
                          ". Give the traces of all, to compare them."}));
      }
      continue;
    }
    const merge_result merged = detail::ranks::merge_job(job, settings);
    if (merged.error) {
      throw refusal(*merged.error);
    }
    edits.add(merged, job.checked_live && !config);
    excuse_conflicts(verdict, job);
  }
  if (verdict.runs > 1) {
    std::erase_if(verdict.facts, [](const run_fact& each) { return each.key == "rank"; });
  }
}

} // namespace tensorvigil::tool
