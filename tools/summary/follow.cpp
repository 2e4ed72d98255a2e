#include "summary/follow.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "console.hpp"
#include "run/inputs.hpp"
#include "run/reading.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto poll_interval = 200ms;
/// For a job that was started a moment ago, and for one that may have been killed.
constexpr auto patience = 5s;

volatile std::sig_atomic_t interrupted = 0;

/// A second Ctrl-C has its usual effect.
void interrupt(int number) {
  interrupted = 1;
  std::signal(number, SIG_DFL);
}

/// One start of the program. Several may be writing at once, so each has a reading of its own.
struct followed_run {
  followed_run(const trace_options& options, const std::optional<debug_config>& config)
      : traces(options, config, {}) {}

  /// Gives the findings that are new, as text.
  std::string advance() {
    traces.advance(true);
    const assessment verdict = traces.verdict();
    if (verdict.steps != steps && !first) {
      grew = clock::now();
    }
    steps = verdict.steps;
    first = false;
    std::string fresh;
    for (const placed_finding& each : verdict.findings) {
      const finding& found = each.found;
      if (shown.emplace(found.step, found.kind, found.site, found.scope.value_or("")).second) {
        fresh += finding_text(each, verdict, false);
      }
    }
    return fresh;
  }

  [[nodiscard]] bool is_running() const {
    return !traces.ended() && grew && clock::now() - *grew < patience;
  }

  reading traces;
  std::set<std::tuple<std::uint64_t, std::string, std::string, std::string>> shown;
  std::uint64_t steps = 0;
  std::optional<clock::time_point> grew;
  bool first = true;
};

class follower {
public:
  follower(const trace_options& options, const std::optional<debug_config>& config)
      : options_(options), config_(config) {}

  /// Gives the findings that are new, as text.
  std::string advance() {
    for (const detail::trace_segment& segment : find_segments(options_)) {
      if (segment.header) {
        trace_options own = options_;
        own.last_run = false;
        own.only_run = segment.header->run;
        latest_ = &runs_.try_emplace(segment.header->run, own, config_).first->second;
      }
    }
    std::string fresh;
    for (auto& [id, run] : runs_) {
      fresh += run.traces.ended() ? "" : run.advance();
    }
    return fresh;
  }

  [[nodiscard]] const followed_run* latest() const noexcept {
    return latest_;
  }

  [[nodiscard]] bool is_over() const {
    return latest_ != nullptr && latest_->traces.ended() &&
           std::ranges::none_of(runs_, [](const auto& each) { return each.second.is_running(); });
  }

private:
  const trace_options& options_;
  const std::optional<debug_config>& config_;
  std::map<std::string, followed_run> runs_;
  const followed_run* latest_ = nullptr;
};

} // namespace

void follow(const summary_options& options, const std::optional<debug_config>& config) {
  if (std::ranges::count(options.traces.paths, "-") != 0) {
    throw refusal("--follow needs a file. Standard input is read to its end without it.");
  }
  follower jobs(options.traces, config);
  std::string fresh = jobs.advance();
  for (const auto start = clock::now();
       jobs.latest() == nullptr && clock::now() - start < patience;) {
    std::this_thread::sleep_for(poll_interval);
    fresh = jobs.advance();
  }
  if (jobs.latest() == nullptr || jobs.is_over()) {
    return;
  }
  std::signal(SIGINT, interrupt);
  std::signal(SIGTERM, interrupt);
  const auto show = [&](const std::string& text) { print(options.json ? "" : text); };
  show(styled(style::faint, "Following until the run ends, or Ctrl-C.") + '\n');
  for (show(fresh); !jobs.is_over() && interrupted == 0; show(jobs.advance())) {
    show_status(detail::text({jobs.latest()->steps, " steps"}));
    std::this_thread::sleep_for(poll_interval);
  }
  show("\n");
}

} // namespace tensorvigil::tool
