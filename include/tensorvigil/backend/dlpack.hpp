#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include <dlpack/dlpack.h>

#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

namespace detail {

inline std::optional<dtype> dlpack_dtype(DLDataType type) noexcept {
  struct row {
    DLDataTypeCode code;
    dtype type;
  };
  using enum dtype;
  constexpr row rows[] = {{kDLFloat, f32},
                          {kDLFloat, f16},
                          {kDLBfloat, bf16},
                          {kDLFloat, f64},
                          {kDLFloat8_e4m3fn, f8_e4m3fn},
                          {kDLFloat8_e5m2, f8_e5m2},
                          {kDLInt, i8},
                          {kDLInt, i16},
                          {kDLInt, i32},
                          {kDLInt, i64},
                          {kDLUInt, u8},
                          {kDLUInt, u16},
                          {kDLUInt, u32},
                          {kDLUInt, u64},
                          {kDLBool, boolean}};
  for (const row& each : rows) {
    if (each.code == type.code && 8 * size_of(each.type) == type.bits && type.lanes == 1) {
      return each.type;
    }
  }
  return std::nullopt;
}

inline bool host_can_read(DLDevice device) noexcept {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost ||
         device.device_type == kDLROCMHost || device.device_type == kDLCUDAManaged;
}

/// A view, or else the reason why there is none: a DLPack tensor tells which only at run time.
class dlpack_source : public unreadable {
public:
  explicit dlpack_source(view_error why) noexcept : unreadable{why} {}
  explicit dlpack_source(const view& tensor) noexcept : tensor_(tensor) {}

  [[nodiscard]] std::optional<view> whole() const noexcept {
    return tensor_;
  }

  [[nodiscard]] tensor_layout layout() const noexcept {
    return tensor_ ? tensor_->layout() : tensor_layout{};
  }

  void for_each_block(block_sink sink) const {
    if (tensor_) {
      sink(*tensor_);
    }
  }

private:
  std::optional<view> tensor_;
};

} // namespace detail

namespace backend {

/// DLPack's three tensor structs, and pointers to them. They are borrowed: no deleter is called.
struct dlpack {
  static constexpr auto kind = policy_kind::backend;

  static detail::dlpack_source read(const DLTensor& tensor) noexcept {
    if (tensor.dtype.code == kDLComplex) {
      return detail::dlpack_source(view_error::complex);
    }
    const std::optional<dtype> type = detail::dlpack_dtype(tensor.dtype);
    const bool has_shape = tensor.ndim == 0 || (tensor.ndim > 0 && tensor.shape != nullptr);
    if (!type || !has_shape || !detail::host_can_read(tensor.device)) {
      return detail::dlpack_source(view_error::unsupported);
    }
    const auto* start = static_cast<const std::byte*>(tensor.data);
    const std::byte* data = start != nullptr ? start + tensor.byte_offset : nullptr;
    const auto rank = static_cast<std::size_t>(tensor.ndim);
    const axes shape = std::span(tensor.shape, rank);
    // Before DLPack 1.2, no strides meant dense and row-major.
    return detail::dlpack_source(tensor.strides == nullptr
                                     ? view(data, *type, shape)
                                     : view(data, *type, shape, std::span(tensor.strides, rank)));
  }

  static detail::dlpack_source read(const DLManagedTensor& managed) noexcept {
    return read(managed.dl_tensor);
  }

  static detail::dlpack_source read(const DLManagedTensorVersioned& managed) noexcept {
    // Another major version has another layout, so nothing else may be looked at.
    return managed.version.major == DLPACK_MAJOR_VERSION
               ? read(managed.dl_tensor)
               : detail::dlpack_source(view_error::unsupported);
  }

  template <class Tensor>
    requires requires(const Tensor& tensor) { read(tensor); }
  static detail::dlpack_source read(const Tensor* tensor) noexcept {
    return tensor != nullptr ? read(*tensor) : detail::dlpack_source(view_error::null_data);
  }
};

} // namespace backend

} // namespace tensorvigil
