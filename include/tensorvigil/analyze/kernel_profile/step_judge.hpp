#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/wording.hpp>
#include <tensorvigil/core/reporter.hpp>

namespace tensorvigil::detail::kernels {

/// Whether some steps seem to have become slower, and the verdict is still to come.
inline bool verdict_is_pending(const recorder& books) noexcept {
  return std::ranges::any_of(books.table.rows, [&](const row& each) {
    return each.kind == row_kind::step && each.steady.is_current(books.rounds) &&
           (each.slowed.is_pending() || each.regressed.is_pending());
  });
}

/// Whether the slowness that a finding speaks of goes on.
inline bool still_holds(const std::vector<row>& rows, const spoken& cause) noexcept {
  return cause.id != 0 && std::ranges::any_of(rows, [&](const row& each) {
           return each.cause.id == cause.id && (each.regressed.holds() || each.slowed.holds());
         });
}

/// Judges whole steps against those with the same work, once their parts have been judged.
class step_judge {
public:
  step_judge(recorder& books, reporter& report)
      : books_(books), rules_(books.settings), rows_(books.table.rows), report_(report) {}

  /// Against the baseline, a step may be as much slower as its ops show the machine to be, up to
  /// the tolerance. Within a run it must double, unless a loader has.
  void judge(row& step, const drift& from_saved) const noexcept {
    const double tolerance = rules_.machine_tolerance;
    const double allowance = std::min(from_saved.allowance(tolerance), 1 + tolerance);
    step.regressed.note(is_slow(step, &series::saved, allowance));
    step.slow_since = step.slowed.begun() ? step.slow_since : books_.steady_time;
    step.slowed.note(is_slow(step, &series::usual, loader_has_slowed() ? 1 : 2));
    step.cause = step.regressed.reported || step.slowed.reported ? step.cause : spoken{};
  }

  void raise(const drift& from_saved, const drift& from_usual) {
    for (row& step : rows_) {
      if (step.kind != row_kind::step) {
        continue;
      }
      if (step.regressed.is_news() && step.regressed.prevails()) {
        raise(step, &row::regressed, &series::saved, from_saved);
      }
      if (step.slowed.is_news() &&
          (step.stated || books_.steady_time - step.slow_since >= least_spell)) {
        raise(step, &row::slowed, &series::usual, from_usual);
      }
    }
  }

private:
  /// In nanoseconds. Any shared machine is slow for moments, and they can hold many short steps.
  static constexpr double least_spell = 1e9;

  [[nodiscard]] bool loader_has_slowed() const noexcept {
    return std::ranges::any_of(rows_, [&](const row& each) {
      return is_input(each) && each.slowed.begun() && each.steady.is_current(books_.rounds) &&
             excess_of(each, &series::usual, 1) >= rules_.notable();
    });
  }

  /// A server idles between its steps, so unless it tells their time, only its ops can be slow.
  [[nodiscard]] bool is_slow(const row& step, reference then, double allowance) const noexcept {
    if (!exceeds(step, then, allowance * (1 + rules_.least_gain()))) {
      return false;
    }
    double of_ops = 0;
    for (const row& each : rows_) {
      of_ops += each.kind == row_kind::op ? current_excess(each, then) : 0;
    }
    return step.stated || step.phase != phase::inference || of_ops > half_excess(step, then);
  }

  [[nodiscard]] double current_excess(const row& part, reference then) const noexcept {
    return part.steady.is_current(books_.rounds) ? excess_of(part, then, 1) : 0;
  }

  [[nodiscard]] double half_excess(const row& step, reference then) const noexcept {
    return (1 - 1 / ratio_of(step, then, books_.rounds).value_or(1)) / 2;
  }

  void raise(row& step, streak row::* which, reference then, const drift& ops) {
    const auto [culprit, share] = culprit_of(step, then);
    if (culprit != nullptr && culprit->kind == row_kind::op && (culprit->*which).begun() &&
        !(culprit->*which).holds()) {
      return; // its own finding is a window or two away
    }
    const finding found = describe_slow_steps(step, then, culprit, share, ops);
    if (found.severity == severity::low && !step.stated && books_.steady_time < least_spell) {
      return; // it blames the machine, which may only be having such a moment
    }
    const spoken known = cause_of(culprit, found.severity);
    if (known.id != 0) {
      report_.fold(known.id, {"step_time", role::scalar});
    }
    // Only a finding that names a part says more than that of `detect::slowdown`.
    const char* const causes = culprit == nullptr ? "slowdown" : "";
    step.cause = known.id != 0 ? known : spoken{report_.raise(found, causes), found.severity};
    (step.*which).reported = true;
    if (culprit != nullptr && culprit->kind != row_kind::op) {
      culprit->cause = step.cause;
    }
  }

  /// A finding, at least as severe, that explains these steps too. No op explains a loader's time
  /// or a copy's.
  [[nodiscard]] spoken cause_of(const row* culprit, severity level) const noexcept {
    if (culprit != nullptr && culprit->cause.covers(level) &&
        (culprit->kind == row_kind::op || still_holds(rows_, culprit->cause))) {
      return culprit->cause;
    }
    if (culprit != nullptr && (is_input(*culprit) || culprit->kind == row_kind::copy)) {
      return {};
    }
    const auto found = std::ranges::find_if(rows_, [&](const row& each) {
      return each.cause.covers(level) && ((each.regressed.holds() && each.regressed.reported) ||
                                          (each.slowed.holds() && each.slowed.reported));
    });
    return found != rows_.end() ? found->cause : spoken{};
  }

  struct suspect {
    row* worst = nullptr;
    double share = 0;
  };

  /// The op, the waits of one kind, or the copies, that account for half of the excess.
  suspect culprit_of(const row& step, reference then) {
    suspect best{nullptr, half_excess(step, then)};
    std::map<std::string_view, suspect> groups;
    for (row& each : rows_) {
      if (each.kind == row_kind::step) {
        continue;
      }
      suspect alone;
      const std::string_view name = each.kind == row_kind::wait ? each.key.type : each.key.kind;
      suspect& group = each.kind == row_kind::op ? alone : groups[name];
      const double excess = current_excess(each, then);
      if (group.worst == nullptr || excess > current_excess(*group.worst, then)) {
        group.worst = &each;
      }
      group.share += excess;
      best = group.share > best.share ? group : best;
    }
    return best;
  }

  recorder& books_;
  const rules& rules_;
  std::vector<row>& rows_;
  reporter& report_;
};

} // namespace tensorvigil::detail::kernels
