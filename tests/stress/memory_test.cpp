#include <cstddef>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include <malloc.h>

#include <catch2/catch_test_macros.hpp>

#include "stress/child_process.hpp"
#include "stress/recording_pipeline.hpp"
#include "stress/trace_census.hpp"
#include "support/scratch_directory.hpp"
#include "support/tensors.hpp"

namespace {

// The bound that docs/hardening.md states, in KiB.
constexpr std::uint64_t fixed_part = 32'768;
constexpr std::uint64_t site_probed_once = 8;
constexpr std::uint64_t gradient_site = 64;
constexpr std::uint64_t other_site = 32;

/// The most that the process has had resident, in KiB.
std::uint64_t peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  std::uint64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes;
}

struct usage {
  std::uint64_t before = 0;
  std::uint64_t after_a_fifth = 0;
  std::uint64_t at_the_end = 0;
  std::uint64_t probes = 0;
  std::uint64_t sites = 0;
  std::uint64_t findings_dropped = 0;
};

/// Runs `step(debug, number)` in a process of its own, whose peak is that of this run alone.
usage usage_of(double sampling_rate, std::uint64_t steps, const auto& step) {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  stress::child_process<usage> child([&](usage& seen) {
    malloc_trim(0); // or the parent's free pages would hide what is taken
    std::ofstream("/proc/self/clear_refs") << 5; // forgets the parent's peak
    seen.before = peak_memory();
    const stress::recording_pipeline debug{tv::collect::trace{path, sampling_rate, 128U << 20U},
                                           stress::no_log()};
    for (std::uint64_t number = 0; number < steps; ++number) {
      step(debug, number);
      debug.end_step();
      seen.after_a_fifth = number == steps / 5 ? peak_memory() : seen.after_a_fifth;
    }
    seen.at_the_end = peak_memory();
    const tv::run_snapshot all = debug.snapshot();
    seen.probes = all.untracked_probes;
    for (const tv::site_record& site : all.sites) {
      seen.probes += site.probes;
    }
    seen.sites = all.sites.size();
    seen.findings_dropped = all.findings_dropped;
  });
  REQUIRE(child.finish());
  const stress::trace_census read(path);
  CHECK(read.error == stress::no_error);
  CHECK(read.gaps == 1); // it has rotated
  CHECK(read.steps.back() == steps - 1);

  const usage seen = child.report();
  REQUIRE(seen.before != 0);
  WARN(seen.probes << " probes of " << seen.sites << " tracked sites took "
                   << seen.after_a_fifth - seen.before << " KiB after a fifth of the run, and "
                   << seen.at_the_end - seen.before << " at its end");
  CHECK(seen.at_the_end - seen.after_a_fifth <= 1024);
  return seen;
}

/// Small matrices that differ from one probe to the next.
class matrices {
public:
  tv::view next() {
    return tv::view(values_.part(random_.between(0, 4000), 16).data(), tv::dtype::f32, {4, 4});
  }

private:
  oracle::tensor values_ = oracle::bell_row(tv::dtype::f32, 4096, 0, 1);
  oracle::random_source random_{1};
};

} // namespace

TEST_CASE("ten million probes stay within the stated memory", "[memory]") {
  constexpr std::uint64_t layers = 332;
  matrices source;
  std::vector<std::string> names(layers);
  for (std::size_t layer = 0; layer < layers; ++layer) {
    names[layer] = "model.layers." + std::to_string(layer) + ".weight";
  }
  const std::vector<float> faulty = {1, std::numeric_limits<float>::quiet_NaN()};
  const usage seen = usage_of(0.02, 10'000, [&](const auto& debug, std::uint64_t step) {
    for (const std::string& name : names) {
      debug.activation(name, source.next());
      debug.gradient(name, source.next());
      debug.parameter(name, source.next());
    }
    debug.loss(1.0 / static_cast<double>(step + 1));
    debug.learning_rate(0.01);
    const auto request = debug.scope(step);
    request.activation("input", source.next());
    request.activation("output", faulty);
    request.end_step();
  });
  CHECK(seen.probes == 10'000'000);
  CHECK(seen.findings_dropped > 9000);
  CHECK(seen.at_the_end - seen.before <=
        fixed_part + layers * gradient_site + (seen.sites - layers) * other_site);
}

TEST_CASE("a million site names stay within the stated memory", "[memory]") {
  matrices source;
  const usage seen = usage_of(1, 1000, [&](const auto& debug, std::uint64_t step) {
    for (std::uint64_t layer = 0; layer < 250; ++layer) {
      const std::string stem = "step" + std::to_string(step) + ".layers." + std::to_string(layer);
      debug.op({.name = stem, .type = "matmul", .nanoseconds = 1000});
      debug.activation(stem, source.next());
      debug.gradient(stem + ".weight", source.next());
      debug.parameter(stem + ".bias", source.next());
      debug.scalar(stem + ".norm", 1);
    }
  });
  CHECK(seen.probes == 1'000'000);
  CHECK(seen.sites == tv::limits{}.max_sites);
  CHECK(seen.at_the_end - seen.before <= fixed_part + seen.sites * site_probed_once);
}
