#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include <cuda_runtime.h>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::gpu {

/// Makes CUDA calls on a host's behalf. Each kind of failure is logged once.
class caller {
public:
  probe debug;

  /// The runtime keeps a thread's last error for its next `cudaGetLastError`. One of ours is taken
  /// away, or the host would be blamed for it; but not if the host had one waiting there. An error
  /// that ruins the context cannot be taken away, so the host still sees that.
  template <class Call>
  cudaError_t status_of(const Call& call) const {
    const bool host_has_none = cudaPeekAtLastError() == cudaSuccess;
    const cudaError_t status = call();
    if (status != cudaSuccess && host_has_none) {
      static_cast<void>(cudaGetLastError());
    }
    return status;
  }

  template <class Call>
  bool operator()(std::string_view name, const Call& call) {
    return succeeded(name, status_of(call));
  }

  bool succeeded(std::string_view name, cudaError_t status) {
    if (status != cudaSuccess &&
        std::find(failures_.begin(), failures_.end(), status) == failures_.end()) {
      failures_.push_back(status);
      log(text({name, " failed: ", cudaGetErrorString(status),
                ". What depends on it is skipped. This error is not logged again."}));
    }
    return status == cudaSuccess;
  }

  [[nodiscard]] cudaError_t first_failure() const noexcept {
    return failures_.empty() ? cudaSuccess : failures_.front();
  }

  void log(std::string_view message) const {
    access::stream(debug).control({.what = command::verb::log, .text = message});
  }

private:
  std::vector<cudaError_t> failures_;
};

/// Makes a device current for a while. It also relaxes this thread's capture mode: by default, an
/// allocation or a wait would ruin a capture that is under way on any other stream.
class device_scope {
public:
  device_scope(caller& call, int device) : call_(call) {
    int current = 0;
    relaxed_ = exchange_mode();
    entered_ = relaxed_ && call_("cudaGetDevice", [&] { return cudaGetDevice(&current); }) &&
               (current == device || choose(device));
    previous_ = entered_ && current != device ? std::optional(current) : std::nullopt;
  }

  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;

  ~device_scope() {
    if (previous_) {
      choose(*previous_);
    }
    if (relaxed_) {
      exchange_mode();
    }
  }

  [[nodiscard]] bool entered() const noexcept {
    return entered_;
  }

private:
  bool choose(int device) {
    return call_("cudaSetDevice", [&] { return cudaSetDevice(device); });
  }

  bool exchange_mode() {
    return call_("cudaThreadExchangeStreamCaptureMode",
                 [&] { return cudaThreadExchangeStreamCaptureMode(&mode_); });
  }

  caller& call_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  std::optional<int> previous_;
  bool relaxed_ = false;
  bool entered_ = false;
};

} // namespace tensorvigil::detail::gpu
