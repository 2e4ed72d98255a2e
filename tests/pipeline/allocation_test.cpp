#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <new>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/pipeline/threading.hpp>

#include "support/captured_log.hpp"
#include "support/counting_source.hpp"
#include "support/poison.hpp"

namespace tv = tensorvigil;
using namespace fixture;

namespace {

thread_local std::size_t allocations = 0;
thread_local const tv::probe* heap_watcher = nullptr;

} // namespace

// These replace the operators of the whole test program. Were they inlined, GCC would see `free`
// called on the result of `new`.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  void* const memory = std::malloc(size == 0 ? 1 : size);
  if (heap_watcher != nullptr) {
    heap_watcher->allocated(memory, size, {"heap"});
  }
  return memory;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* const memory = operator new(size, std::nothrow)) {
    return memory;
  }
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  if (heap_watcher != nullptr) {
    heap_watcher->freed(memory);
  }
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  operator delete(memory);
}

namespace {

struct costly_collector {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr tv::need needs = tv::need::histogram | tv::need::channels;

  std::size_t channels = 0;
  bool has_median = false;

  void on_tensor(const tv::tensor_event& event) {
    channels = event.stats.channels.size();
    has_median = event.stats.percentile(50).has_value();
  }
};

/// The allocations of one step's probes. The names are too long for a small string.
std::size_t allocations_in_probes(auto& debug, bool with_first = true) {
  const std::vector<float> values(6000, 0.5F);
  const six_floats masked = poisoned(poison::negative_infinity);
  const std::size_t before = allocations;
  if (with_first) {
    debug.activation("encoder.layers.0.input", tv::view(values.data(), {6000}));
  }
  debug.activation("encoder.layers.0.scores", tv::view(masked.data(), {6}),
                   {.expected = tv::expect::infinity});
  debug.activation("encoder.layers.0.lazy", counting_source{{3, 5}, 15});
  debug.gradient("encoder.layers.0.weight", tv::view(values.data(), {30, 50}, {2, 120}));
  debug.parameter("encoder.layers.0.weight", tv::view(values.data(), {200, 30}));
  debug.scalar("encoder.layers.0.entropy", 1);
  debug.loss(1);
  return allocations - before;
}

void check_known_sites_allocate_nothing(auto& debug) {
  CHECK(allocations_in_probes(debug) > 0);
  for (const bool same_order : {true, false, true}) {
    debug.end_step();
    CHECK(allocations_in_probes(debug, same_order) == 0);
  }
}

} // namespace

TEST_CASE("a guard's probes on known sites allocate nothing") {
  tv::pipeline<tv::backend::raw, tv::preset::guard> debug;
  check_known_sites_allocate_nothing(debug);

  tv::probe handle = debug;
  CHECK(allocations_in_probes(handle) == 0);
  auto request = debug.scope(1);
  CHECK(allocations_in_probes(request) == 0);

  const std::size_t before = allocations;
  debug.end_step();
  CHECK(allocations == before);
}

TEST_CASE("with every feature on, probes on known sites allocate nothing") {
  captured_log log;
  tv::pipeline<tv::backend::raw, tv::preset::everything> debug{
      log.sink(),
      tv::collect::debug_info{.max_snapshots = 2, .max_gradient_history = 2, .window = 2}};
  for (int step = 0; step < 5; ++step) { // until the histories are full
    allocations_in_probes(debug);
    debug.end_step();
  }
  for (const bool same_order : {true, false, true}) {
    CHECK(allocations_in_probes(debug, same_order) == 0);
    debug.end_step();
  }
}

TEST_CASE("histograms and channel counters reuse their storage") {
  captured_log log;
  tv::pipeline<tv::backend::raw, costly_collector> debug{log.sink()};
  check_known_sites_allocate_nothing(debug);
  const costly_collector& last = debug.get<costly_collector>();
  CHECK(last.channels == 30);
  CHECK(last.has_median);

  SECTION("and keep nothing of it when a hinted axis is missing") {
    debug.activation("flat", clean, {.channel_axis = 3});
    debug.activation("flat", clean, {.channel_axis = 3});
    CHECK(last.channels == 0);
    CHECK(log.count("has no axis 3") == 1);
  }
}

TEST_CASE("a replaced operator new may report to a pipeline, which allocates too") {
  const auto run = []<class Threading>(Threading /*policy*/, std::size_t count) {
    constexpr std::size_t steps = 200;
    constexpr std::size_t bytes = 10'000;
    const tv::pipeline<tv::backend::raw, Threading, tv::memory_profile> debug;
    const tv::probe handle = debug;
    std::vector<std::list<std::string>> kept(count);
    {
      std::vector<std::jthread> threads;
      threads.reserve(count);
      for (std::list<std::string>& own : kept) {
        threads.emplace_back([&] {
          heap_watcher = &handle;
          for (std::size_t step = 0; step < steps; ++step) {
            own.emplace_back(bytes, 'x');
            debug.scope(step).end_step();
          }
          heap_watcher = nullptr;
        });
      }
    }
    heap_watcher = &handle;
    const tv::memory_result report = debug.template get<tv::memory_profile>().result();
    heap_watcher = nullptr;
    // A node and its text for each step: none of the pipeline's, and none lost to another thread.
    CHECK(report.owners.at(0).live_blocks == 2 * steps * count);
    CHECK(debug.snapshot().findings.at(0).site == "heap");
  };
  run(tv::threading::safe{}, 3);
  run(tv::threading::single{}, 1);
}
