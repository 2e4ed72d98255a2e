#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>
#include <tensorvigil/io/onnx/graph.hpp>

namespace tensorvigil {

namespace detail::onnxruntime {

/// A view of a value, or else the reason why there is none.
class value_source : public unreadable {
public:
  explicit value_source(const OrtValue* handle) {
    const Ort::ConstValue value(handle);
    if (handle == nullptr || !value.HasValue()) {
      reason = view_error::no_values;
    } else if (value.IsSparseTensor()) {
      reason = view_error::sparse;
    } else if (value.IsTensor() && on_host(value)) {
      read(value);
    }
  }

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
  static bool on_host(const Ort::ConstValue& value) {
    const Ort::ConstMemoryInfo memory = value.GetTensorMemoryInfo();
#if ORT_API_VERSION >= 23 // from then on, pinned memory goes by the name of its device
    if (memory.GetDeviceMemoryType() == OrtDeviceMemoryType_HOST_ACCESSIBLE) {
      return true;
    }
#endif
    return memory.GetDeviceType() == OrtMemoryInfoDeviceType_CPU;
  }

  void read(const Ort::ConstValue& value) {
    const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
    const ONNXTensorElementDataType code = info.GetElementType();
    if (const std::optional<dtype> type = onnx::dtype_of_code(code)) {
      const std::vector<std::int64_t> shape = info.GetShape();
      // A tensor with more axes than a view can have is checked as a flat one.
      tensor_.emplace(value.GetTensorRawData(), *type,
                      shape.size() <= max_rank ? axes(shape) : axes(info.GetElementCount()));
    } else if (code == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX64 ||
               code == ONNX_TENSOR_ELEMENT_DATA_TYPE_COMPLEX128) {
      reason = view_error::complex;
    }
  }

  std::optional<view> tensor_;
};

} // namespace detail::onnxruntime

namespace backend {

/// `Ort::Value`, `Ort::ConstValue` and `OrtValue*`. Only dense numbers in host memory can be read.
struct onnxruntime {
  static constexpr auto kind = policy_kind::backend;

  static detail::onnxruntime::value_source read(const OrtValue* value) {
    return detail::onnxruntime::value_source(value);
  }
};

} // namespace backend

} // namespace tensorvigil
