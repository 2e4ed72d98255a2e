#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/backend/libtorch/inquest.hpp>

namespace tensorvigil::detail::libtorch {

inline verdict send(const probe& debug, role which, std::string_view name, const source& values,
                    const hints& hint) {
  return which == role::gradient ? debug.gradient(name, values, hint)
                                 : debug.activation(name, values, hint);
}

/// While it lives, the ops of the thread that made it go to some requests and not to the pipeline.
/// With several, each has its own index along an axis of the batch.
class [[nodiscard]] route {
public:
  route(std::span<const probe> requests, int axis)
      : axis_(axis), outer_(std::exchange(current(), this)) {
    for (const probe& request : requests) {
      request.add_hook(members_.emplace_back(request, *this));
      wanted_.tensors = wanted_.tensors || request.interest().tensors;
      wanted_.ops = wanted_.ops || request.interest().ops;
      wanted_.op_details = wanted_.op_details || request.interest().op_details;
    }
    ++changes();
  }

  route(const route&) = delete;
  route& operator=(const route&) = delete;

  ~route() {
    for (member& each : members_) {
      each.request.remove_hook(each);
    }
    current() = outer_;
    ++changes();
  }

  static route*& current() noexcept {
    thread_local route* innermost = nullptr;
    return innermost;
  }

  /// Grows whenever this thread begins or ends a route, or one of its requests ends a step.
  static std::uint64_t& changes() noexcept {
    thread_local std::uint64_t count = 0;
    return count;
  }

  [[nodiscard]] interest wanted() const noexcept {
    return wanted_;
  }

  /// After this, the batch may lie along another axis.
  void note_reordering() noexcept {
    reordered_ = true;
  }

  /// A fault in a tensor whose rows cannot be told is held back until a later one shows whose it
  /// is. If none does in this step, it is every request's.
  void show(const session& watch, role which, std::string_view name, const at::Tensor& tensor,
            const hints& hint, inquest* op) {
    const bool alone = members_.size() == 1 || why_unreadable(tensor) != view_error::none;
    const std::int64_t axis = alone ? 0 : batch_axis(tensor).value_or(-1);
    if (axis < 0) {
      hold(watch, which, name, tensor, hint);
      return;
    }
    std::optional<told> earlier;
    hints own = hint;
    if (held_) {
      own.explainer = &earlier.emplace(explanation{
          held_->why.expected, text({"It began at ", quoted{held_->name}, ". ", held_->why.note}),
          held_->why.cause});
    }
    std::int64_t row = 0;
    for (member& each : members_) {
      const at::Tensor part = alone ? tensor : tensor.detach().narrow(axis, row, 1);
      if (!alone && op != nullptr) {
        op->narrow_to({tensor.dim(), axis, row, std::ssize(members_)});
      }
      ++row;
      try {
        row_failed_ = send(each.request, which, name, watch.read(part), own).alarm || row_failed_;
      } catch (...) {
        each.thrown.keep_current();
        row_failed_ = true;
      }
    }
  }

  void show(const op_info& op) const {
    for (const member& each : members_) {
      each.request.op(op);
    }
  }

private:
  struct member final : step_hook {
    member(probe handle, route& owner) noexcept : request(handle), of(&owner) {}

    verdict before_end(step_outcome /*outcome*/) override {
      changes() += current() == of ? 1U : 0U;
      thrown.rethrow();
      return of->settle(request);
    }

    probe request;
    route* of;
    postponed_throw thrown;
  };

  struct held_fault {
    role which;
    std::string name;
    at::Tensor tensor;
    explanation why;
    std::size_t waiting; // requests that have yet to end this step
  };

  /// A sequence model may swap the first two axes. If both have the batch's length, it is not known
  /// which is which.
  [[nodiscard]] std::optional<std::int64_t> batch_axis(const at::Tensor& tensor) const {
    const auto fits = [&](std::int64_t axis) {
      return axis >= 0 && axis < tensor.dim() && tensor.size(axis) == std::ssize(members_);
    };
    const std::int64_t other = 1 - axis_;
    const bool may_be_other = reordered_ && tensor.dim() > 2 && fits(other);
    if (fits(axis_) == may_be_other) {
      return std::nullopt;
    }
    return may_be_other ? other : axis_;
  }

  void hold(const session& watch, role which, std::string_view name, const at::Tensor& tensor,
            const hints& hint) {
    if (held_ || row_failed_) {
      return;
    }
    const source values = watch.read(tensor);
    const non_finite_counts bad = measure<need::non_finite>(values).non_finite;
    // It is not known whether the requests may show values, and this note goes to all of them.
    explanation why = bad.total() != 0 && hint.explainer != nullptr
                          ? hint.explainer->explain({values, bad, true})
                          : explanation{};
    if (bad.without(why.expected | hint.expected).total() != 0 && !held_) {
      held_ = {which, std::string(name), tensor.detach().clone(), std::move(why), members_.size()};
    }
  }

  verdict settle(const probe& request) {
    reordered_ = false;
    if (!held_) {
      return {};
    }
    const held_fault fault = *held_;
    if (--held_->waiting == 0) {
      held_.reset();
    }
    const told why(fault.why);
    return row_failed_ ? verdict{}
                       : send(request, fault.which, fault.name, source(fault.tensor),
                              {.intermediate = true, .explainer = &why});
  }

  std::deque<member> members_;
  std::int64_t axis_;
  route* outer_;
  interest wanted_;
  bool row_failed_ = false;
  bool reordered_ = false;
  std::optional<held_fault> held_;
};

} // namespace tensorvigil::detail::libtorch
