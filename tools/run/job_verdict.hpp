#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_traces.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Edits the verdict for one job.
class job_verdict {
public:
  job_verdict(assessment& verdict, const detail::rank_job& job,
              const std::map<std::string, std::uint32_t>& runs_by_file)
      : verdict_(verdict), belongs_(verdict.runs) {
    for (const detail::rank_trace& trace : job.traces) {
      const auto run = runs_by_file.find(trace.segments.front().path);
      if (run != runs_by_file.end() && run->second < verdict.runs) {
        runs_[trace.rank] = run->second;
        belongs_[run->second] = true;
        verdict.run_ranks[run->second] = trace.rank;
      }
    }
  }

  /// What the live check recorded stands, as it had the user's settings.
  void add(const merge_result& merged, bool checked_live) {
    if (runs_.empty()) {
      return;
    }
    std::vector<placed_finding> joint = take_joint_findings();
    for (const finding& found : merged.findings) {
      // A job may have ended between two checks. Only times would be judged otherwise than live.
      const bool judged_live = checked_live && matches("straggler|step_mismatch", found.kind);
      if (!judged_live && std::ranges::none_of(joint, [&](const placed_finding& each) {
            return stands_for(each.found, found);
          })) {
        joint.push_back({found, 0, true, {}, true});
      }
    }
    for (placed_finding& each : joint) {
      const double rank = each.found.measured("rank").value_or(-1);
      const auto named =
          rank >= 0 && rank < 0x1p31 ? runs_.find(static_cast<std::uint32_t>(rank)) : runs_.end();
      each.run = (named != runs_.end() ? named : runs_.begin())->second;
      each.joint = true;
      if (named != runs_.end() && each.found.kind == "rank_non_finite") {
        origins_.emplace(each.run, first_step_of(each.found));
      }
    }
    for (placed_finding& each : joint) {
      place(std::move(each));
    }
    list_repeats_once();
    add_analyses(merged, checked_live);
  }

private:
  static std::uint64_t first_step_of(const finding& found) noexcept {
    const double step = found.measured("first_step").value_or(-1);
    return step >= 0 && step < 0x1p63 ? static_cast<std::uint64_t>(step) : found.step;
  }

  /// Whether a recorded finding is of the same cause as one of the merge. A drift is seen live only
  /// at a check, and in its parameter's turn.
  static bool stands_for(const finding& recorded, const finding& merged) noexcept {
    if (recorded.kind != merged.kind) {
      return false;
    }
    if (merged.kind == "rank_non_finite") {
      return first_step_of(recorded) <= merged.step && merged.step <= recorded.step;
    }
    return merged.kind == "replica_drift" ? recorded.step >= merged.step
                                          : recorded.site == merged.site;
  }

  [[nodiscard]] bool is_ours(std::uint32_t run) const noexcept {
    return run < belongs_.size() && belongs_[run];
  }

  /// Every rank has a copy of each.
  std::vector<placed_finding> take_joint_findings() {
    std::map<std::tuple<std::uint64_t, std::string, std::string>, placed_finding> once;
    std::map<std::pair<std::uint32_t, std::string>, std::uint64_t> raised;
    std::erase_if(verdict_.findings, [&](const placed_finding& each) {
      const finding& found = each.found;
      const bool joint = is_ours(each.run) && found.detector == rank_check::name;
      if (joint) {
        // Ranks may number their steps differently, but they raise these in the same order.
        once.try_emplace({raised[{each.run, found.message}]++, found.kind, found.message}, each);
      }
      return joint;
    });
    std::vector<placed_finding> joint;
    joint.reserve(once.size());
    for (auto& [key, each] : once) {
      joint.push_back(std::move(each));
    }
    return joint;
  }

  /// By steps, as the ranks' clocks may differ. A cause goes before what the ranks found in its
  /// step, and a loss after that, as a rank may have given up at a finding of its own.
  void place(placed_finding joint) {
    const std::uint64_t step = first_step_of(joint.found);
    if (origins_.contains({joint.run, step}) && joint.found.measured("ranks_at_once") == 1.0) {
      fold_echoes(joint, step);
    }
    const bool follows = joint.found.kind == "lost_rank";
    const bool leads = joint.found.kind == "collective_mismatch"; // the others may follow from it
    const auto later = std::ranges::find_if(verdict_.findings, [&](const placed_finding& each) {
      const std::uint64_t its = first_step_of(each.found);
      return is_ours(each.run) && each.has_step &&
             (its > step || (its == step && !follows && (leads || !each.joint)));
    });
    verdict_.findings.insert(later, std::move(joint));
  }

  /// The first rank's own finding stays, as it has the index and the op.
  void fold_echoes(placed_finding& cause, std::uint64_t step) {
    cause.found.echoes += std::erase_if(verdict_.findings, [&](const placed_finding& each) {
      const finding& found = each.found;
      return is_ours(each.run) && each.run != cause.run && found.kind == "non_finite" &&
             !found.scope && found.step >= step && found.step <= cause.found.step + 1 &&
             !origins_.contains({each.run, found.step});
    });
  }

  /// Replicas have the same faults at the same steps.
  void list_repeats_once() {
    std::map<std::tuple<std::uint64_t, std::string, std::string, role>, std::size_t> firsts;
    std::vector<placed_finding> kept;
    for (placed_finding& each : verdict_.findings) {
      const finding& found = each.found;
      if (is_ours(each.run) && !found.scope && !each.joint &&
          !origins_.contains({each.run, found.step})) {
        const auto [first, is_new] =
            firsts.try_emplace({found.step, found.kind, found.site, found.role}, kept.size());
        if (!is_new && kept[first->second].run != each.run &&
            kept[first->second].found.severity >= found.severity) {
          ++kept[first->second].other_ranks;
          continue;
        }
      }
      kept.push_back(std::move(each));
    }
    verdict_.findings = std::move(kept);
  }

  /// Each rank's own `rank_check` says the same as the merge, but for its table of sharded tensors.
  void add_analyses(const merge_result& merged, bool checked_live) {
    analysis sharded = merged.report.to_analysis();
    std::erase_if(verdict_.analyses, [&](const placed_analysis& each) {
      const bool recorded = is_ours(each.run) && each.result.kind == rank_check::name;
      if (recorded && checked_live) {
        sharded.rows = each.result.rows; // a sampled trace has only older ones
        sharded.columns = each.result.columns;
      }
      return recorded;
    });
    placed_analysis joint{
        .result = merged.to_analysis(), .run = runs_.begin()->second, .joint = true};
    for (const rank_fate& each : merged.ranks) {
      joint.step = std::max(joint.step, each.last_step);
    }
    verdict_.analyses.push_back(joint);
    if (!sharded.rows.empty()) {
      joint.result = {.kind = "sharded_tensors",
                      .headline = "The ranks' parts of each, taken together.",
                      .columns = std::move(sharded.columns),
                      .rows = std::move(sharded.rows)};
      verdict_.analyses.push_back(std::move(joint));
    }
  }

  assessment& verdict_;
  std::map<std::uint32_t, std::uint32_t> runs_;               // by rank
  std::vector<bool> belongs_;                                 // by run
  std::set<std::pair<std::uint32_t, std::uint64_t>> origins_; // the runs and steps of first NaNs
};

} // namespace tensorvigil::tool
