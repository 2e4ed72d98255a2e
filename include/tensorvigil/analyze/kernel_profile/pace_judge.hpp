#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/wording.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::kernels {

/// Raises one finding for the ops of each type whose streak holds, if between them `share_of`
/// comes to `least`. `raise(group)` gives its id. A group that one already speaks of is an echo.
inline void raise_by_type(std::vector<row>& rows, streak row::* which, double least,
                          reporter& report, const auto& share_of, const auto& raise) {
  std::map<std::pair<std::string_view, std::string_view>, std::vector<row*>> by_type;
  for (row& each : rows) {
    const bool holds = which == &row::regressed ? each.regressed.prevails() : (each.*which).holds();
    if (each.kind == row_kind::op && holds) {
      by_type[{each.key.type, each.key.device}].push_back(&each);
    }
  }
  for (const auto& [type, members] : by_type) {
    op_group group{members[0], members.size()};
    finding_id cause = 0;
    bool news = false;
    for (const row* const each : members) {
      group.share += share_of(*each);
      group.worst = share_of(*each) > share_of(*group.worst) ? each : group.worst;
      cause = std::max(cause, each->cause);
      news = news || (each->*which).is_news();
    }
    if (news && group.share >= least) {
      cause != 0 ? report.fold(cause, {group.worst->key.name}) : void(cause = raise(group));
      for (row* const each : members) {
        (each->*which).reported = true;
        each->cause = which == &row::far_from_peak ? each->cause : cause;
      }
    }
  }
}

/// Holds each window of times against the baseline and against the run's own past.
///
/// A window is slow if three quarters of it lie above what a tenth of the reference did. For 12
/// independent samples of an unchanged time that has a chance of 1.7e-7, and it must happen three
/// times in a row. Real samples are not independent, so the bar also rises with the other ops. And
/// a change of code shows throughout a run, so against the baseline most windows must be slow.
class pace_judge {
public:
  pace_judge(recorder& books, reporter& report)
      : books_(books), rules_(books.settings), rows_(books.table.rows), report_(report) {}

  void run() {
    std::vector<row*> closed;
    for (row& each : rows_) {
      if (each.steady.close(books_.steady_time, books_.rounds)) {
        closed.push_back(&each);
      }
    }
    for (std::size_t clock = 0; clock < 2; ++clock) {
      from_saved_[clock] = drift_of(rows_, &series::saved, clock == 1, books_.rounds);
      from_usual_[clock] = drift_of(rows_, &series::usual, clock == 1, books_.rounds);
    }
    for (row* const each : closed) {
      // The first round is the warm-up.
      if (!each->mixed && books_.rounds != 0 && rules_.config.enable_regression_detection) {
        each->kind == row_kind::op ? judge_op(*each) : judge_other(*each);
      }
      each->steady.absorb(each->slowed.begun());
    }
    raise_ops(&row::regressed, &series::saved, from_saved_, least_excess);
    raise_ops(&row::slowed, &series::usual, from_usual_, rules_.notable());
    raise_steps();
  }

private:
  static constexpr double least_excess = 0.01;

  static std::size_t clock_of(const row& timed) noexcept {
    return timed.key.device.empty() ? 0 : 1;
  }

  [[nodiscard]] bool exceeds(const row& timed, reference then, double allowance) const noexcept {
    const std::optional<pace>& earlier = timed.steady.*then;
    return earlier && timed.steady.latest && earlier->median > 0 &&
           timed.steady.latest->lower_quartile >
               earlier->p90 * allowance * (1 + rules_.least_gain());
  }

  /// Within a run the time must double. Attention grows with its context, even where its shapes do
  /// not show it, and what grows in proportion to the steps stays under that bar.
  void judge_op(row& op) const noexcept {
    const double tolerance = rules_.machine_tolerance;
    op.regressed.note(exceeds(op, &series::saved, from_saved_[clock_of(op)].allowance(tolerance)));
    op.slowed.note(exceeds(op, &series::usual, 2 * from_usual_[clock_of(op)].allowance(tolerance)));
    op.cause = op.regressed.reported || op.slowed.reported || op.subnormals ? op.cause : 0;
  }

  /// A step may be as much slower as its ops show the machine to be, up to the tolerance.
  void judge_other(row& timed) const noexcept {
    const double tolerance = rules_.machine_tolerance;
    const double allowance = std::min(from_saved_[0].allowance(tolerance), 1 + tolerance);
    timed.regressed.note(timed.kind == row_kind::step && exceeds(timed, &series::saved, allowance));
  }

  void raise_ops(streak row::* which, reference then, const drift (&others)[2], double least) {
    const auto excess = [&](const row& op) {
      return excess_of(op, then, std::max(others[clock_of(op)].factor, 1.0));
    };
    raise_by_type(rows_, which, least, report_, excess, [&](const op_group& ops) {
      return report_.raise(describe_slower(ops, then, others[clock_of(*ops.worst)]));
    });
  }

  void raise_steps() {
    for (row& step : rows_) {
      if (step.kind == row_kind::step && step.regressed.is_news() && step.regressed.prevails()) {
        row* const culprit = culprit_of(step);
        step.cause = culprit != nullptr && culprit->cause != 0 ? culprit->cause : standing_cause();
        step.regressed.reported = true;
        if (step.cause != 0) {
          report_.fold(step.cause, {"step_time", role::scalar});
          continue;
        }
        step.cause = report_.raise(describe_step_regression(step, culprit, from_saved_[0]));
        if (culprit != nullptr && culprit->kind == row_kind::wait) {
          culprit->cause = step.cause;
        }
      }
    }
  }

  /// The finding of a regression that still holds, or 0.
  [[nodiscard]] finding_id standing_cause() const noexcept {
    const auto found = std::ranges::find_if(
        rows_, [](const row& each) { return each.regressed.holds() && each.regressed.reported; });
    return found != rows_.end() ? found->cause : 0;
  }

  row* culprit_of(const row& step) {
    row* culprit = nullptr;
    double greatest = ratio_of(step, &series::saved, books_.rounds).value_or(1);
    greatest = (1 - 1 / greatest) / 2;
    for (row& each : rows_) {
      const double excess = excess_of(each, &series::saved, 1);
      if (each.kind != row_kind::step && each.steady.latest &&
          each.steady.latest->round + 8 >= books_.rounds && excess > greatest) {
        culprit = &each;
        greatest = excess;
      }
    }
    return culprit;
  }

  recorder& books_;
  const rules& rules_;
  std::vector<row>& rows_;
  reporter& report_;
  drift from_saved_[2]; // on the host's clock, and on devices'
  drift from_usual_[2];
};

} // namespace tensorvigil::detail::kernels
