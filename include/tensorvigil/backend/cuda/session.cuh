#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/backlog.cuh>
#include <tensorvigil/backend/cuda/options.hpp>
#include <tensorvigil/core/step_hook.hpp>

namespace tensorvigil::detail::gpu {

/// Joins one stream to a pipeline or a request: it decides when the backlog is gathered.
class session final : public step_hook {
  using guard = std::lock_guard<std::recursive_mutex>;

public:
  session(const probe& debug, cudaStream_t stream, const cuda_options& options)
      : stream_(stream), options_(options) {
    options_.max_pending = std::clamp(options.max_pending, std::size_t{1}, std::size_t{1} << 20U);
    join(debug);
    if (options_.max_pending != options.max_pending) {
      call_.log(text({"cuda_options::max_pending must be from 1 to 2^20, so it is taken as ",
                      options_.max_pending, "."}));
    }
  }

  session(const session&) = delete;
  session& operator=(const session&) = delete;

  ~session() override {
    call_.debug.remove_hook(*this);
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
      gather();
    } catch (...) { // NOLINT(bugprone-empty-catch): an action's; its finding has been recorded
    }
#else
    gather();
#endif
  }

  verdict reattach(const probe& debug) {
    const guard lock(mutex_);
    const verdict last = gather();
    call_.debug.remove_hook(*this);
    join(debug);
    return last;
  }

  verdict tensor(role which, std::optional<scalar_kind> scalar, std::string_view name,
                 const view& values, const hints& hint) {
    const guard lock(mutex_);
    if (!interest_.tensors || delivering_) { // an action must not probe
      return call_.debug.status();
    }
    const bool alarm = make_room();
    const need wanted = scalar ? need::moments : interest_.needs & need::cheap;
    held_tensor& held = work_->add_tensor(values, wanted);
    held.name = name;
    held.role = which;
    held.scalar = scalar;
    held.hint = hint;
    held.hint.explainer = nullptr; // it would be gone by then, and so would the values
    if (scalar && values.valid() && values.size() == 0) {
      held.error = view_error::no_values;
    }
    return {call_.debug.status().stop, alarm};
  }

  /// Room is made here, as `end_span` runs in a destructor, where no action may.
  cudaEvent_t begin_span() {
    const guard lock(mutex_);
    make_room();
    return work_->mark();
  }

  void end_span(held_span span, cudaEvent_t began) {
    const guard lock(mutex_);
    work_->add_span(std::move(span), began);
  }

  verdict gather() {
    const guard lock(mutex_);
    if (!work_ || delivering_ || work_->size() == 0) {
      return call_.debug.status();
    }
    struct finally { // an action may throw
      session& self;
      ~finally() {
        self.work_->clear();
        self.delivering_ = false;
      }
    } const cleanup{*this};
    delivering_ = true;
    const std::optional<std::uint64_t> waited = work_->resolve();
    bool alarm = false;
    for (std::size_t index = 0; index < work_->size(); ++index) {
      const auto& each = (*work_)[index];
      const verdict said = each.span ? deliver(call_.debug, *each.span, device_)
                                     : deliver(call_.debug, each.tensor, device_);
      alarm = alarm || said.alarm;
    }
    waited_ += waited.value_or(0);
    return {call_.debug.status().stop, alarm};
  }

  verdict before_end(step_outcome /*outcome*/) override {
    const guard lock(mutex_);
    verdict said = gather();
    if (const std::uint64_t waited = std::exchange(waited_, 0);
        waited != 0 && interest_.activities) {
      access::stream(call_.debug)
          .scalar(scalar_kind::gauge, gauge_, 1e-9 * static_cast<double>(waited), expect::nothing);
    }
    if (options_.headroom && interest_.tensors && (interest_.activities || interest_.allocations)) {
      if (std::optional<capacity_info> now = work_->capacity()) {
        now->device = device_;
        said.alarm = call_.debug.capacity(*now).alarm || said.alarm;
      }
    }
    return said;
  }

  [[nodiscard]] bool defers() const noexcept override {
    return true;
  }

  /// Calls of different threads have no order to keep, and two watches must not wait for each
  /// other.
  verdict catch_up() override {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    return lock ? gather() : verdict{};
  }

  [[nodiscard]] const probe& debug() const noexcept {
    return call_.debug;
  }
  [[nodiscard]] std::string_view device() const noexcept {
    return device_;
  }
  [[nodiscard]] cudaError_t error() {
    const guard lock(mutex_);
    return call_.first_failure();
  }

private:
  void join(const probe& debug) {
    call_.debug = debug;
    interest_ = debug.interest();
    if (interest_.tensors && !work_) {
      int device = options_.device.value_or(-1); // if it stays so, every call fails
      if (!options_.device) {
        call_("cudaGetDevice", [&] { return cudaGetDevice(&device); });
      }
      device_ = device < 0 ? "cuda" : text({"cuda:", device});
      gauge_ = text({"gpu.", device_, ".gather_seconds"});
      work_.emplace(call_, stream_, device, options_.max_pending);
    }
    debug.add_hook(*this);
  }

  /// Whether that raised an alarm.
  bool make_room() {
    if (work_->size() < options_.max_pending) {
      return false;
    }
    if (!std::exchange(overflowed_, true)) {
      call_.log(text({"A step has more than ", options_.max_pending,
                      " probes and timers on a CUDA stream, so it waits for the device more than "
                      "once. Raise cuda_options::max_pending, or call end_step."}));
    }
    return gather().alarm;
  }

  cudaStream_t stream_;
  cuda_options options_;
  caller call_;
  interest interest_;
  std::string device_;
  std::string gauge_;
  std::optional<backlog> work_; // from the first pipeline or request that is watched
  std::recursive_mutex mutex_;  // a delivery leads back to `catch_up`
  std::uint64_t waited_ = 0;    // in this step
  bool delivering_ = false;
  bool overflowed_ = false;
};

/// Times the work that is put on the stream while it lives.
class [[nodiscard]] span_timer {
public:
  span_timer() = default;
  span_timer(session& owner, held_span span)
      : owner_(&owner), span_(std::move(span)), began_(owner.begin_span()) {}

  span_timer(const span_timer&) = delete;
  span_timer& operator=(const span_timer&) = delete;

  ~span_timer() {
    if (owner_ != nullptr) {
      owner_->end_span(std::move(span_), began_);
    }
  }

private:
  session* owner_ = nullptr;
  held_span span_;
  cudaEvent_t began_ = nullptr;
};

} // namespace tensorvigil::detail::gpu
