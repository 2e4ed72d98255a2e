// The speed of a probe on a GPU, as a share of a plain read's in the same run. The target is 0.8.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <tensorvigil/backend/cuda.cuh>

#include "backend/cuda/host.hpp"

namespace {

namespace tv = tensorvigil;

constexpr int skipped = 4; // as in Catch2
constexpr int rounds = 21;
constexpr unsigned threads = 256;

void check(cudaError_t status) {
  if (status != cudaSuccess) {
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(status));
    std::exit(1);
  }
}

template <class T>
__global__ void fill(T* values, std::size_t count) {
  const std::size_t at = std::size_t{blockIdx.x} * threads + threadIdx.x;
  if (at < count) {
    values[at] = static_cast<T>(static_cast<float>(at * 2654435761U % 2001) / 1000 - 1);
  }
}

/// Each thread reads four packets. The store keeps the loads alive, and all but never happens.
__global__ void plain_read(const uint4* packets, unsigned* out) {
  unsigned mixed = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const uint4 got = packets[(std::size_t{blockIdx.x} * 4 + i) * threads + threadIdx.x];
    mixed ^= got.x ^ got.y ^ got.z ^ got.w;
  }
  if (mixed == 0x9e37'79b1U) {
    *out = mixed;
  }
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

class bench {
public:
  explicit bench(std::size_t bytes) : bytes_(bytes) {
    check(cudaStreamCreate(&stream_));
    check(cudaEventCreate(&began_));
    check(cudaEventCreate(&ended_));
    check(cudaMalloc(&memory_, bytes));
    check(cudaMalloc(&out_, sizeof(unsigned)));
  }

  template <class T>
  void row(cuda_host::kind which) {
    const std::size_t count = bytes_ / sizeof(T);
    T* const values = static_cast<T*>(memory_);
    fill<<<static_cast<unsigned>(count / threads), threads, 0, stream_>>>(values, count);
    cuda_host::pipeline host(which);
    const auto gpu = tv::attach(host.debug, stream_);
    std::vector<double> reads;
    std::vector<double> shares;
    for (int round = 0; round < rounds; ++round) {
      reads.push_back(seconds_of([&] { read(); }));
      shares.push_back(reads.back() / seconds_of([&] { gpu.activation("x", {values, {count}}); }));
      host.debug.end_step();
    }
    check(gpu.error());
    if (host.seen.size() != rounds) {
      std::fprintf(stderr, "Some probes were skipped.\n");
      std::exit(1);
    }
    std::printf("%-5s %-6s %10.0f %10.2f  %s\n", name_of(tv::dtype_of<T>).data(),
                which == cuda_host::kind::guard ? "guard" : "cheap",
                1e-9 * static_cast<double>(bytes_) / median(reads), median(shares),
                median(shares) >= 0.8 ? "met" : "missed");
  }

private:
  void read() {
    const auto blocks = static_cast<unsigned>(bytes_ / (4 * threads * sizeof(uint4)));
    plain_read<<<blocks, threads, 0, stream_>>>(static_cast<const uint4*>(memory_), out_);
  }

  /// A read goes first, so that the device is busy while the host enqueues.
  template <class Enqueue>
  double seconds_of(const Enqueue& enqueue) {
    read();
    check(cudaEventRecord(began_, stream_));
    enqueue();
    check(cudaEventRecord(ended_, stream_));
    check(cudaGetLastError());
    check(cudaEventSynchronize(ended_));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, began_, ended_));
    return 1e-3 * milliseconds;
  }

  std::size_t bytes_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t began_ = nullptr;
  cudaEvent_t ended_ = nullptr;
  void* memory_ = nullptr;
  unsigned* out_ = nullptr;
};

} // namespace

int main() {
  int devices = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&devices);
      status != cudaSuccess || devices == 0) {
    std::printf("Skipped. There is no CUDA device: %s\n", cudaGetErrorString(status));
    return skipped;
  }
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, 0));
  std::printf("%s, 1 GiB, medians of %d rounds\ndtype kernel  read GB/s  of a read  target\n",
              card.name, rounds);
  bench large(std::size_t{1} << 30U);
  for (const auto which : {cuda_host::kind::guard, cuda_host::kind::profiled}) {
    large.row<float>(which);
    large.row<__half>(which);
    large.row<__nv_bfloat16>(which);
    large.row<double>(which);
  }
}
