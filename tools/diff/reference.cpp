#include "diff/reference.hpp"

#include <algorithm>
#include <cstdint>

#include <tensorvigil/analyze/diff/wording.hpp>

#include "diff/comparison.hpp"

namespace tensorvigil::tool {

void add_comparison(assessment& verdict, const trace_options& traces,
                    const comparison_options& against) {
  if (against.reference.empty()) {
    return;
  }
  if (traces.paths.size() != 1 || traces.paths.front() == "-" || verdict.files.empty()) {
    throw refusal("--reference goes with one trace, in a file.");
  }
  const diff_result result = compare(against, verdict.files.back(), traces.config_file);
  const std::uint32_t run = std::max(verdict.runs, 1U) - 1;
  const divergence first = result.first_divergence.value_or(divergence{});
  verdict.analyses.push_back({result.to_analysis(), first.step.value_or(0), first.scope, run});

  for (const finding& found : verdict.analyses.back().result.findings) {
    // A divergence comes before what its step found, unless it is only the NaN that was found
    // there.
    const bool in_a_step = found.kind == "divergence";
    const std::uint64_t step =
        found.step + (first.how.kind == departure::pattern::non_finite ? 1 : 0);
    const auto later = std::ranges::find_if(verdict.findings, [&](const placed_finding& each) {
      return in_a_step && each.run == run && each.has_step && each.found.step >= step;
    });
    verdict.findings.insert(later, {found, run, in_a_step, {}, true});
  }
}

} // namespace tensorvigil::tool
