#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/calls.cuh>
#include <tensorvigil/backend/cuda/kernels.cuh>

namespace tensorvigil::detail::gpu {

/// Reduces tensors into slots on the device, and copies the slots back. Its device must be current
/// for every call.
class reducer {
public:
  reducer(caller& call, cudaStream_t stream) noexcept : call_(call), stream_(stream) {}

  bool open(int device, std::size_t slots) {
    int processors = 0;
    const bool sized = call_("cudaDeviceGetAttribute", [&] {
      return cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
    });
    // The runtime loads a kernel when it is first named, which allocates and may wait for the
    // device. So the merge is named here too, and not first by a probe.
    if (!sized || !fit(guard_, processors) || !fit(floats_, processors) ||
        !fit(doubles_, processors) || !occupancy_of(merge_blocks<tally>)) {
      return false;
    }
    parts_ = std::max({guard_.most_blocks, floats_.most_blocks, doubles_.most_blocks});
    return allocate("cudaMalloc", cudaMalloc, device_, parts_ + slots) &&
           allocate("cudaMallocHost", cudaMallocHost, host_, slots);
  }

  /// Both calls wait for the work that uses the memory.
  void close() {
    if (device_ != nullptr) {
      call_("cudaFree", [&] { return cudaFree(device_); });
    }
    if (host_ != nullptr) {
      call_("cudaFreeHost", [&] { return cudaFreeHost(host_); });
    }
    device_ = host_ = nullptr;
  }

  /// Every probe's blocks write to the same parts, which is safe as a stream runs one at a time.
  bool enqueue(const view& tensor, bool guard_only, std::size_t slot) {
    const scan_kernel& wide = fits_float(tensor.type()) ? floats_ : doubles_;
    const scan_kernel& kernel = guard_only ? guard_ : wide;
    const packets source(tensor);
    const std::uint64_t enough = (source.count + packets_per_block - 1) / packets_per_block;
    const auto blocks = static_cast<unsigned>(std::min<std::uint64_t>(enough, kernel.most_blocks));
    tally* const out = device_ + parts_ + slot;
    const scan_job job{source, element_kind(tensor.type()), blocks == 1 ? out : device_};
    return launch(kernel.entry, blocks, job) &&
           (blocks == 1 || launch(merge_blocks<tally>, 1, merge_job{device_, blocks, out}));
  }

  /// The first slots are `fetched` once the stream has been waited for.
  bool enqueue_fetch(std::size_t slots) {
    return slots == 0 || call_("cudaMemcpyAsync", [&] {
             return cudaMemcpyAsync(host_, device_ + parts_, slots * sizeof(tally),
                                    cudaMemcpyDeviceToHost, stream_);
           });
  }

  [[nodiscard]] const tally& fetched(std::size_t slot) const noexcept {
    return host_[slot];
  }

private:
  /// Fewer would not repay a block's reduction.
  static constexpr std::uint64_t packets_per_block = std::uint64_t{block_size} * 2 * batch::most;

  struct scan_kernel {
    void (*entry)(scan_job);
    unsigned most_blocks = 1; ///< as many as run at once
  };

  /// The blocks that one multiprocessor runs at once.
  template <class Job>
  std::optional<int> occupancy_of(void (*kernel)(Job)) {
    int each = 0;
    const bool known = call_("cudaOccupancyMaxActiveBlocksPerMultiprocessor", [&] {
      return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, int{block_size}, 0);
    });
    return known ? std::optional(each) : std::nullopt;
  }

  bool fit(scan_kernel& kernel, int processors) {
    const std::optional<int> each = occupancy_of(kernel.entry);
    kernel.most_blocks = static_cast<unsigned>(std::max(each.value_or(0) * processors, 1));
    return each.has_value();
  }

  bool allocate(const char* name, cudaError_t (*allocator)(void**, std::size_t), tally*& memory,
                std::size_t count) {
    void* got = nullptr;
    const bool made = call_(name, [&] { return allocator(&got, count * sizeof(tally)); });
    memory = made ? static_cast<tally*>(got) : nullptr;
    return made;
  }

  /// Unlike <<<...>>>, this gives its own status, and not whichever came last.
  template <class Job>
  bool launch(void (*kernel)(Job), unsigned blocks, Job job) {
    void* arguments[] = {&job};
    return call_("cudaLaunchKernel", [&] {
      return cudaLaunchKernel(kernel, dim3(blocks), dim3(block_size), arguments, 0, stream_);
    });
  }

  caller& call_;
  cudaStream_t stream_;
  scan_kernel guard_{scan_blocks<guard_scan>};
  scan_kernel floats_{scan_blocks<cheap_scan<float>>};
  scan_kernel doubles_{scan_blocks<cheap_scan<double>>};
  tally* device_ = nullptr; // the blocks' parts, and then the slots
  tally* host_ = nullptr;
  std::size_t parts_ = 0;
};

} // namespace tensorvigil::detail::gpu
