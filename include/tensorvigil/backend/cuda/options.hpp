#pragma once

#include <cstddef>
#include <optional>

namespace tensorvigil {

struct cuda_options {
  std::optional<int> device = {}; ///< the stream's; if empty, the one that is current at `attach`
  /// Probes and timers that may wait for the device, from 1 to 2^20. One more gathers them early.
  std::size_t max_pending = 4096;
  bool headroom = true; ///< calls `cudaMemGetInfo` once a step, if a feature profiles anything
};

} // namespace tensorvigil
