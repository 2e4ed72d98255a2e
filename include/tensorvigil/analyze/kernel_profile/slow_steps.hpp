#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/open_step.hpp>
#include <tensorvigil/analyze/kernel_profile/result.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::kernels {

inline std::string mention(const row& timed) {
  constexpr const char* words[] = {"the op ", "the wait for ", "copies such as ", "steps of "};
  return text({words[static_cast<int>(timed.kind)], quoted{timed.key.name}});
}

/// Keeps the worst steps, each with what accounts for it. One slow step raises no finding, as any
/// run has some.
class slow_step_list {
public:
  /// Before the step is added to `like`, the row of the steps with its work. `delay` is the time
  /// that its thread waited for a CPU.
  void consider(const run_state& run, const open_step& step, double time, double delay,
                const row& like, const std::vector<row>& rows, std::size_t most) {
    const double usual = like.times.median();
    if (like.mixed || like.times.count() < series::least_samples || time <= 2 * usual) {
      return;
    }
    ++count;
    const auto place = std::ranges::find_if(worst, [&](const slow_step& each) {
      return each.seconds - each.usual_seconds < (time - usual) / 1e9;
    });
    if (static_cast<std::size_t>(place - worst.begin()) < most) {
      auto [cause, lost] = blame(step, time - usual, delay, like, rows);
      worst.insert(place, {run.step, run.scope, time / 1e9, usual / 1e9, std::move(cause),
                           std::min(lost, time - usual) / 1e9});
      worst.resize(std::min(worst.size(), most));
    }
  }

  std::vector<slow_step> worst;
  std::uint64_t count = 0;

private:
  static std::pair<std::string, double> blame(const open_step& step, double excess, double delay,
                                              const row& like, const std::vector<row>& rows) {
    if (2 * delay > excess) {
      return {"waiting for a CPU", delay};
    }
    const row* culprit = nullptr;
    double greatest = 0;
    double timed = 0;
    const row* longest_copy = nullptr;
    double of_longest_copy = 0;
    double of_copies = 0;
    for (const open_step::part& each : step.parts) {
      const row& own = rows[each.row];
      // All the time of something rare, such as a checkpoint, is excess.
      const bool regular = 2 * own.steps > like.times.count();
      const double more = static_cast<double>(each.nanoseconds) -
                          (regular ? static_cast<double>(each.calls) * own.times.median() : 0);
      if (own.kind == row_kind::copy) {
        longest_copy = more > of_longest_copy ? &own : longest_copy;
        of_longest_copy = std::max(of_longest_copy, more);
        of_copies += more;
        continue;
      }
      timed += own.key.device.empty() ? more : 0;
      culprit = more > greatest ? &own : culprit;
      greatest = std::max(greatest, more);
    }
    if (culprit != nullptr && 2 * greatest > excess) {
      return {mention(*culprit), greatest};
    }
    if (longest_copy != nullptr && 2 * of_copies > excess) {
      return {mention(*longest_copy), of_copies};
    }
    return 2 * timed > excess ? std::pair("several ops and waits", timed)
                              : std::pair("code outside the timed ops", excess - timed);
  }
};

} // namespace tensorvigil::detail::kernels
