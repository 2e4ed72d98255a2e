#pragma once

#include <cuda_runtime.h>

// NOLINTBEGIN(readability-identifier-naming)
namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING };

/// Merges in CUB's order: each of 32 lanes rakes its neighbours, and then the lanes form a tree.
/// Only thread 0, which runs last, gets the result.
template <class T, unsigned Threads, BlockReduceAlgorithm>
class BlockReduce {
public:
  struct TempStorage {
    T values[Threads];
  };

  explicit BlockReduce(TempStorage& storage) : values_(storage.values) {}

  template <class Merge>
  T Reduce(const T& own, Merge merge) {
    values_[threadIdx.x] = own;
    if (threadIdx.x != 0) {
      return {};
    }
    constexpr unsigned raked = Threads / 32;
    for (unsigned first = 0; first < Threads; first += raked) {
      for (unsigned next = first + 1; next < first + raked; ++next) {
        values_[first] = merge(values_[first], values_[next]);
      }
    }
    for (unsigned gap = raked; gap < Threads; gap *= 2) {
      for (unsigned first = 0; first < Threads; first += 2 * gap) {
        values_[first] = merge(values_[first], values_[first + gap]);
      }
    }
    return values_[0];
  }

private:
  T* values_;
};

} // namespace cub
// NOLINTEND(readability-identifier-naming)
