#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gate.hpp>
#include <tensorvigil/core/private_analysis.hpp>
#include <tensorvigil/io/trace/writer.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::collect {

/// Records a run as JSON Lines, with the statistics that the rest of the pipeline asks for. If the
/// file holds something already, the run goes to a new one beside it.
struct trace {
  static constexpr auto kind = policy_kind::collector;
  static constexpr need needs = need::non_finite;
  static constexpr need intermediate_needs = need::non_finite;

  std::string_view path = "trace.jsonl";
  /// The share of steps whose tensors, ops, edges and activities are recorded. Scalars, findings,
  /// analyses, collectives and faulty tensors always are.
  double sampling_rate = 1;
  /// For all of this run's files. Its first part and its latest are kept, and its findings.
  std::uint64_t max_bytes = std::uint64_t{4} << 30U;

  class state;
};

class trace::state {
public:
  explicit state(const trace& settings)
      : writer_(settings.path, std::max(settings.max_bytes, writer::min_bytes)),
        rate_(settings.sampling_rate) {
    // Unlike `problem()`, this keeps the path.
    if (!is_finite(rate_) || rate_ < 0 || rate_ > 1) {
      rate_ = 1;
      notice_ = "trace: sampling_rate must be a number from 0 to 1. It stays 1.\n";
    }
    if (settings.max_bytes < writer::min_bytes) {
      detail::append(notice_,
                     {"trace: max_bytes is raised to its least, ", writer::min_bytes, ".\n"});
    }
  }

  /// The file that is being written, or empty if none could be opened.
  [[nodiscard]] std::string_view path() const noexcept {
    return writer_.path();
  }

  [[nodiscard]] std::uint64_t lines_lost() const noexcept {
    return writer_.lines_lost();
  }

  void flush() {
    writer_.flush();
  }

  void on_begin(const begin_event& event) {
    writer_.begin({.sampling_rate = rate_,
                   .statistics_only = event.run.statistics_only,
                   .detectors = {event.detectors.begin(), event.detectors.end()}});
  }

  void on_fact(const fact_event& event) {
    writer_.add(event);
  }

  void on_tensor(const tensor_event& event) {
    if (is_whole(event.run) || event.faulty()) {
      record("tensor", event);
    }
  }

  void on_scalar(const scalar_event& event) {
    record("scalar", event);
  }

  void on_op(const op_event& event) {
    if (is_whole(event.run)) {
      record("op", event, event.op.ended ? event.op.ended : detail::steady_clock());
    }
  }

  void on_edge(const edge_event& event) {
    if (is_whole(event.run)) {
      record("edge", event, event.edge.ended ? event.edge.ended : detail::steady_clock());
    }
  }

  /// A rank's waits for the others tell a straggler, so none is left out.
  void on_activity(const activity_event& event) {
    if (is_whole(event.run) || event.activity.kind == activity_kind::collective) {
      record("activity", event,
             event.activity.ended ? event.activity.ended : detail::steady_clock());
    }
  }

  /// If another rank is lost, this one is killed while it waits.
  void on_collective(const collective_event& event) {
    record("collective", event, detail::steady_clock());
    writer_.flush();
  }

  void on_analysis(const analysis_event& event) {
    std::optional<analysis> blurry;
    if (event.run.statistics_only) {
      detail::blur(blurry.emplace(event.result));
    }
    writer_.add(analysis_event{event.run, blurry ? *blurry : event.result, event.rows_left_out,
                               event.findings_left_out});
    if (!event.result.findings.empty()) {
      writer_.flush(); // the host may give up at once
    }
  }

  void on_skip(const skip_event& event) {
    record("skip", event);
  }

  void on_step(const step_event& event) {
    const std::uint64_t now = detail::steady_clock();
    record("step", event, now);
    writer_.flush_if_due(now);
  }

  void on_resume(const resume_event& event) {
    record("resume", event);
  }

  /// An action may be about to end the process.
  void on_finding(const finding& found) {
    writer_.add(found);
    writer_.flush();
  }

  void amend(const finding& found) {
    on_finding(found);
  }

  void on_end(const end_event& event) {
    if (!event.run.scope && writer_.forked()) {
      return; // a child that only exits has no run of its own
    }
    for (const finding& found : event.findings) {
      writer_.add(found);
    }
    const std::uint64_t now = detail::steady_clock();
    record("end", event, now);
    writer_.forget(event.run);
    if (event.run.scope) {
      writer_.flush_if_due(now);
    } else {
      writer_.flush();
    }
  }

  notice take_notice() {
    std::string all = std::exchange(notice_, {}) + writer_.take_notice();
    all.resize(all.size() - (all.ends_with('\n') ? 1 : 0));
    return {severity::high, std::move(all)};
  }

private:
  using writer = detail::tracing::writer;

  [[nodiscard]] bool is_whole(const run_state& run) const noexcept {
    return rate_ >= 1 ||
           detail::is_sampled(rate_, run.step, run.scope ? detail::burst_offset(*run.scope) : 0);
  }

  void record(std::string_view what, const auto& event, std::optional<std::uint64_t> clock = {}) {
    writer_.add(what, event.run, [&](detail::json_builder& json) {
      detail::tracing::encode_position(json, event.run, is_whole(event.run));
      detail::tracing::encode(json, event);
      if (clock) {
        json.field("time", writer_.time_of(*clock));
      }
    });
  }

  writer writer_;
  double rate_;
  std::string notice_;
};

} // namespace tensorvigil::collect
