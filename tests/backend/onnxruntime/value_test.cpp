#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/onnxruntime/value.hpp>

#include "backend/laws.hpp"

namespace {

using backend = tv::backend::onnxruntime;

Ort::MemoryInfo host() {
  return Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
}

Ort::Value allocate(ONNXTensorElementDataType type, const std::vector<std::int64_t>& shape) {
  return Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(), shape.size(),
                                  type);
}

} // namespace

TEST_CASE("an Ort::Value of any dtype obeys the laws, in place") {
  using enum tv::dtype;
  const std::pair<tv::dtype, ONNXTensorElementDataType> types[] = {
      {f64, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
      {f32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
      {f16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
      {bf16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16},
      {f8_e4m3fn, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN},
      {f8_e5m2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2},
      {i8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8},
      {i16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16},
      {i32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
      {i64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
      {u8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
      {u16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16},
      {u32, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32},
      {u64, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64},
      {boolean, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL}};
  for (const auto& type : types) {
    const auto borrow = [&](const tv::view& values) {
      const std::vector<std::int64_t> shape(values.shape().begin(), values.shape().end());
      return Ort::Value::CreateTensor(host(), const_cast<std::byte*>(values.data()),
                                      values.size() * size_of(type.first), shape.data(),
                                      shape.size(), type.second);
    };
    for (const std::size_t rank : {0U, 1U, 3U}) {
      laws::suite(backend{}, type.first, borrow).dense(rank, laws::read::in_place);
    }
  }
}

TEST_CASE("an Ort::Value of nine axes is read as a flat one") {
  std::array<float, 4> values = {1, 2, 3, 4};
  const std::array<std::int64_t, 9> shape = {1, 2, 1, 1, 1, 1, 1, 1, 2};
  laws::check<backend>(Ort::Value::CreateTensor(host(), values.data(), 4, shape.data(), 9),
                       tv::view(values.data(), {4}));
}

TEST_CASE("an Ort::Value in a device's pinned memory is read") {
  std::array<float, 2> values = {1, 2};
  const std::int64_t two = 2;
  const Ort::MemoryInfo pinned("CudaPinned", OrtDeviceAllocator, 0, OrtMemTypeCPUOutput);
  laws::check<backend>(Ort::Value::CreateTensor(pinned, values.data(), 2, &two, 1),
                       tv::view(values.data(), {2}));
}

TEST_CASE("an Ort::Value that is not dense numbers on the host is skipped") {
  using enum tv::view_error;
  const auto skipped = [](const Ort::Value& value, tv::view_error reason) {
    laws::check_skipped<backend>(value, reason);
  };
  skipped(Ort::Value(nullptr), no_values);
  skipped(allocate(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, {2}), unsupported);
  skipped(allocate(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, {2}), unsupported);
  skipped(allocate(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ, {2}), unsupported);

  std::array<float, 2> values = {1, 2};
  std::array<std::int64_t, 2> keys = {0, 1};
  const std::int64_t two = 2;
  std::vector<Ort::Value> list;
  list.push_back(Ort::Value::CreateTensor(host(), values.data(), 2, &two, 1));
  skipped(Ort::Value::CreateSequence(list), unsupported);
  skipped(Ort::Value::CreateMap(Ort::Value::CreateTensor(host(), keys.data(), 2, &two, 1), list[0]),
          unsupported);
  skipped(Ort::Value::CreateSparseTensor(host(), values.data(), {&two, 1}, {&two, 1}), sparse);

  // The engine only labels this memory, so it needs no GPU.
  const Ort::MemoryInfo gpu("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault);
  skipped(Ort::Value::CreateTensor(gpu, values.data(), 2, &two, 1), unsupported);
}
