#pragma once

#include <algorithm>
#include <optional>

#include <tensorvigil/analyze/kernel_profile/wording.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::kernels {

/// Puts the share of subnormals beside the time of the op that reads them, in one finding for all
/// such ops: that of `detect::numeric_instability` if it speaks first.
class subnormal_judge {
public:
  void run(recorder& books, reporter& report) {
    const row* worst = nullptr;
    bool any_slow = false;
    double excess = 0;
    for (const row& each : books.table.rows) {
      if (!each.subnormals || each.subnormals->round != books.rounds) {
        continue;
      }
      const subnormal_calls& calls = *each.subnormals;
      const std::optional<clean_time> clean = clean_time_of(each, books.table);
      const bool slow = clean && calls.times.quantile(0.1) > 2 * clean->nanoseconds;
      excess += slow ? (calls.times.median() - clean->nanoseconds) *
                           static_cast<double>(calls.times.count())
                     : 0;
      // A softmax's tail has subnormals in any run, so activations count only if they cost time.
      const bool full = calls.role == role::parameter && calls.share > 0.5;
      if ((slow || (full && !any_slow)) && (slow != any_slow || takes_longer(each, worst))) {
        worst = &each;
        any_slow = slow;
      }
    }
    seen_.note(worst != nullptr);
    if (seen_.is_news() && worst != nullptr && worst->subnormals) {
      finding found = describe_subnormals(*worst, *worst->subnormals, books.table, any_slow);
      if (any_slow) {
        found.add_evidence("share", std::min(excess / books.steps.total(), 1.0));
      }
      cause_ = report.raise(found);
      seen_.reported = true;
    }
    for (row& each : books.table.rows) {
      const bool reads = each.subnormals && each.subnormals->round == books.rounds;
      each.cause = reads && seen_.reported ? cause_ : each.cause;
    }
  }

  void annotate(finding& found, const time_table& table) {
    if (found.kind != "numeric_instability" || !found.measured("subnormal_share")) {
      return;
    }
    const row* worst = nullptr;
    for (const row& each : table.rows) {
      if (each.subnormals && each.subnormals->input == found.site && takes_longer(each, worst)) {
        worst = &each;
      }
    }
    if (worst != nullptr && worst->subnormals) {
      const std::string times = time_with_subnormals(*worst, *worst->subnormals, table, found);
      append(found.message, {" ", times});
      cause_ = found.id;
      seen_.reported = true;
    }
  }

private:
  static bool takes_longer(const row& op, const row* other) noexcept {
    return other == nullptr || op.times.total() > other->times.total();
  }

  streak seen_;
  finding_id cause_ = 0;
};

} // namespace tensorvigil::detail::kernels
