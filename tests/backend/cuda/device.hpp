#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/cuda.cuh>

#include "support/oracle.hpp"

// With the nv_diagnostic pragmas in these, nvcc 13.0's front end never finishes the device tests.
#if defined(__CUDACC__)
#undef CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#undef CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#undef CATCH_INTERNAL_SUPPRESS_UNUSED_VARIABLE_WARNINGS
#define CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#define CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#define CATCH_INTERNAL_SUPPRESS_UNUSED_VARIABLE_WARNINGS
#endif

namespace cuda_host {

inline std::string disagreements(const tv::statistics& found, const oracle::reference& truth,
                                 tv::need needs) {
  const tv::non_finite_counts& bad = found.non_finite;
  return oracle::disagreements(
      {found.count,
       {bad.nan.count, bad.positive_infinity.count, bad.negative_infinity.count},
       {bad.nan.first, bad.positive_infinity.first, bad.negative_infinity.first},
       found.zero_count(),
       found.subnormal_count(),
       found.min(),
       found.max(),
       found.abs_max(),
       found.mean(),
       found.stddev(),
       found.l2_norm(),
       found.l1_norm(),
       found.mean_abs(),
       found.skewness(),
       found.kurtosis()},
      truth, needs);
}

/// A stream, and tensors on its device. It skips the test if there is none.
class device {
public:
  device() {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count);
        status != cudaSuccess || count == 0) {
      SKIP("There is no CUDA device: " << cudaGetErrorString(status));
    }
    REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
  }

  device(const device&) = delete;
  device& operator=(const device&) = delete;

  ~device() {
    for (void* each : memory_) {
      CHECK(cudaFree(each) == cudaSuccess);
    }
    CHECK(cudaStreamDestroy(stream) == cudaSuccess);
  }

  std::byte* allocate(std::size_t size) {
    REQUIRE(cudaMalloc(&memory_.emplace_back(), size) == cudaSuccess);
    return static_cast<std::byte*>(memory_.back());
  }

  void write(void* to, const void* from, std::size_t size) const {
    REQUIRE(cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, stream) == cudaSuccess);
  }

  /// With the same strides and misalignment, and `shift` bytes more of it.
  tv::cuda_view upload(const oracle::tensor& source, std::size_t shift = 0) {
    std::byte* const start = allocate(source.bytes.size() + shift + 1) + shift;
    if (!source.bytes.empty()) {
      write(start, source.bytes.data(), source.bytes.size());
    }
    return {start + source.origin, source.type, source.shape, source.strides};
  }

  tv::cuda_view upload(const std::vector<float>& values) {
    std::byte* const start = allocate(values.size() * sizeof(float));
    write(start, values.data(), values.size() * sizeof(float));
    return {start, tv::dtype::f32, {values.size()}};
  }

  cudaStream_t stream = nullptr;

private:
  std::vector<void*> memory_;
};

} // namespace cuda_host
