#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/options.hpp>
#include <tensorvigil/backend/cuda/session.cuh>
#include <tensorvigil/backend/cuda/view.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil {

/// Probes tensors on one CUDA stream. A probe enqueues a reduction and returns at once, so its
/// verdict is that of the probes gathered so far. `end_step` gathers the rest, in order.
class cuda_watch {
  using session = detail::gpu::session;
  using span_timer = detail::gpu::span_timer;

public:
  /// A watch that is off: it makes no CUDA call.
  cuda_watch() noexcept = default;

  cuda_watch(const probe& debug, cudaStream_t stream, const cuda_options& options = {})
      : session_(debug.enabled() ? std::make_unique<session>(debug, stream, options) : nullptr) {}

  [[nodiscard]] bool enabled() const noexcept {
    return session_ != nullptr;
  }

  verdict activation(std::string_view name, const cuda_view& tensor, const hints& hint = {}) const {
    return send(role::activation, {}, name, tensor, hint);
  }

  verdict gradient(std::string_view name, const cuda_view& tensor, const hints& hint = {}) const {
    return send(role::gradient, {}, name, tensor, hint);
  }

  verdict parameter(std::string_view name, const cuda_view& tensor, const hints& hint = {}) const {
    return send(role::parameter, {}, name, tensor, hint);
  }

  /// A loss that is still on the device: the mean of these values.
  verdict loss(const cuda_view& values) const {
    return send(role::activation, scalar_kind::loss, "loss", values, {});
  }

  verdict scalar(std::string_view name, const cuda_view& values,
                 expect expected = expect::nothing) const {
    return send(role::activation, scalar_kind::custom, name, values, {.expected = expected});
  }

  /// Times, on the device's clock, what is put on the stream until the result is destroyed.
  span_timer time_op(std::string_view name, std::string_view type,
                     std::initializer_list<std::string_view> inputs = {}) const {
    if (!debug().interest().ops) {
      return {};
    }
    return {*session_, {std::string(name), std::string(type), {inputs.begin(), inputs.end()}}};
  }

  /// The same for a copy. `name` is that of the tensor.
  span_timer time_copy(activity_kind direction, std::string_view name, std::uint64_t bytes) const {
    if (!debug().interest().activities) {
      return {};
    }
    return {*session_, {.name = std::string(name), .copy = direction, .bytes = bytes}};
  }

  /// Times, on the host's clock, a wait for this device.
  [[nodiscard]] auto time_wait(std::string_view name) const {
    return debug().time_activity(activity_kind::synchronization, name, {},
                                 enabled() ? session_->device() : std::string_view());
  }

  /// Waits for the stream and judges the probes so far, as before an update that must not be made.
  verdict gather() const {
    return enabled() ? session_->gather() : verdict{};
  }

  /// Gathers, and goes on with another pipeline or request. That allocates nothing on the device.
  verdict reattach(const probe& next) const {
    return enabled() ? session_->reattach(next) : verdict{};
  }

  /// The first failure of one of its own CUDA calls.
  [[nodiscard]] cudaError_t error() const {
    return enabled() ? session_->error() : cudaSuccess;
  }

private:
  [[nodiscard]] const probe& debug() const noexcept {
    return enabled() ? session_->debug() : off_;
  }

  verdict send(role which, std::optional<scalar_kind> scalar, std::string_view name,
               const cuda_view& tensor, const hints& hint) const {
    return enabled() ? session_->tensor(which, scalar, name, tensor.outline(), hint) : verdict{};
  }

  std::unique_ptr<session> session_;
  probe off_;
};

/// The pipeline or request, and the stream, must outlive the result.
template <class Front>
  requires std::constructible_from<probe, const Front&>
[[nodiscard]] cuda_watch attach(const Front& debug, cudaStream_t stream,
                                const cuda_options& options = {}) {
  return {debug, stream, options};
}

} // namespace tensorvigil
