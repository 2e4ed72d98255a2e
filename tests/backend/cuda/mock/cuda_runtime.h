#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <new>
#include <set>
#include <string>
#include <utility>
#include <vector>

// The part of the CUDA runtime that the backend and its tests use, on the CPU. As on a device, a
// stream's work is not done until it is waited for, new memory holds junk, and an error stays until
// it is fetched. A kernel's threads run one after another, from the last to the first.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#define __global__
#define __device__
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(threads)

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidDevice,
  cudaErrorMemoryAllocation,
  cudaErrorNotReady,
  cudaErrorIllegalAddress,
  cudaErrorStreamCaptureImplicit,
  cudaErrorStreamCaptureUnsupported,
  cudaErrorInvalidResourceHandle
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
enum cudaStreamCaptureMode { cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  const void* devicePointer;
};

struct dim3 {
  explicit dim3(unsigned given = 0) : x(given) {}
  unsigned x;
};

inline dim3 threadIdx;
inline dim3 blockIdx;
inline dim3 gridDim;

namespace mock {

struct stream {
  int device = 0;
  bool capturing = false;
  double milliseconds = 0; ///< its clock
  std::vector<std::function<void()>> work = {};

  void drain() {
    for (const auto& each : std::exchange(work, {})) {
      each();
    }
  }
};

struct event {
  bool reached = false;
  double milliseconds = 0;
};

struct block {
  std::size_t size;
  cudaMemoryType type;
  int device;
  std::shared_ptr<void> memory; ///< the machine's, so that a call of `cudaFree` may be made to fail
};

struct machine {
  int processors = 3;
  int device = 0;
  std::size_t total_memory = std::size_t{1} << 30U;
  cudaError_t last_error = cudaSuccess;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  bool capture_ruined = false;
  std::set<stream*> streams;
  std::map<const std::byte*, block> blocks;
  std::map<const event*, std::shared_ptr<event>> events;
  std::set<const void*> kernels; ///< each is loaded when a call first names it
  std::vector<std::string> calls;
  std::function<cudaError_t(const std::string&)> fault; ///< asked before each call

  template <class Body>
  cudaError_t call(const char* name, const Body& body) {
    calls.emplace_back(name);
    cudaError_t status = fault ? fault(calls.back()) : cudaSuccess;
    status = status == cudaSuccess ? body() : status;
    last_error = status == cudaSuccess ? last_error : status;
    return status;
  }

  template <class Body>
  cudaError_t sure_call(const char* name, const Body& body) {
    return call(name, [&] {
      body();
      return cudaSuccess;
    });
  }

  cudaError_t enqueue(const char* name, stream* on, const std::function<void()>& work) {
    return call(name, [&] {
      capture_ruined = capture_ruined || on->capturing;
      if (on->device != device) {
        return cudaErrorInvalidResourceHandle;
      }
      on->work.push_back(work);
      return cudaSuccess;
    });
  }

  /// For a call that the default mode does not allow during any stream's capture.
  void risk_capture() {
    for (const stream* each : streams) {
      capture_ruined = capture_ruined || (each->capturing && mode == cudaStreamCaptureModeGlobal);
    }
  }

  cudaError_t allocate(const char* name, void** out, std::size_t size, cudaMemoryType type) {
    const auto free = [](void* memory) { ::operator delete(memory, std::align_val_t{256}); };
    return sure_call(name, [&] {
      risk_capture();
      *out = std::memset(::operator new(size, std::align_val_t{256}), 0x7f, size);
      blocks[static_cast<std::byte*>(*out)] = {size, type, device, {*out, free}};
    });
  }

  cudaError_t release(const char* name, void* memory) {
    return sure_call(name, [&] {
      risk_capture();
      for (stream* each : streams) {
        each->drain();
      }
      blocks.erase(static_cast<std::byte*>(memory));
    });
  }
};

inline machine gpu;

} // namespace mock

using cudaStream_t = mock::stream*;
using cudaEvent_t = mock::event*;
using cudaGraph_t = void*;

inline cudaError_t cudaPeekAtLastError() {
  mock::gpu.calls.emplace_back(__func__);
  return mock::gpu.last_error;
}

inline cudaError_t cudaGetLastError() {
  return std::exchange(mock::gpu.last_error, cudaSuccess);
}

inline const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorMemoryAllocation ? "out of memory" : "another error";
}

inline cudaError_t cudaGetDeviceCount(int* count) {
  return mock::gpu.sure_call(__func__, [&] { *count = 2; });
}

inline cudaError_t cudaGetDevice(int* device) {
  return mock::gpu.sure_call(__func__, [&] { *device = mock::gpu.device; });
}

inline cudaError_t cudaSetDevice(int device) {
  return mock::gpu.call(__func__, [&] {
    mock::gpu.device = device == 0 || device == 1 ? device : mock::gpu.device;
    return mock::gpu.device == device ? cudaSuccess : cudaErrorInvalidDevice;
  });
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  return mock::gpu.sure_call(__func__, [&] { *value = mock::gpu.processors; });
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel kernel, int,
                                                          std::size_t) {
  mock::gpu.kernels.insert(reinterpret_cast<const void*>(kernel));
  return mock::gpu.sure_call(__func__, [&] { *blocks = 2; });
}

inline cudaError_t cudaMalloc(void** out, std::size_t size) {
  return mock::gpu.allocate(__func__, out, size, cudaMemoryTypeDevice);
}

inline cudaError_t cudaMallocHost(void** out, std::size_t size) {
  return mock::gpu.allocate(__func__, out, size, cudaMemoryTypeHost);
}

inline cudaError_t cudaFree(void* memory) {
  return mock::gpu.release(__func__, memory);
}

inline cudaError_t cudaFreeHost(void* memory) {
  return mock::gpu.release(__func__, memory);
}

inline cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return mock::gpu.sure_call(__func__, [&] {
    *free = *total = mock::gpu.total_memory;
    for (const auto& [start, each] : mock::gpu.blocks) {
      *free -= each.type == cudaMemoryTypeDevice ? each.size : 0;
    }
  });
}

inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* out, const void* pointer) {
  return mock::gpu.sure_call(__func__, [&] {
    *out = {cudaMemoryTypeUnregistered, -2, nullptr};
    for (const auto& [start, each] : mock::gpu.blocks) {
      if (pointer >= start && pointer < start + each.size) {
        *out = {each.type, each.device, pointer};
      }
    }
  });
}

inline cudaError_t cudaStreamCreate(cudaStream_t* out) {
  *out = new mock::stream{mock::gpu.device};
  mock::gpu.streams.insert(*out);
  return cudaSuccess;
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  mock::gpu.streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return mock::gpu.sure_call(__func__, [&] {
    mock::gpu.risk_capture();
    mock::gpu.capture_ruined = mock::gpu.capture_ruined || stream->capturing;
    stream->drain();
  });
}

inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return mock::gpu.sure_call(__func__, [&] { std::swap(*mode, mock::gpu.mode); });
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* out) {
  return mock::gpu.sure_call(__func__, [&] {
    *out = stream->capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  stream->capturing = true;
  return cudaSuccess;
}

inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  stream->capturing = false;
  *graph = nullptr;
  return std::exchange(mock::gpu.capture_ruined, false) ? cudaErrorStreamCaptureUnsupported
                                                        : cudaSuccess;
}

inline cudaError_t cudaGraphDestroy(cudaGraph_t) {
  return cudaSuccess;
}

/// What goes to the device is staged at once, as pageable memory is.
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size,
                                   cudaMemcpyKind direction, cudaStream_t stream) {
  const std::string staged(static_cast<const char*>(from), size);
  return mock::gpu.enqueue(__func__, stream, [=] {
    std::memcpy(to, direction == cudaMemcpyHostToDevice ? staged.data() : from, size);
    stream->milliseconds += 1e-7 * static_cast<double>(size);
  });
}

template <class Job>
cudaError_t cudaLaunchKernel(void (*kernel)(Job), dim3 grid, dim3 block, void** arguments,
                             std::size_t, cudaStream_t stream) {
  mock::gpu.kernels.insert(reinterpret_cast<const void*>(kernel));
  return mock::gpu.enqueue(__func__, stream, [=, job = *static_cast<Job*>(arguments[0])] {
    gridDim = grid;
    for (blockIdx = grid; blockIdx.x-- > 0;) {
      for (threadIdx = block; threadIdx.x-- > 0;) {
        kernel(job);
      }
    }
  });
}

inline cudaError_t cudaEventCreate(cudaEvent_t* out) {
  return mock::gpu.sure_call(__func__, [&] {
    const auto made = std::make_shared<mock::event>();
    *out = made.get();
    mock::gpu.events[*out] = made;
  });
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return mock::gpu.sure_call(__func__, [&] {
    for (mock::stream* each : mock::gpu.streams) {
      each->drain();
    }
    mock::gpu.events.erase(event);
  });
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->reached = false;
  return mock::gpu.enqueue(__func__, stream, [=] { *event = {true, stream->milliseconds}; });
}

inline cudaError_t cudaEventElapsedTime(float* out, cudaEvent_t first, cudaEvent_t second) {
  return mock::gpu.call(__func__, [&] {
    *out = static_cast<float>(second->milliseconds - first->milliseconds);
    return first->reached && second->reached ? cudaSuccess : cudaErrorNotReady;
  });
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
