#include "run/analyses.hpp"

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <utility>

#include <tensorvigil/core/triage.hpp>

namespace tensorvigil::tool {
namespace {

constexpr std::size_t max_analyses = 64;

/// Whether it has findings, and none that the earlier one lacks.
bool repeats(const analysis& later, const analysis& earlier) {
  const auto known = [&](const finding& found) {
    return std::ranges::any_of(earlier.findings, [&](const finding& each) {
      return std::tie(each.kind, each.site, each.role) ==
                 std::tie(found.kind, found.site, found.role) &&
             each.severity >= found.severity;
    });
  };
  return later.kind == earlier.kind && !later.findings.empty() &&
         std::ranges::all_of(later.findings, known);
}

severity level_of(const placed_analysis& placed) {
  severity level = severity::info;
  for (const finding& found : placed.result.findings) {
    level = std::max(level, found.severity);
  }
  return level;
}

} // namespace

void analysis_keeper::on_run(const trace_header& /*header*/) {
  ++runs_;
}

void analysis_keeper::on_analysis(const analysis_event& event) {
  findings_left_out_ += event.findings_left_out;
  const auto first = std::ranges::find_if(
      kept_, [&](const placed_analysis& each) { return repeats(event.result, each.result); });
  if (first != kept_.end()) {
    ++first->others;
    return;
  }
  placed_analysis placed{event.result, event.run.step, event.run.scope, runs_ - 1,
                         event.rows_left_out};
  const auto outdated = std::ranges::find_if(kept_, [&](const placed_analysis& each) {
    return each.result.kind == event.result.kind && each.result.findings.empty();
  });
  if (outdated != kept_.end()) {
    placed.others = outdated->others + 1;
    kept_.erase(outdated);
  }
  kept_.push_back(std::move(placed));
  if (kept_.size() > max_analyses) {
    kept_.erase(detail::most_dispensable(kept_, level_of));
    ++dropped_;
  }
}

void analysis_keeper::report(assessment& verdict) const {
  verdict.analyses = kept_;
  if (dropped_ != 0) {
    verdict.caveats.push_back(detail::text(
        {"Only ", max_analyses, " analyses are listed, of ", max_analyses + dropped_, "."}));
  }
  if (findings_left_out_ != 0) {
    verdict.caveats.push_back(detail::text(
        {"The lines of the analyses had no room for ", findings_left_out_, " of their findings."}));
  }
}

} // namespace tensorvigil::tool
