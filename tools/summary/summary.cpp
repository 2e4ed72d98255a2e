#include <algorithm>
#include <iterator>
#include <vector>

#include "commands.hpp"
#include "console.hpp"
#include "diff/reference.hpp"
#include "run/inputs.hpp"
#include "run/ranks.hpp"
#include "run/reading.hpp"
#include "run/replays.hpp"
#include "summary/follow.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {

exit_status run_summary(const summary_options& options) {
  const std::optional<debug_config> config = load_settings(options.traces);
  if (options.follow) {
    follow(options, config);
  }
  const auto collectors = collector_replay::make(config, options.json);
  reading traces(options.traces, config, {.events = &collectors->listener()});
  traces.advance(false);

  assessment verdict = traces.verdict();
  join_ranks(verdict, config);
  add_comparison(verdict, options.traces, options.against);
  if (options.json) {
    std::vector<finding> findings;
    std::ranges::transform(verdict.findings, std::back_inserter(findings), &placed_finding::found);
    print(summary_json(verdict, collectors->flow(), collectors->info(findings)));
  } else {
    print(summary_text(verdict, collectors->flow()));
  }
  return verdict.serious() ? exit_status::trouble_found : exit_status::clean;
}

} // namespace tensorvigil::tool
