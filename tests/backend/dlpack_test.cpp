#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/dlpack.hpp>

#include "backend/laws.hpp"

using tv::view_error;
using tv::backend::dlpack;
using enum laws::read;

namespace {

/// A DLTensor that owns its shape and strides.
struct owner : DLTensor {
  std::shared_ptr<std::int64_t[]> numbers = std::make_shared<std::int64_t[]>(2 * tv::max_rank);

  owner(const void* values, DLDataType type, const tv::axes& extents, const tv::axes& steps)
      : DLTensor{const_cast<void*>(values),
                 {kDLCPU, 0},
                 static_cast<std::int32_t>(extents.size()),
                 type,
                 nullptr,
                 nullptr,
                 0} {
    shape = numbers.get();
    strides = shape + tv::max_rank;
    std::ranges::copy(extents, shape);
    std::ranges::copy(steps, strides);
  }
};

constexpr DLDataType f32 = {kDLFloat, 32, 1};

auto maker_of(DLDataType type) {
  return [type](const tv::view& values) {
    return owner(values.data(), type, values.shape(), values.strides());
  };
}

struct matrix {
  std::array<float, 6> values = {1, 2, 3, 4, 5, 6};
  tv::view expected{values.data(), {2, 3}};
  owner tensor = maker_of(f32)(expected);
};

} // namespace

TEST_CASE("the DLPack backend obeys the laws, in place") {
  const laws::suite suite(dlpack{}, tv::dtype::f32, maker_of(f32));
  const auto without_strides = [](owner x) {
    x.strides = nullptr;
    return x;
  };
  for (const std::size_t rank : {0U, 1U, 4U}) {
    suite.dense(rank, in_place);
    suite.unchanged_by(without_strides, rank, in_place);
  }
  suite.transposed(
      [](const owner& x) {
        return owner(x.data, f32, {x.shape[1], x.shape[0]}, {x.strides[1], x.strides[0]});
      },
      in_place);
  suite.sliced(
      [](const owner& x) {
        owner slice(x.data, f32, {4, 3}, {7, 2});
        slice.byte_offset = 8 * sizeof(float);
        return slice;
      },
      in_place);
  suite.broadcast([](const owner& x) { return owner(x.data, f32, {3, 7}, {0, 1}); }, in_place);
}

TEST_CASE("every dtype has its DLPack code") {
  using enum tv::dtype;
  // The numbers are those of the ABI.
  const std::pair<tv::dtype, DLDataType> codes[] = {
      {f64, {2, 64, 1}},     {f16, {2, 16, 1}},   {bf16, {4, 16, 1}}, {f8_e4m3fn, {10, 8, 1}},
      {f8_e5m2, {12, 8, 1}}, {i8, {0, 8, 1}},     {i16, {0, 16, 1}},  {i32, {0, 32, 1}},
      {i64, {0, 64, 1}},     {u8, {1, 8, 1}},     {u16, {1, 16, 1}},  {u32, {1, 32, 1}},
      {u64, {1, 64, 1}},     {boolean, {6, 8, 1}}};
  for (const auto& [type, code] : codes) {
    laws::suite(dlpack{}, type, maker_of(code)).dense(2, in_place);
  }
}

TEST_CASE_METHOD(matrix, "managed DLPack tensors and pointers to them are borrowed") {
  int deleted = 0;
  const auto count = [](auto* self) { ++*static_cast<int*>(self->manager_ctx); };
  DLManagedTensor managed = {tensor, &deleted, count};
  DLManagedTensorVersioned versioned = {{1, 99}, &deleted, count, 0, tensor};
  laws::check<dlpack>(managed, expected);
  laws::check<dlpack>(&managed, expected);
  laws::check<dlpack>(versioned, expected);
  laws::check<dlpack>(&versioned, expected);
  CHECK(deleted == 0);

  versioned.version.major = 2;
  laws::check_skipped<dlpack>(versioned, view_error::unsupported);
  laws::check_skipped<dlpack>(static_cast<DLManagedTensor*>(nullptr), view_error::null_data);
  STATIC_CHECK_FALSE(tv::readable_by<const float*, dlpack>);
}

TEST_CASE_METHOD(matrix, "DLPack memory is read only if the host can reach it") {
  for (const DLDeviceType device : {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged}) {
    tensor.device.device_type = device;
    laws::check<dlpack>(tensor, expected);
  }
  for (const DLDeviceType device : {kDLCUDA, kDLROCM, kDLMetal, kDLOpenCL, kDLOneAPI}) {
    tensor.device.device_type = device;
    laws::check_skipped<dlpack>(tensor, view_error::unsupported);
  }
}

TEST_CASE_METHOD(matrix, "DLPack types that have no dtype are skipped") {
  tensor.dtype = {kDLComplex, 64, 1};
  laws::check_skipped<dlpack>(tensor, view_error::complex);
  const DLDataType others[] = {
      {kDLFloat, 32, 4},        {kDLFloat, 128, 1},         {kDLInt, 4, 1},
      {kDLOpaqueHandle, 64, 1}, {kDLFloat8_e4m3fnuz, 8, 1}, {kDLFloat4_e2m1fn, 4, 1}};
  for (const DLDataType type : others) {
    tensor.dtype = type;
    laws::check_skipped<dlpack>(tensor, view_error::unsupported);
  }
}

TEST_CASE_METHOD(matrix, "a malformed DLPack tensor is skipped") {
  const auto check_broken = [&](view_error reason, const auto& damage) {
    owner broken = maker_of(f32)(expected);
    damage(broken);
    laws::check_skipped<dlpack>(broken, reason);
  };
  check_broken(view_error::unsupported, [](owner& x) { x.ndim = -1; });
  check_broken(view_error::unsupported, [](owner& x) { x.shape = nullptr; });
  check_broken(view_error::negative_extent, [](owner& x) { x.shape[0] = -2; });
  check_broken(view_error::too_many_axes, [](owner& x) {
    x.ndim = 9;
    x.strides = nullptr;
  });
  check_broken(view_error::null_data, [](owner& x) {
    x.data = nullptr;
    x.byte_offset = 64;
  });
}
