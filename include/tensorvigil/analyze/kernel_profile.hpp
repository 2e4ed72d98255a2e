#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/kernel_profile/adviser.hpp>
#include <tensorvigil/analyze/kernel_profile/measure_peaks.hpp>
#include <tensorvigil/analyze/kernel_profile/report.hpp>
#include <tensorvigil/analyze/kernel_profile/step_clock.hpp>
#include <tensorvigil/analyze/kernel_profile/subnormal_judge.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/gauges.hpp>
#include <tensorvigil/core/step_gauges.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Says where the steps' time goes, what has become slower, and what could be faster:
/// `tv::on<tv::kernel_profile, tv::act::log_warning>`.
struct kernel_profile {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "kernel_profile";
  static constexpr auto group = feature_group::kernel_profile;
  static constexpr bool op_details = true;
  static constexpr need intermediate_needs = need::nothing;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::nothing : need::subnormals;
  }

  kernel_optimization_config config = {};
  std::string_view baseline = {}; ///< a file that `save_baseline` wrote
  machine_peaks peaks = {};
  machine_peaks device_peaks = {};
  double notable_share = 0.2; ///< of the time, for waits, tiny ops and an op that slows down
  double tiny_op_seconds = 10e-6;
  double slow_share_of_peak = 0.05;
  double machine_tolerance = 0.25; ///< how much slower the whole machine may be than the baseline's
  std::size_t max_ops = 4096;      ///< rows: one for each name, type, shapes and phase

  [[nodiscard]] std::string_view problem() const noexcept {
    const auto within = [](double value, double most) {
      return is_finite(value) && value >= 0 && value <= most;
    };
    if (!peaks.valid() || !device_peaks.valid()) {
      return "kernel_profile: a peak must be a finite number above 0, or left empty.";
    }
    if (!within(notable_share, 1) || notable_share == 0 || !within(slow_share_of_peak, 1)) {
      return "kernel_profile: notable_share (not 0) and slow_share_of_peak must be from 0 to 1.";
    }
    if (!within(tiny_op_seconds, 1e9) || !within(machine_tolerance, 1e9) ||
        !within(config.min_improvement_threshold, 1e9)) {
      return "kernel_profile: tiny_op_seconds, machine_tolerance and min_improvement_threshold "
             "must be finite and not negative.";
    }
    return max_ops != 0 ? "" : "kernel_profile: max_ops must be above 0.";
  }

  class state;
};

class kernel_profile::state {
public:
  explicit state(const kernel_profile& given)
      : books_({given.config, given.peaks, given.device_peaks, given.notable_share,
                given.tiny_op_seconds, given.slow_share_of_peak, given.machine_tolerance,
                given.max_ops}) {
    if (const auto fault =
            given.baseline.empty()
                ? std::nullopt
                : detail::kernels::read_baseline(std::string(given.baseline), books_.table.saved)) {
      baseline_fault_ = detail::text({"No baseline is in use. ", fault->message()});
      notice_ = {severity::medium, baseline_fault_};
    }
  }

  void configure(const debug_config& given) {
    detail::overlay(books_.settings.config, given.kernel_optimization_config);
  }

  /// Call it while no probe runs.
  [[nodiscard]] kernel_result result() const {
    const detail::ieee_environment environment;
    detail::kernels::recorder books = books_;
    books.settle_all();
    kernel_result out = report_of(books);
    out.own_seconds = static_cast<double>(threads_.spent_by_all()) / 1e9;
    const auto note = [&](std::uint64_t count, const char* what) {
      count != 0 ? out.notes.push_back(detail::text({what, count, "."})) : void();
    };
    note(untimed_, "Ops that came with no time: ");
    note(adviser_.withheld(), "Advice that max_optimization_suggestions had no room for: ");
    if (!baseline_fault_.empty()) {
      out.notes.insert(out.notes.begin(), baseline_fault_);
    }
    return out;
  }

  /// Writes the times so far, for a later run's `baseline`. Call it while no probe runs.
  [[nodiscard]] std::optional<failure> save_baseline(const std::string& path) const {
    const detail::ieee_environment environment;
    const detail::kernels::baseline times = baseline_of(books_.table);
    if (times.empty()) {
      return failure{path,
                     {},
                     "not written, as a baseline needs 14 or more similar steps in which the "
                     "thread did not wait for a CPU."};
    }
    return detail::kernels::write_baseline(times, path);
  }

  void charge(std::uint64_t nanoseconds) noexcept {
    threads_.charge(nanoseconds);
  }

  /// A request's first step begins here. The pipeline's own holds its set-up, so it is not timed.
  bool affords(const run_state& run) {
    if (run.watched && run.scope) {
      streams_[run.request].start(threads_);
    }
    return true;
  }

  void on_op(const op_event& event, reporter& report) {
    judge_if_due(report);
    follow(event.run);
    op_info op = event.op;
    untimed_ += op.nanoseconds ? 0U : 1U;
    if (op.nanoseconds && op.ended && op.device.empty()) {
      op.nanoseconds = threads_.claim(*op.nanoseconds, *op.ended);
    }
    if (op.nanoseconds) {
      books_.on_op(event.run, op);
    }
  }

  /// A copy may run beside the ops, so its time is not taken out of theirs.
  void on_activity(const activity_event& event, reporter& /*report*/) {
    const activity_info& wait = event.activity;
    follow(event.run);
    if (const auto time = wait.ended && !detail::is_copy(wait.kind)
                              ? threads_.claim(wait.nanoseconds, *wait.ended)
                              : wait.nanoseconds) {
      books_.on_wait(event.run, wait, *time);
    }
  }

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    follow(event.run);
    books_.on_tensor(event);
  }

  void on_scalar(const scalar_event& event, reporter& /*report*/) {
    if (!event.run.watched || !is_finite(event.value) || event.value < 0) {
      return;
    }
    if (event.kind == scalar_kind::step_time && event.value < 1e9) {
      streams_[event.run.request].stated = static_cast<std::uint64_t>(1e9 * event.value);
    } else if (event.kind == scalar_kind::gauge && event.run.recorded_at && event.value < 1e9 &&
               event.site.name == detail::step_seconds_gauge) {
      streams_[event.run.request].measured = static_cast<std::uint64_t>(1e9 * event.value);
    } else if (event.kind == scalar_kind::batch_size) {
      books_.work_of(event.run).batch_size = event.value;
    } else if (event.kind == scalar_kind::tokens) {
      books_.work_of(event.run).tokens += event.value;
    }
  }

  void read_gauges(const run_state& run, gauges& readings) {
    if (!run.watched) {
      return;
    }
    stream& own = streams_[run.request];
    own.end_lap(threads_);
    if (own.measured) {
      readings.add(detail::step_seconds_gauge, static_cast<double>(*own.measured) / 1e9);
    }
    if (own.stated && books_.compares_steps()) {
      readings.add(detail::step_kinds_gauge, static_cast<double>(books_.table.kinds_of_step()));
    }
  }

  void on_step(const step_event& event, reporter& report) {
    if (event.run.watched) {
      end_step(event.run, streams_[event.run.request]);
      judge_if_due(report);
    }
  }

  /// A request need not end its only step. What runs after the last of several is no step.
  void on_end(const end_event& event) {
    if (auto ended = streams_.extract(event.run.request);
        ended && event.run.scope && !ended.mapped().stepped && !event.run.recorded_at) {
      ended.mapped().end_lap(threads_);
      end_step(event.run, ended.mapped());
    }
    books_.end_request(event.run);
  }

  void annotate(finding& found, const run_state& /*run*/) {
    subnormals_.annotate(found, books_);
  }

  notice take_notice() noexcept {
    return std::exchange(notice_, {});
  }

private:
  using stream = detail::kernels::step_clock;

  void follow(const run_state& run) {
    streams_[run.request].follow(threads_);
  }

  void end_step(const run_state& run, stream& own) {
    books_.end_step(run, own.take());
  }

  /// A step that ends with its request has no reporter, so the next op may bring the verdict.
  void judge_if_due(reporter& report) {
    if (books_.round.steps >= detail::kernels::round_tally::length) {
      subnormals_.run(books_, report);
      detail::kernels::pace_judge(books_, report).run();
      adviser_.run(books_, report);
      books_.round = {};
      ++books_.rounds;
    }
  }

  detail::kernels::thread_book threads_;
  detail::kernels::recorder books_;
  detail::kernels::subnormal_judge subnormals_;
  detail::kernels::adviser adviser_;
  std::map<std::uint64_t, stream> streams_; // by request
  std::uint64_t untimed_ = 0;
  std::string baseline_fault_;
  notice notice_;
};

} // namespace tensorvigil
