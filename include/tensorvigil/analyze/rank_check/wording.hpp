#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/rank_check/parts.hpp>
#include <tensorvigil/analyze/rank_check/stopwatch.hpp>
#include <tensorvigil/core/finding.hpp>

namespace tensorvigil::detail::ranks {

/// The start of a finding that is about a rank, and no tensor.
inline finding about_rank(const char* kind, severity level, std::uint32_t rank) {
  finding found{
      .kind = kind, .severity = level, .site = text({"rank ", rank}), .role = role::scalar};
  found.add_evidence("rank", rank);
  return found;
}

inline std::string ranks_counted(std::uint64_t count) {
  return text({count, count == 1 ? " rank" : " ranks"});
}

inline finding describe_fault(const first_fault& first, std::uint32_t ranks) {
  finding found{.kind = "rank_non_finite",
                .severity = severity::critical,
                .site = std::string(first.site_name()),
                .role = first.role};
  if (!first.program.agreed()) {
    found.message = text(
        {"is one of the first non-finite values of ", first.ranks, " ranks, by step ", first.step,
         ". They run different parts of the model, so none can be told to be first."});
    found.advice =
        "Read the ranks' own findings in the order in which the data flows through them.";
  } else if (first.tied == ranks && ranks > 1) {
    found.message =
        text({"went non-finite on all ", ranks, " ranks at once, in step ", first.step, "."});
    found.advice = "Either the ranks share the cause, or a collective had already spread it. To "
                   "tell, probe each rank's own loss and gradients before they are reduced.";
  } else {
    found.message = text({"went non-finite first on rank ", first.rank,
                          first.tied > 1 ? text({" and ", first.tied - 1, " more"}) : "",
                          ", in step ", first.step, ". "});
    found.message += first.ranks == first.tied
                         ? "No other rank had such a value yet."
                         : ranks_counted(first.ranks - first.tied) + " followed.";
    found.advice =
        text({"Look at rank ", first.rank,
              "'s own finding, its batch and its device. What the others see is an echo."});
    found.add_evidence("rank", first.rank);
  }
  found.add_evidence("first_step", static_cast<double>(first.step));
  found.add_evidence("ranks_at_once", first.tied);
  found.add_evidence("ranks_affected", first.ranks);
  found.add_evidence("nan_count", static_cast<double>(first.nans));
  found.add_evidence("inf_count", static_cast<double>(first.infinities));
  return found;
}

struct drift {
  std::string_view name = {};
  spread<double> values = {};
  double size = 0;
  std::size_t drifting = 0; ///< parameters, of those compared in this check
  std::size_t compared = 0;
  bool from_the_start = false;
};

inline finding describe_drift(const drift& seen) {
  finding found{.kind = "replica_drift",
                .severity = severity::high,
                .site = std::string(seen.name),
                .role = role::parameter};
  const auto& odd = seen.values.rarer();
  const auto& usual = seen.values.commoner();
  if (odd.count < usual.count) {
    found.message =
        text({"differs on rank ", odd.rank, " from its copy on ", usual.count, " others"});
    found.add_evidence("rank", odd.rank);
  } else {
    found.message = text({"differs most between ranks ", std::min(odd.rank, usual.rank), " and ",
                          std::max(odd.rank, usual.rank)});
  }
  append(found.message, {" by about ", about(seen.size), " of its norm. Parameters that differ: ",
                         seen.drifting, " of the ", seen.compared, " in this check."});
  if (seen.from_the_start && seen.size > 0.1) {
    found.advice = "They never agreed. Broadcast the initial weights, or load the same checkpoint "
                   "on every rank. If each rank holds a part of it, name it in `sharded`.";
  } else if (odd.count < usual.count) {
    found.advice = "That rank made another update: check its learning rate, its optimiser's state, "
                   "and whether it clips or skips steps by a figure of its own.";
  } else {
    found.advice = "Each rank makes an update of its own: check that this gradient is reduced "
                   "before the update. If it is meant to differ, hint it .trainable = false, or "
                   "narrow `replicated`.";
  }
  found.add_evidence("relative_distance", seen.size);
  found.add_evidence("parameters", static_cast<double>(seen.drifting));
  return found;
}

inline finding describe_straggler(const straggler& slow) {
  finding found = about_rank("straggler", severity::medium, slow.rank);
  const auto seconds = [&](std::uint64_t sum) {
    return 1e-9 * static_cast<double>(sum) / slow.checks;
  };
  const double busy = seconds(slow.busy);
  const double median = seconds(slow.median);
  found.message = text(
      {"worked ", about(busy), " s from check to check in ", slow.checks, " of the last ",
       stopwatch::window, ", ", about(busy / median), " times the median rank's ", about(median),
       " s.", slow.ranks > 1 ? text({" It is the slowest of ", slow.ranks, " such ranks."}) : ""});
  found.advice = seconds(slow.input) > (busy - median) / 2
                     ? text({"It waits ", about(seconds(slow.input)),
                             " s of that for input. Look at its data loader and its storage."})
                     : "Check whether it has more work than the others, such as logging or longer "
                       "samples. If not, look at its machine: throttling, or another job.";
  found.add_evidence("seconds", busy);
  found.add_evidence("median_seconds", median);
  found.add_evidence("input_seconds", seconds(slow.input));
  found.add_evidence("share", 1 - median / busy);
  return found;
}

inline finding describe_steps(const spread<std::uint64_t>& step) {
  finding found = about_rank("step_mismatch", severity::medium, step.rarer().rank);
  found.message = text({"is in step ", step.rarer().value, " while rank ", step.commoner().rank,
                        " is in step ", step.commoner().value, "."});
  found.advice = "Load the same checkpoint on every rank, and call set_step on all of them.";
  return found;
}

} // namespace tensorvigil::detail::ranks
