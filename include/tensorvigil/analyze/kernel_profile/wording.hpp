#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/kernel_profile/drift.hpp>
#include <tensorvigil/analyze/kernel_profile/recorder.hpp>

namespace tensorvigil::detail::kernels {

inline std::string nanoseconds(double time) {
  return duration(time / 1e9);
}

inline finding finding_at(std::string_view site, role which, const char* kind, severity level,
                          double share) {
  finding found{.kind = kind, .severity = level, .site = std::string(site), .role = which};
  found.add_evidence("share", std::min(share, 1.0));
  return found;
}

/// The ops of one type that have the same fault.
struct op_group {
  const row* worst = nullptr;
  std::size_t size = 0;
  double share = 0;

  [[nodiscard]] std::string with_others() const {
    return size == 1
               ? "That is "
               : text({"With ", size - 1, " more of type ", quoted{worst->key.type}, ", that is "});
  }

  [[nodiscard]] std::string shapes() const {
    return worst->key.shapes.empty() ? "" : text({" for ", worst->key.shapes});
  }
};

inline finding describe_slower(const op_group& ops, reference then, const drift& others) {
  const bool saved = then == &series::saved;
  const double now = ops.worst->steady.latest.value_or(series::window{}).median;
  const double before = (ops.worst->steady.*then).value_or(pace{}).median;
  finding found = finding_at(ops.worst->key.name, role::activation,
                             saved ? "op_regression" : "slow_step", severity::medium, ops.share);
  found.message = text({saved ? "takes " : "has made the steps slow: it takes ", nanoseconds(now),
                        ops.shapes(), ", against ", nanoseconds(before),
                        saved ? " in the baseline. " : " earlier in this run. ", ops.with_others(),
                        percent(std::min(ops.share, 1.0)), " of the steps' time in excess."});
  if (others.ops >= 2) {
    append(found.message,
           {" The median op takes ", number{bits_of(others.factor), 3}, " times what it did."});
    found.add_evidence("machine_factor", others.factor);
  }
  found.advice = saved ? "Look at what changed in this op, its memory layout or its threads. If "
                         "that was meant, save a new baseline."
                       : "Look for work that grows with the run, such as a cache or a list that "
                         "it searches, and for inputs that have changed in layout or in range.";
  found.add_evidence("seconds", now / 1e9);
  found.add_evidence("usual_seconds", before / 1e9);
  return found;
}

/// `culprit` is null if nothing accounts for half of the excess. `share` is what it accounts for.
inline finding describe_slow_steps(const row& step, reference then, const row* culprit,
                                   double share, const drift& ops) {
  const bool saved = then == &series::saved;
  const double now = step.steady.latest.value_or(series::window{}).median;
  const double before = (step.steady.*then).value_or(pace{}).median;
  finding found = finding_at("step_time", role::scalar, saved ? "step_regression" : "slow_step",
                             severity::medium, 1 - before / now);
  found.message =
      text({"is ", nanoseconds(now), " for ", step.key.name, ", against ", nanoseconds(before),
            saved ? " in the baseline." : " earlier in this run."});
  if (ops.ops >= 2 && ops.factor > 1.1 && 2 * (ops.allowance(0) - 1) > now / before - 1 &&
      (culprit == nullptr || culprit->kind == row_kind::op || share < 1 - 1 / ops.factor)) {
    append(found.message,
           {" Most ops are slower, by a factor of ", number{bits_of(ops.factor), 3}, "."});
    found.severity = saved ? severity::low : severity::medium;
    found.advice =
        saved ? "Suspect the machine, its load, the number of threads or the build's flags."
              : "Check for throttling, memory pressure and other jobs on this machine.";
    found.add_evidence("machine_factor", ops.factor);
  } else if (culprit != nullptr) {
    const char* const lacking =
        saved ? ", which the baseline lacks." : ", which earlier steps lacked.";
    append(found.message,
           {" Most of that goes to ", mention(*culprit), culprit->steady.*then ? "." : lacking});
    found.advice = text(
        {"Look at what changed there.", saved ? " If that was meant, save a new baseline." : ""});
    if (culprit->kind != row_kind::op) {
      const char* const of_waits = is_input(*culprit) ? "input_share" : "synchronization_share";
      found.add_evidence(culprit->kind == row_kind::copy ? "copy_share" : of_waits,
                         std::min(share, 1.0));
    }
  } else {
    found.message += " No one op or wait accounts for it, nor do the copies.";
    found.advice = "Look for more calls than before, and at the code between the timed ops.";
  }
  found.add_evidence("seconds", now / 1e9);
  found.add_evidence("usual_seconds", before / 1e9);
  return found;
}

/// A sentence on the time of an op that has read subnormals. It adds the figures to `found`.
inline std::string time_with_subnormals(const row& op, const subnormal_calls& calls,
                                        const time_table& table, finding& found) {
  const double now = calls.times.median();
  std::string out =
      text({"The op ", quoted{op.key.name}, " reads it and takes ", nanoseconds(now)});
  found.add_evidence("op_seconds", now / 1e9);
  if (const std::optional<clean_time> clean = clean_time_of(op, table)) {
    append(out, {", against ", nanoseconds(clean->nanoseconds), " ", clean->where,
                 now < 1.25 * clean->nanoseconds ? ", so they cost little here." : "."});
    found.add_evidence("usual_op_seconds", clean->nanoseconds / 1e9);
    return out;
  }
  return out += "; it was not timed without them.";
}

inline finding describe_subnormals(const row& op, const subnormal_calls& calls,
                                   const time_table& table) {
  finding found{.kind = "subnormal_slowdown",
                .severity = severity::low,
                .site = calls.input,
                .role = calls.role};
  found.add_evidence("subnormal_share", calls.share);
  found.message = text({"has ", percent(calls.share), " subnormal values. ",
                        time_with_subnormals(op, calls, table, found)});
  found.advice = "Set them to zero, or have the CPU flush them (FTZ and DAZ) in each thread that "
                 "computes. Many CPUs are far slower on them.";
  return found;
}

inline finding describe_wait(const row& longest, bool input, double share) {
  finding found = finding_at(longest.key.name, role::scalar,
                             input ? "input_wait" : "synchronization_wait", severity::low, share);
  found.message = text({"is the longest of the waits ", input ? "for input" : "on synchronisation",
                        ", which take ", percent(share), " of the steps' time."});
  found.advice = input ? "Load the next batch while this one is computed, or add workers."
                       : "Synchronise less often, overlap it with other work, or even out the "
                         "work of those that are waited for.";
  return found;
}

inline finding describe_tiny(const tiny_ops& tiny, const round_tally& round, bool on_device) {
  const double share = std::min(tiny.nanoseconds / round.nanoseconds, 1.0);
  const double mean = tiny.nanoseconds / static_cast<double>(tiny.calls);
  finding found = finding_at("step_time", role::scalar, "tiny_ops", severity::low, share);
  found.message =
      text({"holds ", tiny.calls / round.steps, on_device ? " tiny kernels" : " tiny ops", " of ",
            nanoseconds(mean), " each, which are ", percent(tiny.nanoseconds / tiny.all_ops),
            " of the ops' time."});
  found.advice =
      "Each call has a fixed cost. Work on whole batches, fuse them, or capture a graph.";
  found.add_evidence("ops_per_step",
                     static_cast<double>(tiny.calls) / static_cast<double>(round.steps));
  found.add_evidence("seconds", mean / 1e9);
  return found;
}

inline finding describe_fusion(const chain_total& best, double share, double bytes_per_step) {
  const auto runs = static_cast<double>(best.times.count());
  finding found =
      finding_at(best.first, role::activation, "fusion_candidate", severity::low, share);
  found.message =
      text({"begins the elementwise chain ", quoted{best.ops}, ", which moves ",
            amount(best.moved / runs), "; as one kernel it would save ", amount(best.saved / runs),
            ". Fusing all such chains would save ", amount(bytes_per_step), " a step, and up to ",
            percent(std::min(share, 1.0)), " of its time."});
  found.advice = "Compute each chain in one pass, with a fused op or a compiler.";
  found.add_evidence("bytes_saved", best.saved / runs);
  found.add_evidence("bytes_saved_per_step", bytes_per_step);
  return found;
}

inline finding describe_slow_op(const op_group& ops, const machine_peaks& peaks) {
  const op_work work = ops.worst->work.value_or(op_work{});
  const double seconds = ops.worst->steady.latest.value_or(series::window{}).median / 1e9;
  const double reached = work.least_seconds(peaks).value_or(0) / seconds;
  const bool moves = work.memory_bound(peaks);
  finding found =
      finding_at(ops.worst->key.name, role::activation, "slow_op", severity::low, ops.share);
  found.message = text({"reaches ",
                        moves ? amount(work.bytes.value_or(0) / seconds, "B/s")
                              : amount(work.flops.value_or(0) / seconds, "FLOP/s"),
                        ops.shapes(), ", ", percent(reached), " of the peak. ", ops.with_others(),
                        percent(std::min(ops.share, 1.0)), " of the steps' time."});
  found.advice = moves ? "Check that it reads and writes in the order of memory, and that it is "
                         "vectorised."
                       : "Use a tuned kernel for this dtype, and check the layout of its inputs.";
  found.add_evidence("seconds", seconds);
  found.add_evidence("share_of_peak", reached);
  return found;
}

} // namespace tensorvigil::detail::kernels
