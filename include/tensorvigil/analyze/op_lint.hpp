#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/op_lint/hit_book.hpp>
#include <tensorvigil/analyze/op_lint/op_checker.hpp>
#include <tensorvigil/analyze/op_lint/value_rules.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Checks the ops that ran against fixed rules, and raises one finding for each place that breaks
/// one: `tv::on<tv::op_lint, tv::act::log_warning>`.
struct op_lint {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "op_lint";
  static constexpr auto group = feature_group::op_lint;
  static constexpr bool op_details = true;
  static constexpr need needs = need::nothing;
  static constexpr need intermediate_needs = need::nothing;

  ai_analysis_config config = {};
  std::string_view rules = "*";  ///< a pattern of the names of those that apply
  std::string_view ignored = {}; ///< a pattern of the names of ops that may break them

  [[nodiscard]] std::string_view problem() const noexcept {
    // Each alternative must fit some rule, or a misspelt one would be off unnoticed.
    for (std::string_view rest = rules;; rest.remove_prefix(rest.find('|') + 1)) {
      bool fits = false;
      for (std::size_t i = 0; i < detail::lint_rule_count; ++i) {
        fits = fits || matches(rest.substr(0, rest.find('|')), name_of(static_cast<lint_rule>(i)));
      }
      if (!fits) {
        return "op_lint: a part of its pattern of rules fits no name of a tv::lint_rule.";
      }
      if (rest.find('|') == std::string_view::npos) {
        return {};
      }
    }
  }

  class state;
};

class op_lint::state {
  using op_class = detail::lint::op_class;

public:
  explicit state(const op_lint& settings)
      : book_(settings.config, settings.rules, settings.ignored) {}

  void configure(const debug_config& given) {
    detail::overlay(book_.config, given.ai_code_analysis_config);
  }

  /// Safe while probes run.
  [[nodiscard]] lint_result result() const {
    const std::scoped_lock lock(mutex_);
    lint_result out;
    checker_.fill(out);
    book_.fill(out);
    const auto note = [&](std::uint64_t count, const char* reason) {
      if (count != 0) {
        out.notes.push_back(detail::text({"Values were not checked at ", count, reason}));
      }
    };
    note(out_of_time_, " of the ops, as max_analysis_time_secs had been spent.");
    note(unreadable_, " of the divisions, whose divisor was overwritten or not shown.");
    if (unsampled_) {
      out.notes.emplace_back("Values were not checked in the steps that sampling_rate left out.");
    }
    return out;
  }

  void on_op(const op_event& event, reporter& report) {
    const std::scoped_lock lock(mutex_);
    const op_info& op = event.op;
    if (op.details != nullptr && op.details->backward) {
      checker_.note_learning(event.run);
    } else if (detail::lint::op_record* const record = checker_.visit(op.name, op.type)) {
      record->announced = true;
      raise(checker_.check({op, record->what}, event.run, deep()), event.run, report);
    }
  }

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.site.role == role::gradient) {
      const std::scoped_lock lock(mutex_);
      checker_.note_learning(event.run);
    }
  }

  void on_step(const step_event& event, reporter& report) {
    const std::scoped_lock lock(mutex_);
    raise(checker_.end_step(event.run), event.run, report);
  }

  /// An optimiser divides by tiny numbers on purpose, so only activations are read.
  [[nodiscard]] bool wants(const tensor_event& event) {
    if (event.site.role != role::activation) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    unsampled_ = unsampled_ || !event.run.sampled;
    const detail::lint::op_record* const record = checker_.find(event.site.name);
    if (record != nullptr && record->announced) {
      return is_read(*record, event);
    }
    return event.hints.explainer != nullptr && !checker_.is_part_of_an_op(event.site.name);
  }

  void on_probe(const tensor_event& event, const finding& /*probe*/, incident& now) {
    const detail::ieee_environment environment;
    bool shown = false;
    now.show_call([&](const op_call& call) {
      shown = true;
      inspect(event, call, *now.tensor());
    });
    if (!shown) { // `debug.op` may have told of it
      inspect(event, {}, *now.tensor());
    }
  }

  [[nodiscard]] std::vector<finding> take_findings() {
    return std::exchange(from_probe_, {});
  }

private:
  [[nodiscard]] bool deep() const noexcept {
    return book_.config.enable_deep_analysis;
  }

  void raise(detail::lint::hit_list hits, const run_state& run, reporter& report) {
    for (const finding& found : book_.enter(std::move(hits), run)) {
      report.raise(found);
    }
  }

  /// A softmax is read only for a finding to cite, and that nearly always comes at once.
  [[nodiscard]] bool is_read(const detail::lint::op_record& op, const tensor_event& event) const {
    if (!event.run.sampled || !is_floating(event.layout.type)) {
      return false;
    }
    switch (op.what) {
    case op_class::exp:
      return book_.applies(lint_rule::exp_near_overflow);
    case op_class::divide:
    case op_class::reciprocal:
      return book_.applies(lint_rule::near_zero_divisor);
    case op_class::dropout:
      return book_.applies(lint_rule::dropout_in_inference) && event.run.phase != phase::training;
    default:
      return op.what == op_class::softmax && std::has_single_bit(op.visits);
    }
  }

  void inspect(const tensor_event& event, const op_call& call, const tensor_data& output) {
    std::unique_lock lock(mutex_);
    detail::lint::hit_list hits;
    detail::lint::op_record* record = checker_.find(event.site.name);
    if (record == nullptr || !record->announced) {
      record = call.type.empty() ? nullptr : checker_.visit(event.site.name, call.type);
      if (record == nullptr) {
        return;
      }
      hits =
          checker_.check({{event.site.name, &event.layout}, call, record->what}, event.run, deep());
    }
    const op_class what = record->what;
    // A dropout's attributes have spoken for it.
    if (is_read(*record, event) && (what != op_class::dropout || call.attributes.empty()) &&
        has_time()) {
      lock.unlock();
      const std::uint64_t began = detail::steady_clock();
      const detail::lint::value_rules values(event.site.name, call, output,
                                             event.run.statistics_only);
      if (const std::optional<lint_hit> found = judge(what, values, event.run.phase)) {
        hits.push_back(*found);
      }
      const auto range = what == op_class::softmax ? values.range() : std::nullopt;
      lock.lock();
      record->range = range;
      unreadable_ += what == op_class::divide && !values.has_input(1) ? 1U : 0U;
      nanoseconds_ += detail::steady_clock() - began;
    }
    from_probe_ = book_.enter(std::move(hits), event.run);
  }

  bool has_time() noexcept {
    const bool left = nanoseconds_ / 1'000'000'000 < book_.config.max_analysis_time_secs;
    out_of_time_ += left ? 0 : 1;
    return left;
  }

  static std::optional<lint_hit> judge(op_class what, const detail::lint::value_rules& values,
                                       phase now) {
    switch (what) {
    case op_class::exp:
      return values.exp_near_overflow();
    case op_class::divide:
    case op_class::reciprocal:
      return values.near_zero_divisor(what == op_class::reciprocal);
    case op_class::dropout:
      return values.dropout(now);
    default:
      return std::nullopt;
    }
  }

  mutable std::mutex mutex_; // one thread may be in `on_probe` while another is in `on_op`
  detail::lint::op_checker checker_;
  detail::lint::hit_book book_;
  std::vector<finding> from_probe_;
  std::uint64_t nanoseconds_ = 0; // spent on reading values
  std::uint64_t out_of_time_ = 0;
  std::uint64_t unreadable_ = 0;
  bool unsampled_ = false;
};

} // namespace tensorvigil
