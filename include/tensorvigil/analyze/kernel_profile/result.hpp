#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// In seconds. The percentiles are within 1.6%, and mean nothing if `count` is 0.
struct time_percentiles {
  std::uint64_t count = 0;
  double total = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  double max = 0;
};

/// The calls of one op with the same shapes and dtypes, without what they enclose.
struct op_timing {
  std::string name = {};
  std::string type = {};
  /// Such as "f32[8, 4], f32[4, 2] -> f32[8, 2]". Else its steps' work in brackets, or empty.
  std::string shapes = {};
  std::optional<tensorvigil::phase> phase = {};
  std::string device = {}; ///< whose clock timed it; empty for the host's
  time_percentiles seconds = {};
  double share = 0; ///< of the time of all the ops and waits on its clock
  // The rates are those of the median call.
  std::optional<double> flops_per_second = {};
  std::optional<double> bytes_per_second = {};
  std::optional<double> share_of_peak = {};   ///< of the bound that binds; above 1 from a cache
  std::optional<double> subnormal_share = {}; ///< of its worst input, if that has 1% or more
  std::optional<double> baseline_ratio = {};  ///< its median over the baseline's
};

/// Elementwise ops that ran in a row, each on the result of the one before.
struct fusion_candidate {
  std::string ops = {};   ///< their types, as "mul, add, relu"
  std::string first = {}; ///< the name of the op that it first began with
  time_percentiles seconds = {};
  double bytes_moved = 0; ///< each time
  double bytes_saved = 0; ///< of those, by one kernel for all
};

/// A step that took over twice as long as most with the same work.
struct slow_step {
  std::uint64_t step = 0;
  std::optional<std::string> scope = {};
  double seconds = 0;
  double usual_seconds = 0;
  std::string cause = {};   ///< such as `the op "fc1"`, or "waiting for a CPU"
  double cause_seconds = 0; ///< how much of the excess that accounts for
};

struct kernel_result {
  std::vector<op_timing> ops = {};   ///< in each list, the most time first
  std::vector<op_timing> types = {}; ///< the same calls, merged by type and device
  std::vector<op_timing> waits = {}; ///< their `type` is the kind of activity
  time_percentiles steps = {};
  double own_seconds = 0; ///< in the pipeline's calls
  std::vector<fusion_candidate> fusion = {};
  std::vector<slow_step> slow_steps = {}; ///< the worst few
  std::uint64_t slow_step_count = 0;
  std::vector<std::string> notes = {};

  /// It has no findings, as they were raised while the steps ran.
  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::kernels {

/// As "1.25 ms".
inline std::string duration(double seconds) {
  constexpr const char* units[] = {" s", " ms", " us", " ns"};
  std::size_t unit = 0;
  for (; unit < 3 && seconds < 0.9995; ++unit) {
    seconds *= 1000;
  }
  return text({number{bits_of(seconds), seconds < 999 ? 3 : 6}, units[unit]});
}

/// As "1.25 MB", or with "FLOP/s" as "80 GFLOP/s".
inline std::string amount(double value, const char* unit = "B") {
  constexpr const char* prefixes[] = {" ", " k", " M", " G", " T", " P"};
  std::size_t prefix = 0;
  for (; prefix < 5 && value >= 999.5; ++prefix) {
    value /= 1000;
  }
  return text({number{bits_of(value), 3}, prefixes[prefix], unit});
}

inline std::string headline_of(const kernel_result& report) {
  std::string out = "No op was timed.";
  if (!report.types.empty()) {
    const op_timing& most = report.types[0];
    out = text({"Ops of type ", quoted{most.type}, " take the most time: ", percent(most.share),
                " of what was timed on ",
                most.device.empty() ? "the host" : text({quoted{most.device}}), "."});
  }
  if (report.steps.count != 0) {
    append(out, {" A step takes ", duration(report.steps.p50), " in the median of ",
                 report.steps.count, ", and 99% take at most ", duration(report.steps.p99), "."});
  }
  return out;
}

inline std::vector<analysis::cell> cells_of(const op_timing& op) {
  const auto words = [](const std::string& given) {
    return given.empty() ? analysis::cell() : analysis::cell(given);
  };
  const auto giga = [](std::optional<double> rate) {
    return rate ? analysis::cell(*rate / 1e9) : analysis::cell();
  };
  return {op.name,
          words(op.shapes),
          op.share,
          1e6 * op.seconds.p50,
          1e6 * op.seconds.p99,
          giga(op.flops_per_second),
          giga(op.bytes_per_second),
          cell_of(op.share_of_peak),
          cell_of(op.subnormal_share),
          cell_of(op.baseline_ratio),
          op.type,
          cell_of(op.seconds.count),
          1e6 * op.seconds.p90,
          1e6 * op.seconds.max,
          words(op.device),
          cell_of(op.phase)};
}

inline constexpr std::size_t notes_of_a_kind = 3;

/// Those that save at least a page of memory, and a hundredth of the ops' time.
inline void note_chains(const kernel_result& report, std::vector<std::string>& notes) {
  double all = 0;
  for (const op_timing& each : report.types) {
    all += each.seconds.total;
  }
  std::size_t noted = 0;
  for (const fusion_candidate& each : report.fusion) {
    if (each.bytes_saved >= 4096 &&
        100 * each.seconds.total * each.bytes_saved >= all * each.bytes_moved &&
        noted++ < notes_of_a_kind) {
      notes.push_back(
          text({"Fusing ", quoted{each.ops}, " from ", quoted{each.first}, " would save ",
                amount(each.bytes_saved), " of ", amount(each.bytes_moved), " in each of ",
                each.seconds.count, " runs of ", duration(each.seconds.p50), "."}));
    }
  }
}

inline void note_slow_steps(const kernel_result& report, std::vector<std::string>& notes) {
  std::size_t noted = 0;
  for (; noted < notes_of_a_kind && noted < report.slow_steps.size(); ++noted) {
    const slow_step& each = report.slow_steps[noted];
    notes.push_back(
        text({"Step ", each.step, each.scope ? text({" of request ", quoted{*each.scope}}) : "",
              " took ", duration(each.seconds), " against the usual ", duration(each.usual_seconds),
              ": ", duration(each.cause_seconds), " more went to ", each.cause, "."}));
  }
  if (report.slow_step_count > noted) {
    notes.push_back(text({"In all, ", report.slow_step_count, " steps were slow."}));
  }
}

} // namespace detail::kernels

inline analysis kernel_result::to_analysis() const {
  analysis out{.kind = "kernel_profile",
               .headline = detail::kernels::headline_of(*this),
               .columns = {"op", "shapes", "share", "p50_us", "p99_us", "gflop_per_s", "gb_per_s",
                           "share_of_peak", "subnormal_share", "baseline_ratio", "type", "calls",
                           "p90_us", "max_us", "device", "phase"}};
  for (std::size_t op = 0, wait = 0; op < ops.size() || wait < waits.size();) {
    const bool waited = op == ops.size() ||
                        (wait < waits.size() && waits[wait].seconds.total > ops[op].seconds.total);
    out.rows.push_back(detail::kernels::cells_of(waited ? waits[wait++] : ops[op++]));
  }
  detail::kernels::note_chains(*this, out.notes);
  detail::kernels::note_slow_steps(*this, out.notes);
  out.notes.insert(out.notes.end(), notes.begin(), notes.end());
  return out;
}

} // namespace tensorvigil
