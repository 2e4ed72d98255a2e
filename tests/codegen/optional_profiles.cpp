// The profiles and the check of ranks, which DEEP_DEBUG switches.

#include <cstddef>
#include <span>

#include <tensorvigil/analyze/energy_profile.hpp>
#include <tensorvigil/analyze/gpu_profile.hpp>
#include <tensorvigil/analyze/kernel_profile.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/analyze/rank_check.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#ifndef DEEP_DEBUG
#define DEEP_DEBUG 0
#endif

namespace tv = tensorvigil;

using debugger = tv::pipeline<tv::backend::raw, tv::preset::guard,
                              tv::when<DEEP_DEBUG != 0, tv::memory_profile, tv::kernel_profile,
                                       tv::gpu_profile, tv::energy_profile, tv::rank_check>>;

// NOLINTNEXTLINE(misc-use-internal-linkage): its members must be another file's
struct library {
  static int rank();
  static int size();
  static tv::rank_progress start(std::span<const std::byte> record);
  static tv::rank_progress poll();
  static std::span<const std::byte> merged();
};

// NOLINTNEXTLINE(misc-use-internal-linkage): the compiler must emit it
bool step(const float* values) {
  debugger debug{tv::memory_profile{}, tv::kernel_profile{.baseline = "times.jsonl"},
                 tv::gpu_profile{}, tv::energy_profile{}, tv::rank_check{.sharded = "*"}};
  auto ranks = tv::attach(debug, library{});
  debug.allocated(values, 4);
  {
    const auto waiting = debug.time_collective({"w", "all_reduce"});
  }
  return ranks.check().stop || debug.end_step().stop;
}
