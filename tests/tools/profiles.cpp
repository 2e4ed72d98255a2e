// Writes the trace of a run with all four profiles, and with one fault for each:  profiles TRACE

#include <cstddef>
#include <cstdint>

#include <tensorvigil/analyze/energy_profile.hpp>
#include <tensorvigil/analyze/gpu_profile.hpp>
#include <tensorvigil/analyze/kernel_profile.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

int main(int count, char** arguments) {
  if (count != 2) {
    return 2;
  }
  constexpr std::size_t steps = 200;
  constexpr std::uint64_t millisecond = 1'000'000;
  const char blocks[steps] = {}; // only their addresses count
  double joules = 0;
  const tv::pipeline<tv::backend::raw, tv::memory_profile, tv::kernel_profile, tv::gpu_profile,
                     tv::energy_profile, tv::collect::trace>
      debug{tv::collect::trace{arguments[1]},
            tv::energy_profile{.sources = {tv::joules_source("meter", tv::energy_basis::measured,
                                                             [&] { return joules; })},
                               .config = {.monitoring_interval_secs = 0}}};
  for (const char& block : blocks) {
    debug.allocated(&block, 16U << 20U, {"history"});
    debug.activity({tv::activity_kind::input, "loader", 60 * millisecond});
    debug.op({.name = "fc", .type = "matmul", .nanoseconds = 30 * millisecond});
    debug.activity({tv::activity_kind::copy_to_host, "h", millisecond, 4096, "gpu0"});
    debug.activity({tv::activity_kind::copy_to_device, "h", millisecond, 4096, "gpu0"});
    debug.capacity({"gpu0", 8U << 20U, 6U << 20U});
    debug.step_time(0.1);
    joules += 25;
    debug.end_step();
  }
}
