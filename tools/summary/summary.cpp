#include <algorithm>
#include <chrono>
#include <csignal>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "commands.hpp"
#include "console.hpp"
#include "run/inputs.hpp"
#include "run/reading.hpp"
#include "run/replays.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_interval = 200ms;

volatile std::sig_atomic_t interrupted = 0;

/// A second Ctrl-C has its usual effect.
void interrupt(int number) {
  interrupted = 1;
  std::signal(number, SIG_DFL);
}

/// A job that was started a moment ago may not have made its trace yet.
void await_trace(const trace_options& options) {
  if (std::ranges::count(options.paths, "-") != 0) {
    throw refusal("--follow needs a file. Standard input is read to its end without it.");
  }
  for (auto waited = 0ms; waited < 5s && !find_segments(options).front().header;
       waited += poll_interval) {
    std::this_thread::sleep_for(poll_interval);
  }
}

/// Shows each finding as it comes, unless the output is to be JSON.
void follow(reading& traces, const summary_options& options) {
  await_trace(options.traces);
  std::signal(SIGINT, interrupt);
  std::signal(SIGTERM, interrupt);
  std::set<std::tuple<std::uint32_t, std::uint64_t, std::string, std::string, std::string>> shown;
  traces.advance(true);
  const bool announced = !traces.ended() && !options.json;
  if (announced) {
    print(styled(style::faint, "Following until the run ends, or Ctrl-C.") + '\n');
  }
  while (!traces.ended() && interrupted == 0) {
    const assessment verdict = traces.verdict();
    for (const placed_finding& each : verdict.findings) {
      const finding& found = each.found;
      if (announced &&
          shown.emplace(each.run, found.step, found.kind, found.site, found.scope.value_or(""))
              .second) {
        print(finding_text(each, verdict, false));
      }
    }
    show_status(detail::text({verdict.steps, " steps, ", verdict.findings.size(), " findings"}));
    std::this_thread::sleep_for(poll_interval);
    traces.advance(true);
  }
  print(announced ? "\n" : "");
}

} // namespace

exit_status run_summary(const summary_options& options) {
  const std::optional<debug_config> config = load_settings(options.traces);
  const auto collectors = collector_replay::make(config, options.json);
  reading traces(options.traces, config, {.events = &collectors->listener()});
  if (options.follow) {
    follow(traces, options);
  } else {
    traces.advance(false);
  }

  const assessment verdict = traces.verdict();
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
