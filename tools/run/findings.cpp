#include "run/findings.hpp"

#include <algorithm>
#include <iterator>
#include <list>
#include <tuple>

#include <tensorvigil/core/triage.hpp>

namespace tensorvigil::tool {
namespace {

bool same_cause(const finding& a, const finding& b) {
  return std::tie(a.step, a.kind, a.site, a.role, a.scope) ==
         std::tie(b.step, b.kind, b.site, b.role, b.scope);
}

void drop_one(auto& findings, const auto& level_of) {
  findings.erase(detail::most_dispensable(findings, level_of));
}

/// Adds to a recorded finding what only its replay has.
void complete(finding& recorded, const finding& replayed, bool run_ended) {
  if (!run_ended && recorded.echoes < replayed.echoes) {
    std::tie(recorded.echoes, recorded.last_step, recorded.echo_sites) =
        std::tie(replayed.echoes, replayed.last_step, replayed.echo_sites);
  }
  if (recorded.history.empty()) {
    recorded.history = replayed.history;
  }
}

/// Those of one tick keep their order.
template <class Entry>
void sort_by_tick(std::vector<Entry>& entries) {
  std::list<Entry> ordered(entries.begin(), entries.end());
  ordered.sort([](const Entry& a, const Entry& b) { return a.tick < b.tick; });
  entries.assign(ordered.begin(), ordered.end());
}

} // namespace

void finding_merger::on_run(const trace_header& header) {
  std::ranges::move(of_this_run(), std::back_inserter(earlier_runs_));
  for (; earlier_runs_.size() > max_findings; ++dropped_) {
    drop_one(earlier_runs_, [](const entry& each) { return each.placed.found.severity; });
  }
  restart_detectors();
  ++runs_;
  live_detectors_ = header.detectors;
  recorded_.clear();
  replayed_.clear();
  tick_ = header.began * 1000;
  ended_ = had_gap_ = false;
  sampled_ = header.sampling_rate < 1;
}

/// Across a gap, a history would show a jump that never happened.
void finding_merger::on_gap(const failure& /*what*/) {
  take_replayed(replayed_);
  for (; replayed_.size() > max_findings; ++dropped_) {
    drop_one(replayed_, [](const entry& each) { return each.placed.found.severity; });
  }
  restart_detectors();
  had_gap_ = true;
}

/// Between two bursts a healthy run drifts, which a history would take for a jump.
void finding_merger::on_tensor(const tensor_event& event) {
  if (!sampled_) {
    fan_out::on_tensor(event);
    return;
  }
  const statistics counts{event.stats.measured & need::non_finite, event.stats.count,
                          event.stats.non_finite};
  const bool left_out = !event.run.sampled && event.note.empty();
  fan_out::on_tensor({event.site, event.run, event.layout, event.hints, counts, event.contiguous,
                      event.device,
                      left_out ? "The trace may have left out this step's sound tensors. Add "
                                 "tv::preset::guard to the run, to see what came before."
                               : event.note,
                      event.cause});
}

void finding_merger::on_step(const step_event& event) {
  tick_ = event.run.recorded_at.value_or(0);
  fan_out::on_step(event);
}

void finding_merger::on_op(const op_event& event) {
  tick_ = event.run.recorded_at.value_or(0);
  fan_out::on_op(event);
}

void finding_merger::on_edge(const edge_event& event) {
  tick_ = event.run.recorded_at.value_or(0);
  fan_out::on_edge(event);
}

void finding_merger::on_analysis(const analysis_event& event) {
  tick_ = std::max(tick_, event.run.recorded_at.value_or(0));
  fan_out::on_analysis(event);
}

void finding_merger::on_end(const end_event& event) {
  tick_ = std::max(tick_, event.run.recorded_at.value_or(0));
  ended_ = ended_ || !event.run.scope;
  fan_out::on_end(event);
}

void finding_merger::on_finding(const finding& found) {
  const entry made{{found, runs_ - 1, true, found.recorded_at, false},
                   std::min(tick_, found.recorded_at.value_or(tick_))};
  if (const auto [known, is_new] = recorded_.emplace(found.id, made); !is_new) {
    known->second.placed = made.placed;
  } else if (recorded_.size() > max_findings) {
    drop_one(recorded_, [](const auto& each) { return each.second.placed.found.severity; });
    ++dropped_;
  }
}

void finding_merger::restart_detectors() {
  if (detectors_) {
    untracked_ += detectors_->snapshot().untracked_probes;
  }
  detectors_ = detector_replay::make(config_);
  listeners = {&detectors_->listener()};
}

void finding_merger::take_replayed(std::vector<entry>& out) const {
  if (detectors_) {
    for (const finding& found : detectors_->snapshot().findings) {
      out.push_back(
          {{found, runs_ - 1, true, found.recorded_at, true}, found.recorded_at.value_or(0)});
    }
  }
}

std::vector<finding_merger::entry> finding_merger::of_this_run() const {
  std::vector<entry> all;
  all.reserve(recorded_.size());
  for (const auto& [id, each] : recorded_) {
    all.push_back(each);
  }
  const auto recorded = std::ssize(all);
  std::vector<entry> replayed = replayed_;
  take_replayed(replayed);
  for (const entry& again : replayed) {
    const finding& found = again.placed.found;
    const auto twin = std::find_if(all.begin(), all.begin() + recorded, [&](const entry& each) {
      return same_cause(each.placed.found, found);
    });
    // A run that was killed recorded neither the echoes, nor perhaps its very last finding.
    if (twin == all.begin() + recorded) {
      const bool ran_live = std::ranges::count(live_detectors_, found.detector) != 0;
      const bool echo =
          had_gap_ && std::any_of(all.begin(), all.begin() + recorded, [&](const entry& each) {
            const finding& earlier = each.placed.found;
            return earlier.kind == found.kind && earlier.scope == found.scope &&
                   earlier.step <= found.step && (!ended_ || found.step <= earlier.last_step);
          });
      if (!echo && (!ran_live || config_ || (!ended_ && again.tick == tick_))) {
        all.push_back(again);
      }
    } else {
      complete(twin->placed.found, found, ended_);
    }
  }
  sort_by_tick(all);
  return all;
}

void finding_merger::report(assessment& verdict) const {
  std::vector<entry> all = earlier_runs_;
  std::ranges::move(of_this_run(), std::back_inserter(all));
  sort_by_tick(all); // runs may overlap, as ranks do
  std::ranges::transform(all, std::back_inserter(verdict.findings), &entry::placed);
  const run_snapshot replayed = detectors_ ? detectors_->snapshot() : run_snapshot{};
  const std::uint64_t raised =
      recorded_.empty() ? 0 : recorded_.rbegin()->first - recorded_.begin()->first + 1;
  if (dropped_ + replayed.findings_dropped != 0 || raised > recorded_.size()) {
    verdict.caveats.emplace_back("There were more findings than are listed. The most severe, the "
                                 "earliest and the latest are.");
  }
  if (const std::uint64_t untracked = untracked_ + replayed.untracked_probes; untracked != 0) {
    verdict.caveats.push_back(detail::text(
        {untracked, " probes were of sites past the limit. They were checked only for non-finite "
                    "values."}));
  }
}

} // namespace tensorvigil::tool
