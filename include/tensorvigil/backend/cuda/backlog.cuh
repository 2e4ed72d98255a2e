#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/calls.cuh>
#include <tensorvigil/backend/cuda/events.cuh>
#include <tensorvigil/backend/cuda/held_call.hpp>
#include <tensorvigil/backend/cuda/reducer.cuh>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail::gpu {

/// The calls that wait on one stream, in order, and all that they need of the device.
class backlog {
public:
  struct entry {
    std::optional<held_span> span; ///< if empty, this is the tensor
    held_tensor tensor;
    cudaEvent_t began = nullptr;
    cudaEvent_t ended = nullptr;
  };

  backlog(caller& call, cudaStream_t stream, int device, std::size_t slots)
      : call_(call), stream_(stream), device_(device), reducer_(call, stream),
        events_(call, stream) {
    const device_scope scope(call_, device_);
    open_ = scope.entered() && reducer_.open(device_, slots);
  }

  backlog(const backlog&) = delete;
  backlog& operator=(const backlog&) = delete;

  ~backlog() {
    clear();
    if (const device_scope scope(call_, device_); scope.entered()) {
      events_.close();
      reducer_.close();
    }
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return size_;
  }
  [[nodiscard]] const entry& operator[](std::size_t index) const noexcept {
    return entries_[index];
  }

  /// Fills in the next entry, of which there must be fewer than slots so far.
  held_tensor& add_tensor(const view& tensor, need wanted) {
    held_tensor& held = next().tensor;
    held.layout = tensor.layout();
    held.count = tensor.size();
    held.measured = wanted;
    held.error = tensor.error();
    held.slot.reset();
    held.result = {};
    const bool guard_only = includes(need::non_finite, wanted);
    if (held.count != 0 && wanted != need::nothing && (!guard_only || is_floating(tensor.type()))) {
      held.error = reduce(tensor, guard_only);
      held.slot = held.error == view_error::none ? std::optional(slots_used_++) : std::nullopt;
    }
    return held;
  }

  /// An event at this point of the stream, or null.
  cudaEvent_t mark() {
    const device_scope scope(call_, device_);
    return refusal(scope) == view_error::none ? events_.record() : nullptr;
  }

  void add_span(held_span span, cudaEvent_t began) {
    entry& added = next();
    added.span = std::move(span);
    added.began = began;
    added.ended = began != nullptr ? mark() : nullptr;
  }

  /// Gets every entry's result, with one copy and one wait. Gives the length of that, if any.
  std::optional<std::uint64_t> resolve() {
    const bool timed = std::any_of(entries_.data(), entries_.data() + size_,
                                   [](const entry& each) { return each.ended != nullptr; });
    if (slots_used_ == 0 && !timed) {
      return std::nullopt;
    }
    const device_scope scope(call_, device_);
    view_error error = refusal(scope);
    const bool fetching = error == view_error::none && reducer_.enqueue_fetch(slots_used_);
    cudaEvent_t last = fetching && timed ? events_.record() : nullptr;
    const std::uint64_t began = steady_clock();
    const bool done =
        fetching && call_("cudaStreamSynchronize", [&] { return cudaStreamSynchronize(stream_); });
    const std::uint64_t now = steady_clock();
    error = done || error != view_error::none ? error : view_error::device_error;
    for (std::size_t index = 0; index < size_; ++index) {
      entry& each = entries_[index];
      if (each.span && done) {
        // The stream reached `last` just now, which places the other events on the host's clock.
        const auto ago = events_.nanoseconds_between(each.ended, last);
        each.span->nanoseconds = events_.nanoseconds_between(each.began, each.ended);
        each.span->ended = ago ? std::optional(now - std::min(now, *ago)) : std::nullopt;
      } else if (!each.span && each.tensor.slot) {
        each.tensor.error = error;
        each.tensor.result = done ? reducer_.fetched(*each.tensor.slot) : tally{};
      }
    }
    events_.give_back(last);
    return done ? std::optional(now - began) : std::nullopt;
  }

  void clear() {
    for (; size_ != 0; --size_) {
      entry& each = entries_[size_ - 1];
      events_.give_back(std::exchange(each.began, nullptr));
      events_.give_back(std::exchange(each.ended, nullptr));
      each.span.reset();
    }
    slots_used_ = 0;
  }

  std::optional<capacity_info> capacity() {
    std::size_t free = 0;
    std::size_t total = 0;
    const device_scope scope(call_, device_);
    const bool known =
        scope.entered() && call_("cudaMemGetInfo", [&] { return cudaMemGetInfo(&free, &total); });
    return known ? std::optional(capacity_info{{}, total, free}) : std::nullopt;
  }

private:
  /// Entries are used again, with their names' storage.
  entry& next() {
    return size_++ < entries_.size() ? entries_[size_ - 1] : entries_.emplace_back();
  }

  view_error reduce(const view& tensor, bool guard_only) {
    const device_scope scope(call_, device_);
    if (const view_error error = refusal(scope); error != view_error::none) {
      return error;
    }
    // A kernel that reads an address that it cannot reach ends every use of the device.
    cudaPointerAttributes memory{};
    if (!call_("cudaPointerGetAttributes",
               [&] { return cudaPointerGetAttributes(&memory, tensor.data()); })) {
      return view_error::device_error;
    }
    if (memory.type == cudaMemoryTypeUnregistered || memory.devicePointer != tensor.data() ||
        (memory.type == cudaMemoryTypeDevice && memory.device != device_)) {
      return view_error::unsupported;
    }
    return reducer_.enqueue(tensor, guard_only, slots_used_) ? view_error::none
                                                             : view_error::device_error;
  }

  /// Why nothing may be put on the stream now. A graph would replay our work into stale slots.
  view_error refusal(const device_scope& scope) {
    if (!open_ || !scope.entered()) {
      return view_error::device_error;
    }
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const cudaError_t status =
        call_.status_of([&] { return cudaStreamIsCapturing(stream_, &capture); });
    // The legacy stream is barred while a stream that it would wait for is captured.
    if (status != cudaErrorStreamCaptureImplicit &&
        !call_.succeeded("cudaStreamIsCapturing", status)) {
      return view_error::device_error;
    }
    const bool free = status == cudaSuccess && capture == cudaStreamCaptureStatusNone;
    return free ? view_error::none : view_error::captured;
  }

  caller& call_;
  cudaStream_t stream_;
  int device_;
  reducer reducer_;
  event_pool events_;
  bool open_ = false;
  std::vector<entry> entries_;
  std::size_t size_ = 0;
  std::size_t slots_used_ = 0;
};

} // namespace tensorvigil::detail::gpu
