#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <utility>

#include <tensorvigil/backend/libtorch/session.hpp>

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

  /// A tensor that has no row for each request concerns them all. But once a row has gone wrong,
  /// such a tensor may only be that row's fault in another shape, and is passed over.
  void show(const session& watch, role which, std::string_view name, const at::Tensor& tensor,
            const hints& hint) {
    const auto rows = static_cast<std::int64_t>(members_.size());
    const bool split = rows > 1 && why_unreadable(tensor) == view_error::none && axis_ >= 0 &&
                       axis_ < tensor.dim() && tensor.size(axis_) == rows;
    for (std::int64_t row = 0; row < rows && (split || !row_failed_); ++row) {
      member& each = members_[static_cast<std::size_t>(row)];
      try {
        const at::Tensor own = split ? tensor.detach().narrow(axis_, row, 1) : tensor;
        row_failed_ =
            (send(each.request, which, name, watch.read(own), hint).alarm && split) || row_failed_;
      } catch (...) {
        each.thrown.keep_current();
        row_failed_ = split;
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
    member(probe handle, const route& owner) noexcept : request(handle), of(&owner) {}

    verdict before_end(step_outcome /*outcome*/) override {
      changes() += current() == of ? 1U : 0U;
      thrown.rethrow();
      return {};
    }

    probe request;
    const route* of;
    postponed_throw thrown;
  };

  std::deque<member> members_;
  int axis_;
  route* outer_;
  interest wanted_;
  bool row_failed_ = false;
};

} // namespace tensorvigil::detail::libtorch
