#pragma once

#include <cstdint>

#include <cub/block/block_reduce.cuh>
#include <cuda_runtime.h>

#include <tensorvigil/backend/cuda/thread_scan.hpp>

// All that only a device can run.
namespace tensorvigil::detail::gpu {

inline constexpr unsigned block_size = 256;

/// Thread 0 gets the result. Raking leaves the merges, which are in double, to one warp.
template <class Record>
__device__ Record reduce_block(const Record& own) {
  using reduction = cub::BlockReduce<Record, block_size, cub::BLOCK_REDUCE_RAKING>;
  __shared__ typename reduction::TempStorage storage;
  return reduction(storage).Reduce(own, merged{});
}

template <class Scan>
__global__ void __launch_bounds__(block_size) scan_blocks(const __grid_constant__ scan_job job) {
  const std::uint64_t thread = std::uint64_t{blockIdx.x} * block_size + threadIdx.x;
  const auto all = reduce_block(Scan::run(job, thread, std::uint64_t{gridDim.x} * block_size));
  if (threadIdx.x == 0) {
    job.out[blockIdx.x] = tally{all};
  }
}

struct merge_job {
  const tally* parts;
  unsigned count;
  tally* out;
};

/// Runs as one block. It is a template because a kernel cannot be inline.
template <class Record>
__global__ void __launch_bounds__(block_size) merge_blocks(const merge_job job) {
  Record own;
  for (unsigned part = threadIdx.x; part < job.count; part += block_size) {
    own.merge(job.parts[part]);
  }
  const Record all = reduce_block(own);
  if (threadIdx.x == 0) {
    *job.out = all;
  }
}

} // namespace tensorvigil::detail::gpu
