#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/finding_log.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/site_table.hpp>

namespace tensorvigil {

namespace detail {

/// The findings of one call, which wait for their actions until every feature has seen the event.
struct raised_finding {
  // NOLINTNEXTLINE(modernize-pass-by-value): a move constructor would cost compile time
  raised_finding(const finding& raised, std::size_t by) : found(raised), detector(by) {}

  finding found;
  std::size_t detector;
};

using outbox = std::list<raised_finding>;

struct detector_identity {
  std::size_t index;
  bool can_stop;
  std::string_view name;
};

struct ledger {
  site_table sites;
  finding_log findings;
};

} // namespace detail

/// How a detector speaks. Its handlers receive one beside the event.
class reporter {
public:
  reporter(detail::ledger& ledger, const run_state& run, detail::outbox& outbox,
           const detail::detector_identity& detector) noexcept
      : ledger_(ledger), run_(run), outbox_(outbox), detector_(detector) {}

  /// Records a new cause at the current step. The detector's actions run before the call returns.
  TENSORVIGIL_COLD finding_id raise(const finding& found) {
    finding& raised = outbox_.emplace_back(found, detector_.index).found;
    stamp(raised);
    ledger_.findings.add(raised);
    return raised.id;
  }

  /// A recent finding of this run, at least as severe, whose kind fits a pattern; or 0. A detector
  /// with an action that stops is never given one, as it must raise its own.
  [[nodiscard]] TENSORVIGIL_COLD finding_id cause_among(std::string_view kinds,
                                                        severity level) const {
    return ledger_.findings.first_that([&](const finding& earlier) {
      return may_fold_into(earlier) && earlier.severity >= level &&
             earlier.last_step <= run_.step && run_.step - earlier.last_step <= recent_steps &&
             matches(kinds, earlier.kind);
    });
  }

  /// The earliest kept finding that passes a test, of any run and age; or null.
  template <class Test>
  [[nodiscard]] const finding* earlier_finding(const Test& passes) const {
    return ledger_.findings.find(ledger_.findings.first_that(passes));
  }

  /// Raises a finding that may be a consequence. If there is a cause among `kinds`, this is counted
  /// as its echo instead, and that id is given.
  TENSORVIGIL_COLD finding_id raise(const finding& found, std::string_view kinds) {
    const finding_id cause = cause_among(kinds, found.severity);
    if (cause == 0) {
      return raise(found);
    }
    fold(cause, {found.site, found.role});
    return cause;
  }

  /// Records a cause whose evidence is still to come, so that its consequences can fold into it.
  /// No action runs until `complete`.
  TENSORVIGIL_COLD finding_id draft(finding found) {
    stamp(found);
    ledger_.findings.add(found);
    return found.id;
  }

  /// Replaces a draft's wording and evidence, and has its actions run.
  TENSORVIGIL_COLD void complete(finding_id id, const finding& found) {
    finding& raised = outbox_.emplace_back(found, detector_.index).found;
    stamp(raised);
    raised.id = id;
    ledger_.findings.update(raised);
  }

  /// Counts an echo or a repeat of an earlier finding. No action runs.
  void fold(finding_id cause, const site& where) {
    ledger_.findings.fold(cause, where.name, run_.step);
  }

  /// Notes that a finding's non-finite values have reached a site, which may keep them.
  void spoil(const site& where, finding_id cause) noexcept {
    ledger_.sites[where.id].spoiled_by = cause;
  }

  /// The kept finding that last spoiled a site of this name, or null.
  [[nodiscard]] TENSORVIGIL_COLD const finding* spoiler_of(std::string_view name) const noexcept {
    for (const site_record& record : ledger_.sites.tracked()) {
      if (record.spoiled_by != 0 && record.name == name) {
        return ledger_.findings.find(record.spoiled_by);
      }
    }
    return nullptr;
  }

  /// Whether this detector may count what it sees now as an echo of that finding.
  [[nodiscard]] bool may_fold_into(const finding& earlier) const noexcept {
    return !detector_.can_stop && earlier.scope == run_.scope;
  }

  [[nodiscard]] std::uint64_t step() const noexcept {
    return run_.step;
  }

  [[nodiscard]] std::size_t site_count() const noexcept {
    return ledger_.sites.tracked().size();
  }

  /// A tracked site, for a detector that kept only its id. It lasts as long as the handler runs.
  [[nodiscard]] site site_of(site_id id) const noexcept {
    const site_record& record = ledger_.sites[id];
    return {record.name, record.role, id};
  }

private:
  /// Longer than the windows in which detectors judge, so that a slow one still finds the cause.
  static constexpr std::uint64_t recent_steps = 128;

  void stamp(finding& found) const {
    found.detector = detector_.name;
    found.recorded_at = run_.recorded_at;
    found.scope = run_.scope;
    found.phase = run_.phase;
    found.step = found.last_step = run_.step;
  }

  detail::ledger& ledger_;
  const run_state& run_;
  detail::outbox& outbox_;
  const detail::detector_identity& detector_;
};

} // namespace tensorvigil
