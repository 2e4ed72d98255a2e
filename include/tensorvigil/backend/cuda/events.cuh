#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/calls.cuh>

namespace tensorvigil::detail::gpu {

/// CUDA events, which are made as they are needed and then used again. The device must be current
/// for every call but `give_back`.
class event_pool {
public:
  event_pool(caller& call, cudaStream_t stream) noexcept : call_(call), stream_(stream) {}

  /// Null if it failed.
  cudaEvent_t record() {
    cudaEvent_t event = nullptr;
    if (!spare_.empty()) {
      event = spare_.back();
      spare_.pop_back();
    } else if (!call_("cudaEventCreate", [&] { return cudaEventCreate(&event); })) {
      return nullptr;
    }
    if (!call_("cudaEventRecord", [&] { return cudaEventRecord(event, stream_); })) {
      give_back(event);
      return nullptr;
    }
    return event;
  }

  void give_back(cudaEvent_t event) {
    if (event != nullptr) {
      spare_.push_back(event);
    }
  }

  /// The stream must have passed both.
  std::optional<std::uint64_t> nanoseconds_between(cudaEvent_t first, cudaEvent_t second) {
    float milliseconds = 0;
    const bool known = first != nullptr && second != nullptr && call_("cudaEventElapsedTime", [&] {
                         return cudaEventElapsedTime(&milliseconds, first, second);
                       });
    if (!known) {
      return std::nullopt;
    }
    return milliseconds > 0 ? static_cast<std::uint64_t>(1e6 * static_cast<double>(milliseconds))
                            : 0;
  }

  void close() {
    for (cudaEvent_t event : spare_) {
      call_("cudaEventDestroy", [&] { return cudaEventDestroy(event); });
    }
    spare_.clear();
  }

private:
  caller& call_;
  cudaStream_t stream_;
  std::vector<cudaEvent_t> spare_;
};

} // namespace tensorvigil::detail::gpu
