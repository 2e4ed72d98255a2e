#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/rank_check/wording.hpp>
#include <tensorvigil/analyze/rank_traces/collectives.hpp>
#include <tensorvigil/analyze/rank_traces/result.hpp>

// Who brought a job to a halt, from where each rank's trace stops.
namespace tensorvigil::detail::ranks {

inline finding describe_loss(const rank_fate& lost, std::size_t count, std::string_view detail) {
  finding found = about_rank("lost_rank", severity::critical, lost.rank);
  found.step = lost.last_step;
  const char* how = "was killed, or hung until the job was";
  found.advice =
      "Look at that rank's log and its machine's, for a signal or a lack of memory. If it "
      "hung, the cause lies after the last line of its trace.";
  if (lost.ending == rank_ending::ended) {
    how = "ended its run early";
    found.advice =
        "Look for an exception, or a loop that this rank leaves alone: a shorter share of "
        "the data, or a stop that is its own.";
  } else if (lost.ending == rank_ending::writing) {
    how = "hangs";
    found.advice = "Its process is alive. Attach a debugger to it.";
  }
  found.message = text(
      {how, ": ", detail, ".", count > 1 ? text({" In all, ", count, " ranks are lost."}) : ""});
  found.add_evidence("ranks_lost", static_cast<double>(count));
  return found;
}

/// A rank that is missing from one collective may be waiting in another group's. The cause is the
/// one that waits for nobody.
inline std::optional<finding> find_absentee(const std::vector<unmet_collective>& unmet,
                                            const std::vector<rank_fate>& fates) {
  std::set<std::uint32_t> waiting;
  std::set<std::uint32_t> lost;
  for (const unmet_collective& each : unmet) {
    waiting.insert(each.waiting.begin(), each.waiting.end());
  }
  const unmet_collective* first = nullptr;
  std::uint32_t culprit = 0;
  for (const unmet_collective& each : unmet) {
    for (const std::uint32_t rank : each.absent) {
      if (!waiting.contains(rank) && lost.insert(rank).second &&
          (first == nullptr || each.call.step < first->call.step)) {
        first = &each;
        culprit = rank;
      }
    }
  }
  if (first != nullptr) {
    finding found =
        describe_loss(*std::ranges::find(fates, culprit, &rank_fate::rank), lost.size(),
                      text({"it never came to ", first->call.what, " in step ", first->call.step,
                            ", which ", ranks_counted(first->waiting.size()), " had entered"}));
    found.step = first->call.step;
    return found;
  }
  if (unmet.size() < 2 || unmet.front().absent.empty()) {
    return std::nullopt;
  }
  const std::uint32_t rank = unmet.front().absent.front();
  const auto elsewhere = std::ranges::find_if(unmet, [&](const unmet_collective& each) {
    return std::ranges::count(each.waiting, rank) != 0;
  });
  finding found = about_rank("collective_mismatch", severity::critical, rank);
  found.step = elsewhere->call.step;
  found.message =
      text({"waits in ", elsewhere->call.what, ", while rank ", unmet.front().waiting.front(),
            " waits for it in ", unmet.front().call.what, "."});
  found.advice = "Enter the collectives of different groups in the same order on every rank.";
  return found;
}

/// With no collective to tell, a rank is lost if it is gone while most of the others are not.
inline std::optional<finding> find_casualty(const std::vector<rank_fate>& fates) {
  const auto gone =
      static_cast<std::size_t>(std::ranges::count(fates, rank_ending::cut_off, &rank_fate::ending));
  if (gone == 0 || 2 * gone > fates.size()) {
    return std::nullopt;
  }
  return describe_loss(
      *std::ranges::find(fates, rank_ending::cut_off, &rank_fate::ending), gone,
      text({"its trace has no end, and ", ranks_counted(fates.size() - gone), " went on"}));
}

} // namespace tensorvigil::detail::ranks
