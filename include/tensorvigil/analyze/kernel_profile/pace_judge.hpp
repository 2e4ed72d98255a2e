#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/step_judge.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::kernels {

/// Raises one finding for the ops of each type whose streak holds, if between them `share_of`
/// comes to `least`. `raise(group)` gives its id. A group that a finding of at least `level`
/// already speaks of is an echo.
inline void raise_by_type(std::vector<row>& rows, streak row::* which, double least, severity level,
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
    spoken cause;
    bool news = false;
    for (const row* const each : members) {
      group.share += share_of(*each);
      group.worst = share_of(*each) > share_of(*group.worst) ? each : group.worst;
      cause = each->cause.covers(level) && each->cause.id > cause.id ? each->cause : cause;
      news = news || (each->*which).is_news();
    }
    if (news && group.share >= least) {
      cause.id != 0 ? report.fold(cause.id, {group.worst->key.name})
                    : void(cause = {raise(group), level});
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
    step_judge steps(books_, report_);
    std::ranges::partition(closed, [](const row* each) { return each->kind != row_kind::step; });
    for (row* const each : closed) {
      // The first round is the warm-up.
      if (!each->mixed && books_.rounds != 0 && rules_.config.enable_regression_detection) {
        each->kind == row_kind::step ? steps.judge(*each, from_saved_[0]) : judge_part(*each);
      }
    }
    // While steps are in doubt their parts keep their usual times, which must explain them.
    const bool in_doubt = std::ranges::any_of(rows_, [&](const row& each) {
      return each.kind == row_kind::step && each.slowed.is_pending() &&
             each.steady.is_current(books_.rounds);
    });
    for (row* const each : closed) {
      each->steady.absorb(each->slowed.begun() || (in_doubt && each->kind != row_kind::step));
    }
    raise_ops(&row::regressed, &series::saved, from_saved_, least_excess);
    raise_ops(&row::slowed, &series::usual, from_usual_, rules_.notable());
    steps.raise(from_saved_[0], from_usual_[0]);
  }

private:
  static constexpr double least_excess = 0.01;

  static std::size_t clock_of(const row& timed) noexcept {
    return timed.key.device.empty() ? 0 : 1;
  }

  /// Within a run the time must double. Attention grows with its context, even where its shapes do
  /// not show it, and what grows in proportion to the steps stays under that bar.
  void judge_part(row& part) const noexcept {
    const auto is_slow = [&](reference then, double allowance) {
      return exceeds(part, then, allowance * (1 + rules_.least_gain()));
    };
    if (part.kind != row_kind::op) {
      part.slowed.note(is_input(part) && is_slow(&series::usual, 2));
      return;
    }
    const double tolerance = rules_.machine_tolerance;
    part.regressed.note(is_slow(&series::saved, from_saved_[clock_of(part)].allowance(tolerance)));
    part.slowed.note(is_slow(&series::usual, 2 * from_usual_[clock_of(part)].allowance(tolerance)));
    const bool reads_subnormals = part.subnormals && part.subnormals->round == books_.rounds;
    part.cause =
        part.regressed.reported || part.slowed.reported || reads_subnormals ? part.cause : spoken{};
  }

  void raise_ops(streak row::* which, reference then, const drift (&others)[2], double least) {
    const auto excess = [&](const row& op) {
      return excess_of(op, then, std::max(others[clock_of(op)].factor, 1.0));
    };
    raise_by_type(rows_, which, least, severity::medium, report_, excess, [&](const op_group& ops) {
      return report_.raise(describe_slower(ops, then, others[clock_of(*ops.worst)]));
    });
  }

  recorder& books_;
  const rules& rules_;
  std::vector<row>& rows_;
  reporter& report_;
  drift from_saved_[2]; // on the host's clock, and on devices'
  drift from_usual_[2];
};

} // namespace tensorvigil::detail::kernels
