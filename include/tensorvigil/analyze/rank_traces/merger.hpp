#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/judge.hpp>
#include <tensorvigil/analyze/rank_traces/cursor.hpp>
#include <tensorvigil/analyze/rank_traces/losses.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail::ranks {

/// Plays a job's checks again, one for each step, with the tallies and the judge of a live run.
class merger {
public:
  merger(const rank_job& job, const rank_check& settings) : judge_(settings) {
    judge_.world = job.world_size;
    for (const rank_trace& trace : job.traces) {
      members_.emplace_back(trace, settings, order_);
      order_.enrol(trace.rank);
    }
  }

  merge_result run() && {
    for (member& each : members_) {
      active_.push_back(&each);
    }
    while (!active_.empty() && advance()) {
      check();
      std::erase_if(active_,
                    [](const member* each) { return !each->ahead && !each->trace.at_step_end; });
    }
    conclude();
    return std::move(out_);
  }

private:
  struct member {
    member(const rank_trace& source, const rank_check& settings, collective_order& order)
        : trace(source, settings, order) {}

    cursor trace;
    bool ahead = false; // of the others, after a gap
    std::uint64_t steps = 0;
    pace times; // sums
  };

  static constexpr std::size_t max_findings = 256;

  /// Steps are matched by their order, as live. Only after a gap are they matched by their numbers.
  bool advance() {
    bool gap = false;
    std::uint64_t earliest = ~std::uint64_t{0};
    for (member* const each : active_) {
      out_.error = each->ahead || out_.error ? out_.error : each->trace.advance();
      gap = gap || each->trace.after_gap;
      earliest = each->trace.at_step_end ? std::min(earliest, each->trace.step) : earliest;
    }
    for (member* const each : active_) {
      each->ahead = gap && each->trace.at_step_end && each->trace.step != earliest;
      each->trace.after_gap = each->ahead;
    }
    gap ? order_.restart() : order_.match();
    had_gap_ = had_gap_ || gap;
    return !out_.error;
  }

  /// What follows a trace's last step takes part too, since a run may have stopped there at a NaN.
  void check() {
    record all;
    const cursor* any = nullptr;
    for (member* const each : active_) {
      if (cursor& trace = each->trace; !each->ahead) {
        trace.counts.take(judge_.turn, trace.at_step_end ? trace.time : std::nullopt, own_);
        if (trace.at_step_end) {
          own_.head.step = spread<std::uint64_t>::of(trace.step, trace.counts.rank);
          ++each->steps;
        }
        each->times.merge(own_.head.times);
        all.merge(own_);
        any = &trace;
      }
    }
    for (member* const each : active_) {
      each->ahead ? void() : each->trace.counts.hear(all.head);
    }
    for (finding& found : any != nullptr ? judge_.hear(all, any->counts) : std::vector<finding>()) {
      const bool placed = found.measured("first_step") || all.head.step.low.count == 0;
      found.step = placed ? all.head.fault.step : all.head.step.low.value;
      keep(std::move(found));
    }
  }

  void conclude() {
    out_.report = judge_.result();
    std::uint64_t latest = 0;
    for (const member& each : members_) {
      out_.ranks.push_back(fate_of(each));
      latest = std::max(latest, each.trace.time.value_or(0));
    }
    const distributed_debug_config& config = judge_.config;
    const bool running =
        std::ranges::count(out_.ranks, rank_ending::writing, &rank_fate::ending) != 0 &&
        (wall_clock() - std::min(wall_clock(), latest)) / 1'000'000'000 <
            config.communication_timeout_secs;
    const std::vector<unmet_collective> unmet = order_.finish();
    for (const std::optional<finding>& each : {order_.other_shape(), order_.mismatch()}) {
      if (each && config.enable_communication_monitoring) {
        keep(*each);
      }
    }
    if (!order_.mismatch() && !running && !out_.error && config.enable_fault_detection) {
      if (auto lost =
              unmet.empty() ? find_casualty(out_.ranks) : find_absentee(unmet, out_.ranks)) {
        keep(std::move(*lost));
      } else if (std::ranges::count(out_.ranks, rank_ending::ended, &rank_fate::ending) == 0) {
        note("Every rank's trace stops at the same collective, or has none, so no rank can be "
             "blamed.");
      }
    }
    if (running) {
      note("The job is still running, so no rank is taken to be lost.");
    }
    if (had_gap_) {
      note("Some traces have gaps. Only the ranks that have a step were compared in it.");
    }
    note_missing_traces();
    std::list<finding> ordered(out_.findings.begin(), out_.findings.end());
    ordered.sort([](const finding& a, const finding& b) { return a.step < b.step; });
    out_.findings.assign(ordered.begin(), ordered.end());
  }

  [[nodiscard]] rank_fate fate_of(const member& each) const {
    const cursor& trace = each.trace;
    rank_fate fate{trace.counts.rank, rank_ending::ended, each.steps, trace.step};
    if (!trace.ended()) {
      fate.ending = trace.is_being_written() ? rank_ending::writing : rank_ending::cut_off;
    }
    if (each.times.ranks != 0 && judge_.config.enable_distributed_profiling) {
      const double seconds = 1e-9 / static_cast<double>(each.times.ranks);
      fate.busy_seconds = seconds * static_cast<double>(each.times.busy);
      fate.waiting_seconds = seconds * static_cast<double>(each.times.waiting);
    }
    return fate;
  }

  void note_missing_traces() {
    std::uint32_t first = 0;
    while (first < out_.ranks.size() && out_.ranks[first].rank == first) {
      ++first;
    }
    if (const std::size_t missing = judge_.world - out_.ranks.size(); first < judge_.world) {
      note(text({"No trace was given for rank ", first,
                 missing > 1 ? text({" and ", missing - 1, " more"}) : "", " of ", judge_.world,
                 ". A rank that died before its first step may have left none."}));
    }
  }

  void keep(finding found) {
    if (out_.findings.size() < max_findings || found.kind != "rank_non_finite") {
      found.detector = rank_check::name;
      found.last_step = found.step;
      out_.findings.push_back(std::move(found));
    }
  }

  void note(std::string sentence) {
    out_.report.notes.push_back(std::move(sentence));
  }

  judge judge_;
  collective_order order_;
  std::list<member> members_;
  std::vector<member*> active_; // those whose traces go on
  record own_;
  merge_result out_;
  bool had_gap_ = false;
};

} // namespace tensorvigil::detail::ranks
