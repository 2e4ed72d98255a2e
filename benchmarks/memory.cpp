// The heap that every feature together holds, over a million steps with faults now and then; and
// how the analysis of a graph grows, up to a million ops; and what following an allocation costs.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <limits>
#include <memory_resource>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/graph_analysis.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/analyze/tracked_allocator.hpp>
#include <tensorvigil/tensorvigil.hpp>

#if defined(__GLIBC__)
#include <malloc.h>

namespace tv = tensorvigil;

namespace {

std::size_t heap() {
  return mallinfo2().uordblks + mallinfo2().hblkhd;
}

/// One step whose ops each read the last op and one of the 64 before, and whose last is at fault.
void run_graph(tv::probe debug, std::size_t ops) {
  constexpr const char* types[] = {"mm", "add", "layer_norm", "mul"};
  constexpr std::uintptr_t window = 64;
  const auto at = [](std::uintptr_t storage) {
    return tv::op_tensor{{tv::dtype::f32, {32, 32}}, storage};
  };
  std::minstd_rand random(1);
  std::string name;
  for (std::uintptr_t op = window + 2; op < window + 2 + ops; ++op) {
    name = "layers." + std::to_string(op);
    const std::string_view names[] = {"self", "other"};
    const std::array inputs{at(op - 1), at(op - 1 - random() % window)};
    const std::array outputs{at(op)};
    const std::array freed{op - 1 - window};
    const tv::op_details details{.inputs = inputs, .outputs = outputs, .freed = freed};
    debug.op({name, types[op % 4], names, random() % 1'010'000, 1, &details});
  }
  const float bad = std::numeric_limits<float>::quiet_NaN();
  debug.activation(name, tv::view(&bad, {}));
  debug.end_step();
}

void graph_growth() {
  std::printf("Graph analysis, from the first op to the table, at best of 3:\n");
  for (const std::size_t ops : {1'000U, 10'000U, 100'000U, 1'000'000U}) {
    double best = std::numeric_limits<double>::max();
    std::size_t held = 0;
    std::size_t ancestors = 0;
    for (int round = 0; round < 3; ++round) {
      const std::size_t before = heap();
      const std::clock_t began = std::clock();
      const tv::pipeline<tv::backend::raw, tv::graph_analysis> debug{
          tv::graph_analysis{.max_ops = ops}};
      run_graph(debug, ops);
      const tv::graph_result graph = debug.get<tv::graph_analysis>().result();
      const tv::analysis table = graph.to_analysis();
      best = std::min(best, static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC);
      held = heap() - before;
      ancestors = graph.fault ? graph.fault->ancestors.size() : 0;
    }
    std::printf("  %7zu ops: %5.0f ns of CPU and %zu bytes each; the fault has %zu ancestors\n",
                ops, 1e9 * best / static_cast<double>(ops), held / ops, ancestors);
  }
}

/// The CPU nanoseconds of freeing one of `live` blocks, at random, and allocating another.
double replace_blocks(std::pmr::memory_resource& resource, std::size_t live, tv::probe debug) {
  constexpr std::size_t pairs = 1'000'000;
  constexpr std::size_t bytes = 64;
  std::vector<void*> blocks(live);
  std::ranges::generate(blocks, [&] { return resource.allocate(bytes); });
  std::minstd_rand random(1);
  const std::clock_t began = std::clock();
  for (std::size_t pair = 1; pair <= pairs; ++pair) {
    void*& block = blocks[random() % live];
    resource.deallocate(block, bytes);
    block = resource.allocate(bytes);
    if (pair % 1000 == 0) {
      debug.end_step();
    }
  }
  const auto taken = static_cast<double>(std::clock() - began);
  for (void* const block : blocks) {
    resource.deallocate(block, bytes);
  }
  return 1e9 * taken / CLOCKS_PER_SEC / pairs;
}

void allocation_cost() {
  std::printf("An allocation and its release, in ns of CPU, at best of 3:\n");
  for (const std::size_t live : {100U, 10'000U, 1'000'000U}) {
    std::array<double, 3> best = {};
    best.fill(std::numeric_limits<double>::max());
    std::size_t held = 0;
    for (int round = 0; round < 3; ++round) {
      const std::size_t before = heap();
      const tv::pipeline<tv::backend::raw, tv::memory_profile> debug;
      tv::tracked_resource off({});
      tv::tracked_resource on(debug, {"layers.12.attention"});
      best[0] = std::min(best[0], replace_blocks(*std::pmr::get_default_resource(), live, {}));
      best[1] = std::min(best[1], replace_blocks(off, live, {}));
      best[2] = std::min(best[2], replace_blocks(on, live, debug));
      held = heap() - before;
    }
    std::printf("  %7zu live: bare %3.0f, off %3.0f, profiled %3.0f; the profile holds %zu KiB\n",
                live, best[0], best[1], best[2], held / 1024);
  }
}

void long_run() {
  const std::size_t before = heap();
  const tv::pipeline<tv::backend::raw, tv::preset::everything> debug{
      tv::log_sink([](tv::severity, std::string_view) {})};

  std::minstd_rand random(1);
  std::normal_distribution<float> normal;
  std::array<float, 32> values{};
  const tv::view tensor(values.data(), {4, 8});
  std::size_t early = 0;
  for (int step = 1; step <= 1'000'000; ++step) {
    for (float& value : values) {
      value = normal(random);
    }
    values[0] = step % 100 == 0 ? std::numeric_limits<float>::quiet_NaN() : values[0];
    debug.activation("fc", tensor);
    debug.loss(1 / std::sqrt(step));
    debug.gradient("fc.weight", tensor);
    debug.parameter("fc.weight", tensor);
    debug.memory_usage(early);
    debug.end_step();
    if (step % 10 == 0) {
      debug.scope(step).activation("fc", tensor);
    }
    early = step == 100'000 ? heap() - before : early;
  }
  const std::size_t late = heap() - before;
  std::printf("Heap with every feature: %zu KiB after 100,000 steps, %zu KiB after 1,000,000 (%.3f "
              "times)\n",
              early / 1024, late / 1024, static_cast<double>(late) / static_cast<double>(early));
}

} // namespace

int main() {
  long_run();
  graph_growth();
  allocation_cost();
}

#else

int main() {
  std::printf("Heap: not measured, because that needs glibc.\n");
}

#endif
