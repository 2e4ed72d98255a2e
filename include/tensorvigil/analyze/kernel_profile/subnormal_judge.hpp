#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include <tensorvigil/analyze/kernel_profile/wording.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::kernels {

/// Puts the share of subnormals beside the time of the op that reads them, in one finding for all
/// such ops: that of `detect::numeric_instability` if it speaks first. A finding that showed no
/// cost does not stand for one that is measured later.
class subnormal_judge {
public:
  void run(recorder& books, reporter& report) {
    const time_table& table = books.table;
    const auto reads = [&](const row& op) {
      return op.subnormals && op.subnormals->round == books.rounds;
    };
    // A softmax's tail has subnormals in any run, so activations count only if they cost time.
    const row* const worst = worst_of(table, [&](const row& op) {
      return reads(op) && (excess_of(op, table) > 0 ||
                           (op.subnormals->role == role::parameter && op.subnormals->share > 0.5));
    });
    const bool slow = worst != nullptr && excess_of(*worst, table) > 0;
    seen_.note(worst != nullptr);
    slow_.note(slow);
    if (worst != nullptr && worst->subnormals && (slow ? slow_ : seen_).is_news()) {
      finding found = describe_subnormals(*worst, *worst->subnormals, table);
      slow ? add_cost(found, books) : void();
      remember(report.raise(found), slow);
    }
    for (row& each : books.table.rows) {
      if (slow_.reported && reads(each) && excess_of(each, table) > 0) {
        each.cause = {cause_, severity::medium};
      }
    }
  }

  void annotate(finding& found, const recorder& books) {
    if (found.kind != "numeric_instability" || !found.measured("subnormal_share")) {
      return;
    }
    const row* const worst = worst_of(books.table, [&](const row& op) {
      return op.subnormals && op.subnormals->input == found.site;
    });
    if (worst != nullptr && worst->subnormals) {
      const std::string times =
          time_with_subnormals(*worst, *worst->subnormals, books.table, found);
      append(found.message, {" ", times});
      const bool slow = excess_of(*worst, books.table) > 0;
      slow ? add_cost(found, books) : void();
      remember(found.id, slow);
    }
  }

private:
  /// The nanoseconds that subnormals have cost an op, or 0 unless they double its time.
  static double excess_of(const row& op, const time_table& table) {
    if (!op.subnormals || op.subnormals->times.count() < series::least_samples) {
      return 0;
    }
    const time_histogram& times = op.subnormals->times;
    const std::optional<clean_time> clean = clean_time_of(op, table);
    return clean && times.quantile(0.1) > 2 * clean->nanoseconds
               ? (times.median() - clean->nanoseconds) * static_cast<double>(times.count())
               : 0;
  }

  static const row* worst_of(const time_table& table, const auto& counts) {
    const row* worst = nullptr;
    std::pair<double, double> greatest;
    for (const row& each : table.rows) {
      if (counts(each)) {
        const std::pair cost(excess_of(each, table), each.times.total());
        worst = worst == nullptr || cost > greatest ? &each : worst;
        greatest = std::max(greatest, cost);
      }
    }
    return worst;
  }

  /// The share is of the steps since the subnormals came.
  static void add_cost(finding& found, const recorder& books) {
    found.severity = std::max(found.severity, severity::medium);
    double share = 0;
    for (const row& each : books.table.rows) {
      if (each.subnormals && each.subnormals->round + 1 >= books.rounds &&
          books.steps.total() > each.subnormals->since) {
        share += excess_of(each, books.table) / (books.steps.total() - each.subnormals->since);
      }
    }
    share > 0 ? found.add_evidence("share", std::min(share, 1.0)) : void();
  }

  void remember(finding_id id, bool slow) noexcept {
    seen_.reported = true;
    slow_.reported = slow_.reported || slow;
    cause_ = slow ? id : cause_;
  }

  streak seen_;
  streak slow_;
  finding_id cause_ = 0; // the finding that has the cost
};

} // namespace tensorvigil::detail::kernels
