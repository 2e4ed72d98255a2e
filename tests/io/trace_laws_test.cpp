#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/io/trace_reader.hpp>
#include <tensorvigil/stat/scan.hpp>

#include "support/arbitrary.hpp"
#include "support/scratch_directory.hpp"

namespace {

/// A line for each event, with all that a trace is said to keep of it.
class event_list : public tv::trace_listener {
public:
  std::vector<std::string> lines;

  void on_warning(const tv::failure& what) override {
    lines.push_back(what.message());
  }
  void on_fact(const tv::fact_event& event) override {
    add("fact", {}, event.key, event.value);
  }
  void on_scalar(const tv::scalar_event& event) override {
    add("scalar", event.run, event.site.name, event.kind, event.value, event.expected);
  }
  void on_op(const tv::op_event& event) override {
    const tv::op_info& op = event.op;
    add("op", event.run, op.name, op.type, op.inputs, op.nanoseconds, op.device);
  }
  void on_edge(const tv::edge_event& event) override {
    add("edge", event.run, event.edge.from, event.edge.to, event.edge.nanoseconds);
  }
  void on_activity(const tv::activity_event& event) override {
    const tv::activity_info& done = event.activity;
    add("activity", event.run, done.kind, done.name, done.nanoseconds, done.bytes, done.device);
  }
  void on_collective(const tv::collective_event& event) override {
    const tv::collective_info& next = event.collective;
    if (next.layout) {
      line_.put(next.layout->type, next.layout->shape);
    }
    add("collective", event.run, next.name, next.type, next.group);
  }
  void on_skip(const tv::skip_event& event) override {
    add("skip", event.run, event.site.name, event.site.role, event.reason);
  }
  void on_step(const tv::step_event& event) override {
    add("step", event.run, event.skipped);
  }
  void on_resume(const tv::resume_event& event) override {
    add("resume", event.run);
  }

  void on_tensor(const tv::tensor_event& event) override {
    const tv::hints& hint = event.hints;
    line_.put(hint.channel_axis, hint.kind, hint.expected, hint.unscaled, hint.trainable,
              hint.intermediate);
    for (int axis = tv::axis_set::lowest; axis <= tv::axis_set::highest; ++axis) {
      line_.put(hint.varying_axes.lists(axis));
    }
    put(event.stats);
    if (event.faulty()) {
      line_.put(event.note);
      put(event.cause);
    }
    add("tensor", event.run, event.site.name, event.site.role, event.layout.type,
        event.layout.shape, event.contiguous, event.device);
  }

  void on_finding(const tv::finding& found) override {
    put(found);
    for (const tv::history_entry& each : found.history) {
      line_.put(each.step, each.site, each.role, each.figure, each.non_finite);
    }
    add("finding", {.scope = found.scope, .step = found.step, .phase = found.phase}, found.id,
        found.detector, found.echoes, found.last_step, found.echo_sites, found.bundle);
  }

  void on_analysis(const tv::analysis_event& event) override {
    const tv::analysis& result = event.result;
    for (const auto& row : result.rows) {
      for (const tv::analysis::cell& cell : row) {
        const auto* const figure = std::get_if<double>(&cell);
        const auto* const words = std::get_if<std::string>(&cell);
        line_.put(cell.index(), figure != nullptr ? *figure : 0, words != nullptr ? *words : "");
      }
    }
    for (const tv::finding& found : result.findings) {
      put(found);
    }
    add("analysis", event.run, result.kind, result.headline, result.notes, result.columns);
  }

private:
  void add(const char* kind, const tv::run_state& run, const auto&... values) {
    line_.put(values..., run.scope, run.request, run.step, run.phase, run.learning_rate,
              run.loss_scale, run.clipped, run.sampled);
    lines.push_back(kind + (": " + std::exchange(line_.text, {})));
  }

  void put(const tv::root_cause* cause) {
    if (cause != nullptr) {
      line_.put(cause->mechanism, cause->op, cause->input, cause->row, cause->channel, cause->slot,
                cause->scale_exponent);
    }
  }

  void put(const tv::finding& found) {
    line_.put(found.kind, found.severity, found.site, found.role, found.index, found.message,
              found.advice);
    for (const tv::measurement& each : found.evidence) {
      line_.put(each.name, each.value);
    }
    put(found.cause ? &*found.cause : nullptr);
  }

  void put(const tv::statistics& stats) {
    line_.put(stats.count, stats.zero_count(), stats.subnormal_count(), stats.min(), stats.max(),
              stats.mean(), stats.stddev(), stats.l1_norm(), stats.skewness(), stats.kurtosis());
    const tv::non_finite_counts& bad = stats.non_finite;
    for (const tv::occurrences& each : {bad.nan, bad.positive_infinity, bad.negative_infinity}) {
      line_.put(each.count, each.count != 0 ? each.first : 0);
    }
    for (std::size_t i = 0; i < stats.distribution.size(); ++i) {
      if (const tv::histogram::bin each = stats.distribution[i]; each.count != 0) {
        line_.put(each.low, each.high, each.count);
      }
    }
    for (const tv::channel_counts& each : stats.channels) {
      line_.put(each.non_finite, each.zero, each.low, each.high);
    }
    for (const tv::channel_sums& each : stats.channel_moments) {
      line_.put(each.values, each.squares);
    }
    if (stats.sketch) {
      line_.put(stats.sketch->sums, stats.sketch->marks, stats.sketch->mark_count);
    }
    if (stats.sample) {
      line_.put(stats.sample->values, stats.sample->count, stats.sample->complete);
    }
    if (stats.fingerprint) {
      line_.put(stats.fingerprint->sums, stats.fingerprint->exponent,
                stats.fingerprint->non_finite);
    }
  }

  oracle::transcript line_;
};

/// Shows random events of a pipeline and two requests to a trace, and lists them.
class random_run {
public:
  event_list told;

  random_run(const std::string& path, std::uint64_t seed) : trace_({path}), any_(seed) {
    trace_.on_begin({runs_[0], {}});
    for (std::uint64_t request = 1; request < runs_.size(); ++request) {
      runs_[request] = {.scope = any_.text(), .loss_scale = any_.number(), .request = request};
    }
    for (int round = 0; round < 8; ++round) {
      tell_tensor(next_run());
      tell_scalar(next_run());
      tell_times(next_run());
      tell_marks(next_run());
      tell_finding();
      tell_analysis(next_run());
    }
    trace_.flush();
  }

private:
  tv::run_state& next_run() {
    tv::run_state& run = runs_[any_.below(runs_.size())];
    run.step = any_.whole();
    run.phase = any_.up_to(tv::phase::inference);
    run.clipped = any_.flag();
    run.sampled = any_.flag();
    return run;
  }

  template <class Event>
  void tell(void (tv::collect::trace::state::*write)(const Event&),
            void (event_list::*list)(const Event&), const Event& event) {
    (trace_.*write)(event);
    (told.*list)(event);
  }

  void tell_tensor(const tv::run_state& run) {
    const oracle::tensor values =
        oracle::random_tensor(any_.up_to(tv::dtype::boolean), any_.whole());
    tv::statistics stats;
    tv::detail::scan_into<all>(stats, values.view(), {}, subsets[any_.below(std::size(subsets))]);
    const tv::hints hint{any_.perhaps(axis()),
                         any_.up_to(tv::activation_kind::tanh),
                         any_.up_to(tv::expect::anything),
                         any_.flag(),
                         any_.perhaps(any_.flag()),
                         {axis(), axis()},
                         any_.flag()};
    const tv::root_cause why = cause();
    tell(&writer::on_tensor, &event_list::on_tensor,
         {{any_.text(), any_.up_to(tv::role::parameter)},
          run,
          values.view().layout(),
          hint,
          stats,
          any_.flag(),
          any_.text(),
          any_.text(),
          any_.flag() ? &why : nullptr});
  }

  void tell_scalar(tv::run_state& run) {
    const tv::scalar_kind kind = any_.up_to(tv::scalar_kind::gauge);
    const double value = any_.number();
    if (kind == tv::scalar_kind::learning_rate || kind == tv::scalar_kind::loss_scale) {
      (kind == tv::scalar_kind::loss_scale ? run.loss_scale : run.learning_rate) = value;
    }
    tell(&writer::on_scalar, &event_list::on_scalar,
         {{any_.text(), tv::role::scalar}, run, kind, value, any_.up_to(tv::expect::anything)});
  }

  void tell_times(const tv::run_state& run) {
    const std::vector<std::string> names = texts();
    const std::vector<std::string_view> inputs(names.begin(), names.end());
    tell(
        &writer::on_op, &event_list::on_op,
        {run, {any_.text(), any_.text(), inputs, any_.perhaps(any_.whole()), {}, {}, any_.text()}});
    tell(&writer::on_edge, &event_list::on_edge, {run, {any_.text(), any_.text(), any_.whole()}});
    tell(&writer::on_activity, &event_list::on_activity,
         {run,
          {any_.up_to(tv::activity_kind::copy_on_device), any_.text(), any_.whole(),
           any_.perhaps(any_.whole()), any_.text()}});
    const tv::tensor_layout layout{any_.up_to(tv::dtype::boolean), index()};
    tell(&writer::on_collective, &event_list::on_collective,
         {run, {any_.text(), any_.text(), any_.perhaps(layout), any_.text()}});
  }

  void tell_marks(const tv::run_state& run) {
    tell(&writer::on_fact, &event_list::on_fact, {any_.text(), any_.text()});
    tell(&writer::on_skip, &event_list::on_skip,
         {{any_.text(), any_.up_to(tv::role::parameter)},
          run,
          any_.up_to(tv::view_error::captured)});
    tell(&writer::on_step, &event_list::on_step, {run, any_.flag()});
    tell(&writer::on_resume, &event_list::on_resume, {run});
  }

  void tell_finding() {
    tv::finding found = diagnosis();
    found.id = ++findings_;
    found.detector = any_.text();
    found.scope = any_.perhaps(any_.text());
    found.phase = any_.up_to(tv::phase::inference);
    found.step = any_.whole() / 2;
    found.last_step = found.step + any_.whole() / 2;
    found.echoes = any_.whole();
    found.echo_sites = texts();
    found.bundle = any_.text();
    for (const std::string& site : texts()) {
      found.history.push_back({any_.whole(), site, any_.up_to(tv::role::scalar),
                               any_.perhaps(any_.number()), any_.whole()});
    }
    tell(&writer::on_finding, &event_list::on_finding, found);
  }

  void tell_analysis(const tv::run_state& run) {
    tv::analysis result{any_.text(), any_.text(), texts(), texts()};
    result.rows.resize(any_.below(3), std::vector<tv::analysis::cell>(result.columns.size()));
    for (auto& row : result.rows) {
      for (tv::analysis::cell& cell : row) {
        const double figure = any_.number(); // one that is not finite reads back as text
        const tv::analysis::cell choices[] = {{}, std::isfinite(figure) ? figure : 1, any_.text()};
        cell = choices[any_.below(3)];
      }
    }
    result.findings.resize(any_.below(3), diagnosis());
    tell(&writer::on_analysis, &event_list::on_analysis, {run, result});
  }

  tv::finding diagnosis() {
    tv::finding found{any_.text(),
                      any_.up_to(tv::severity::critical),
                      any_.text(),
                      any_.up_to(tv::role::scalar),
                      any_.perhaps(index()),
                      any_.text(),
                      any_.text()};
    for (const std::string& name : texts()) {
      found.evidence.push_back({name, any_.number()});
    }
    found.cause = any_.perhaps(cause());
    return found;
  }

  tv::root_cause cause() {
    const auto position = [&] { return any_.perhaps(static_cast<std::int64_t>(any_.whole() / 2)); };
    return {any_.up_to(tv::detail::last_mechanism),
            any_.text(),
            any_.text(),
            any_.perhaps(index()),
            position(),
            position(),
            any_.perhaps(axis())};
  }

  tv::axes index() {
    tv::axes made;
    for (std::uint64_t left = any_.below(tv::max_rank + 1); left > 0; --left) {
      made.push_back(static_cast<std::int64_t>(any_.below(100)));
    }
    return made;
  }

  int axis() {
    return static_cast<int>(any_.below(16)) - 8;
  }

  std::vector<std::string> texts() {
    std::vector<std::string> made(any_.below(4));
    for (std::string& each : made) {
      each = any_.text();
    }
    return made;
  }

  using writer = tv::collect::trace::state;
  static constexpr tv::need all = tv::need::everything | tv::need::fingerprint;
  static constexpr tv::need subsets[] = {all, all, tv::need::cheap, tv::need::non_finite};

  writer trace_;
  oracle::arbitrary any_;
  std::vector<tv::run_state> runs_ = std::vector<tv::run_state>(3);
  tv::finding_id findings_ = 0;
};

} // namespace

TEST_CASE("random events of every kind come back from a trace bit for bit", "[round trip]") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const fixture::scratch_directory folder;
    const random_run run(folder / "run.jsonl", seed);
    event_list heard;
    const auto failed = tv::read_trace(folder / "run.jsonl", heard);
    CAPTURE(seed);
    REQUIRE((failed ? failed->message() : "") == oracle::no_error);
    REQUIRE(heard.lines.size() == run.told.lines.size());
    for (std::size_t i = 0; i < heard.lines.size(); ++i) {
      REQUIRE(heard.lines[i] == run.told.lines[i]);
    }
  }
}
