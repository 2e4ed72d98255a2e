#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/collect/runtime/forms.hpp>
#include <tensorvigil/collect/runtime/summary.hpp>
#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil::detail::auditing {

/// What the records of one parameter's gradient come to, in whatever order they arrive.
class gradient_states {
public:
  void add(const candle::gradient_record& record) {
    const bool first = states_.empty();
    const auto norm = record.norm && is_finite(*record.norm) ? record.norm : std::nullopt;
    all_equal_ = first || (all_equal_ && record.state == state_ && norm == norm_);
    all_have_steps_ = all_have_steps_ && record.step;
    states_.insert(record.state);
    if (!record.event_id.empty() && event_ids_.size() < max_listed) {
      event_ids_.emplace(record.event_id);
    }
    if (first ||
        std::pair(record.step, record.event_id) >= std::pair(step_, std::string_view(id_))) {
      step_ = record.step;
      id_ = record.event_id;
      state_ = record.state;
      norm_ = norm;
    }
  }

  /// Without steps there is no telling which of two records that differ came last.
  [[nodiscard]] bool conflicted() const noexcept {
    return !all_have_steps_ && !all_equal_;
  }

  [[nodiscard]] runtime::gradient_state latest() const noexcept {
    return state_;
  }

  [[nodiscard]] bool constant() const noexcept {
    return states_.size() == 1;
  }

  [[nodiscard]] runtime::gradient_conflict as_conflict(runtime::parameter_id identity) const {
    return {std::move(identity),
            {states_.begin(), states_.end()},
            {event_ids_.begin(), event_ids_.end()}};
  }

private:
  // Of the record with the highest step, and then the greatest id.
  std::optional<std::uint64_t> step_;
  std::string id_;
  runtime::gradient_state state_ = runtime::gradient_state::present;
  std::optional<double> norm_;

  bool all_equal_ = true;
  bool all_have_steps_ = true;
  std::set<runtime::gradient_state> states_;
  std::set<std::string> event_ids_;
};

} // namespace tensorvigil::detail::auditing
