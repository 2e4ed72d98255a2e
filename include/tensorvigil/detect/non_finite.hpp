#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/detect/detail/non_finite_report.hpp>

namespace tensorvigil::detect {

/// Names the first site that holds a NaN or an infinity. Such values spread, so all that follow are
/// echoes of that finding, until a step passes with none. An infinity that an op absorbs counts
/// too, and so do later values that a cache has kept.
///
/// A loss scaler overflows on purpose. Once `loss_scale` has been called, a non-finite gradient is
/// held back until `end_step`, and is no fault if that step was skipped.
struct non_finite {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "non_finite";
  static constexpr auto group = feature_group::tensor_inspection;
  static constexpr need needs = need::non_finite;
  static constexpr need intermediate_needs = need::non_finite;
  static constexpr bool per_scope = true;

  expect expected = expect::nothing; ///< in addition to what a probe's hints expect
  std::string_view at = "*";         ///< the pattern of the sites where `expected` holds

  class state;
};

class non_finite::state {
public:
  explicit state(const non_finite& settings)
      : expected_(settings.expected), expected_at_(settings.at) {}

  /// The finding that non-finite values are now folded into, or 0.
  [[nodiscard]] finding_id open_incident() const noexcept {
    return cause_;
  }

  [[nodiscard]] expect expected_at(std::string_view site) const noexcept {
    return expected_ != expect::nothing && matches(expected_at_, site) ? expected_
                                                                       : expect::nothing;
  }

  TENSORVIGIL_INLINE void on_tensor(const tensor_event& event, reporter& report) {
    if (event.stats.non_finite.total() == 0 && !resumed_ && event.cause == nullptr) [[likely]] {
      passed(event.site, false);
    } else {
      judge({event.site, event.stats.non_finite, &event.layout, event.stats.count, event.note,
             event.cause},
            event.hints.expected, event.run, report);
    }
  }

  void on_scalar(const scalar_event& event, reporter& report) {
    const float_class seen = classify(event.value);
    if (seen > float_class::normal || resumed_) {
      const auto once = [&](float_class which) { return occurrences{seen == which ? 1U : 0U}; };
      judge({.where = event.site,
             .bad = {once(float_class::nan), once(float_class::positive_infinity),
                     once(float_class::negative_infinity)},
             .kind = event.kind},
            event.expected, event.run, report);
    } else if (event.kind == scalar_kind::loss) {
      passed(event.site, false);
    }
  }

  void on_step(const step_event& event, reporter& report) {
    if (!held_.empty() && !event.skipped) {
      release(report);
    }
    if (!troubled_ || resumed_) {
      cause_ = 0;
    }
    metric_cause_ = metric_troubled_ ? metric_cause_ : 0;
    held_.clear();
    metric_troubled_ = troubled_ = resumed_ = after_gradients_ = false;
    previous_ = untracked;
  }

  /// What is left of this pass still echoes. After that, a fault that persists is raised anew.
  void on_resume(const resume_event& /*event*/, reporter& /*report*/) noexcept {
    cause_ = troubled_ ? cause_ : 0;
    resumed_ = cause_ != 0;
    metric_cause_ = 0;
  }

private:
  void passed(const site& where, bool masked) noexcept {
    previous_ = where.id;
    previous_masked_ = masked;
    after_gradients_ = after_gradients_ || where.role == role::gradient;
  }

  TENSORVIGIL_NOINLINE void judge(detail::non_finite_sighting seen, expect allowed,
                                  const run_state& run, reporter& report) {
    if (resumed_ && seen.where.id <= origin_) { // sites are numbered in the order of a pass
      cause_ = 0;
      resumed_ = false;
    }
    const bool masked = seen.bad.negative_infinity.count != 0;
    seen.bad = seen.bad.without(allowed | expected_at(seen.where.name));
    if (seen.bad.total() == 0 && !seen.absorbed()) {
      passed(seen.where, masked);
    } else {
      failed(seen, run, report);
    }
  }

  TENSORVIGIL_COLD void failed(detail::non_finite_sighting& seen, const run_state& run,
                               reporter& report) {
    const role which = seen.where.role;
    // A gradient norm, reported as a scalar, overflows together with the gradients.
    const bool overflow =
        run.loss_scale && (which == role::gradient || seen.kind == scalar_kind::custom);
    const bool metric =
        seen.kind == scalar_kind::custom || seen.kind == scalar_kind::validation_loss;
    if (which == role::parameter && !held_.empty()) {
      release(report); // the update was made after all
    }
    if (cause_ != 0 && (troubled_ || !overflow)) {
      report.fold(cause_, seen.where);
      troubled_ = true;
    } else if (overflow && !held_.empty() && (metric || held_.front().role == role::gradient)) {
      held_echoes_ += 1;
    } else if (overflow) {
      held_.clear();
      write_up(seen, report, held_.emplace_back());
      held_site_ = seen.where.id;
      held_echoes_ = 0;
    } else if (metric && metric_cause_ != 0) {
      report.fold(metric_cause_, seen.where);
      metric_troubled_ = true;
    } else {
      open(raise_or_trace_back(seen, report), seen.where.id, metric);
    }
    if (cause_ != 0 && troubled_) {
      report.spoil(seen.where, cause_);
    }
  }

  /// What comes out of a cache after sound steps still belongs to the finding that put it there.
  finding_id raise_or_trace_back(detail::non_finite_sighting& seen, reporter& report) const {
    const bool cached = seen.cause != nullptr && seen.cause->mechanism == mechanism::bad_cache;
    const finding* const origin = cached ? report.spoiler_of(seen.cause->input) : nullptr;
    if (origin != nullptr && report.may_fold_into(*origin)) {
      report.fold(origin->id, seen.where);
      return origin->id;
    }
    finding found;
    write_up(seen, report, found);
    if (origin != nullptr) {
      detail::name_origin(*origin, found);
    }
    return report.raise(found);
  }

  void write_up(detail::non_finite_sighting& seen, const reporter& report, finding& found) const {
    const site before = report.site_of(previous_);
    seen.before = before.tracked() ? &before : nullptr;
    seen.masked_before = before.tracked() && previous_masked_;
    seen.after_gradients = after_gradients_;
    detail::describe_non_finite(seen, found);
    if (!held_.empty() && &found != &held_.front()) {
      detail::append(found.advice, {" Earlier in this step, ", detail::quoted{held_.front().site},
                                    " overflowed under the loss scale."});
    }
    seen.before = nullptr;
  }

  /// Turns the gradient that was held back into a finding, or an echo of the open one.
  TENSORVIGIL_COLD void release(reporter& report) {
    finding& found = held_.front();
    const bool metric = found.role == role::scalar;
    if (cause_ != 0 || (metric && metric_cause_ != 0)) {
      report.fold(cause_ != 0 ? cause_ : metric_cause_, {found.site, found.role, held_site_});
      (cause_ != 0 ? troubled_ : metric_troubled_) = true;
    } else {
      found.echoes = held_echoes_;
      found.advice =
          detail::text({"The loss scaler did not skip this step. Skip the update when a "
                        "gradient overflows, and say so with end_step({.skipped = true}). ",
                        found.advice});
      open(report.raise(found), held_site_, metric);
    }
    held_.clear();
  }

  void open(finding_id cause, site_id origin, bool metric) noexcept {
    (metric ? metric_cause_ : cause_) = cause;
    (metric ? metric_troubled_ : troubled_) = true;
    origin_ = origin;
  }

  expect expected_;
  std::string expected_at_;

  finding_id cause_ = 0;
  site_id origin_ = untracked;
  bool troubled_ = false; // in this step
  bool resumed_ = false;

  // A metric feeds nothing, so no tensor's fault is its echo.
  finding_id metric_cause_ = 0;
  bool metric_troubled_ = false;

  site_id previous_ = untracked;
  bool previous_masked_ = false;
  bool after_gradients_ = false;

  std::list<finding> held_; // at most one; a list keeps the state small and cheap to copy
  site_id held_site_ = untracked;
  std::uint64_t held_echoes_ = 0;
};

} // namespace tensorvigil::detect
