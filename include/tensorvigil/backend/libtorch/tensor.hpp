#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <ATen/ATen.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <tensorvigil/backend/libtorch/mute.hpp>
#include <tensorvigil/backend/libtorch/reduce.hpp>
#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

namespace detail::libtorch {

inline std::optional<dtype> dtype_for(at::ScalarType type) noexcept {
  // In the order of `dtype`.
  constexpr at::ScalarType known[] = {
      at::kDouble,      at::kFloat,  at::kHalf,   at::kBFloat16, at::kFloat8_e4m3fn,
      at::kFloat8_e5m2, at::kChar,   at::kShort,  at::kInt,      at::kLong,
      at::kByte,        at::kUInt16, at::kUInt32, at::kUInt64,   at::kBool};
  for (std::size_t index = 0; index < std::size(known); ++index) {
    if (known[index] == type) {
      return static_cast<dtype>(index);
    }
  }
  return std::nullopt;
}

inline view_error why_unreadable(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.is_meta() || tensor._is_zerotensor()) {
    return view_error::no_values;
  }
  if (tensor.is_complex()) {
    return view_error::complex;
  }
  if (tensor.layout() != at::kStrided) {
    return tensor.is_mkldnn() ? view_error::unsupported : view_error::sparse;
  }
  if (tensor.is_nested() || !tensor.has_storage() || !dtype_for(tensor.scalar_type())) {
    return view_error::unsupported;
  }
  // Sharded training frees a storage under its tensors.
  return tensor.storage().nbytes() == 0 && tensor.numel() != 0 ? view_error::no_values
                                                               : view_error::none;
}

/// Whether the device's current stream is being captured into a graph, which a wait would ruin.
/// It is a template because older releases cannot tell.
template <class Stream = c10::Stream>
bool is_capturing(c10::Device device) {
  if constexpr (requires(const Stream& stream) { stream.is_capturing(); }) {
    const Stream current = c10::impl::getDeviceGuardImpl(device.type())->getStream(device);
    return current.is_capturing();
  } else {
    return false;
  }
}

/// A tensor in host memory is read in place. Any other is measured where it lies, and copied only
/// for an action that asks for its values.
class source {
public:
  explicit source(const at::Tensor& tensor, bool always_reduce = false)
      : tensor_(tensor), error_(why_unreadable(tensor)) {
    if (error_ == view_error::none && (always_reduce || !tensor.is_cpu() || tensor.is_neg())) {
      device_ = tensor.device().str();
    }
  }

  /// A tensor with more axes than a view can have is checked as a flat one.
  [[nodiscard]] tensor_layout layout() const {
    if (error_ != view_error::none) {
      return {};
    }
    return {dtype_for(tensor_.scalar_type()).value_or(dtype::f32),
            fits() ? axes(tensor_.sizes()) : axes(tensor_.numel())};
  }

  [[nodiscard]] std::optional<view> whole() const {
    if (error_ != view_error::none || !device_.empty() || !fits()) {
      return std::nullopt;
    }
    const tensor_layout form = layout();
    return view(tensor_.const_data_ptr(), form.type, form.shape, tensor_.strides());
  }

  [[nodiscard]] std::string_view device() const noexcept {
    return device_;
  }

  [[nodiscard]] view_error measure(need wanted, statistics& out) const {
    const view_error error = obstacle();
    if (error == view_error::none) {
      const mute ours;
      const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
      reduce(tensor_, wanted, out);
    }
    return error;
  }

  void for_each_block(block_sink sink) const {
    if (obstacle() == view_error::none) {
      const mute ours;
      const at::Tensor host = tensor_.detach().cpu().resolve_neg().contiguous();
      sink(view(host.const_data_ptr(), layout().type, {host.numel()}));
    }
  }

private:
  [[nodiscard]] view_error obstacle() const {
    return !device_.empty() && is_capturing(tensor_.device()) ? view_error::captured : error_;
  }

  [[nodiscard]] bool fits() const noexcept {
    return static_cast<std::size_t>(tensor_.dim()) <= max_rank;
  }

  const at::Tensor& tensor_;
  view_error error_;
  std::string device_; // empty if it is read in place
};

} // namespace detail::libtorch

namespace backend {

/// `at::Tensor`, which is also `torch::Tensor`, on any device.
struct libtorch {
  static constexpr auto kind = policy_kind::backend;

  static detail::libtorch::source read(const at::Tensor& tensor) {
    return detail::libtorch::source(tensor);
  }

  /// Has a probe measure even a CPU tensor with ATen ops, as one on another device is.
  static detail::libtorch::source reduced(const at::Tensor& tensor) {
    return detail::libtorch::source(tensor, true);
  }
};

} // namespace backend

} // namespace tensorvigil
