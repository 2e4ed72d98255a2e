// The only file that sees the pipeline. The scenarios know nothing but a tv::probe.

#include "watch.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include <tensorvigil/analyze/precision_forecast.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "../support/scratch_directory.hpp"

namespace faults {
namespace {

using debugger = tv::pipeline<tv::backend::raw, tv::preset::training, tv::collect::trace>;

constexpr tv::collect::trace no_trace{.path = "/dev/null", .sampling_rate = 0};

tv::log_sink silence() {
  return tv::log_sink([](tv::severity, std::string_view) {});
}

bool same(const tv::finding& a, const tv::finding& b) {
  const auto parts = [](const tv::finding& found) {
    return std::tuple(describe(found), found.id, found.kind, found.severity, found.index,
                      found.phase, found.echoes, found.last_step, found.echo_sites);
  };
  const auto exact = [](const tv::measurement& each) {
    return std::pair(each.name,
                     tv::detail::text({tv::detail::number{tv::detail::bits_of(each.value), 0}}));
  };
  return parts(a) == parts(b) && std::ranges::equal(a.evidence, b.evidence, {}, exact, exact);
}

watched_run record(const scenario& chosen, setup given, const tv::collect::trace& trace) {
  const debugger debug{silence(), trace};
  given.probe = debug;
  outcome truth = chosen.run(given);
  tv::run_snapshot seen = debug.snapshot();
  truth.require("all_probes_read", seen.skipped_probes == 0);
  return {std::move(truth), std::move(seen.findings)};
}

} // namespace

void record_forecast(tv::probe to, tv::dtype accumulator,
                     const std::function<void(tv::probe)>& run) {
  const tv::pipeline<tv::backend::raw, tv::precision_forecast> debug{
      tv::precision_forecast{{.accumulator = accumulator}}};
  run(debug);
  to.record(debug.get<tv::precision_forecast>().result());
}

watched_run watch(const scenario& chosen, const setup& given, std::optional<double> replay_rate) {
  if (!replay_rate) {
    return record(chosen, given, no_trace);
  }
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  watched_run run = record(chosen, given, {.path = path, .sampling_rate = *replay_rate});

  debugger again{silence(), no_trace};
  run.truth.require("trace_replayed", static_cast<bool>(tv::replay(path, again)));
  const std::vector<tv::finding> live = std::exchange(run.findings, again.snapshot().findings);
  if (*replay_rate == 1) {
    run.truth.require("replay_is_the_same", std::ranges::equal(live, run.findings, same));
  }
  return run;
}

} // namespace faults
