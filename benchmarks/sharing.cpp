// What it costs threads to share one pipeline, how well an overhead budget holds, and what
// attribution adds to a model's time.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include <tensorvigil/tensorvigil.hpp>

#include "attribution_cost.hpp"
#include "engines/interleave.hpp"

namespace tv = tensorvigil;

namespace {

using guard = tv::pipeline<tv::backend::raw, tv::preset::guard>;

constexpr int layers = 12;

/// A request through a stand-in for a model: a few passes over the values for each layer.
void serve(tv::probe debug, std::vector<float>& values, int steps, int passes) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    all.reserve(layers);
    for (int layer = 0; layer < layers; ++layer) {
      all.push_back("layer" + std::to_string(layer));
    }
    return all;
  }();
  for (int step = 0; step < steps; ++step) {
    for (const std::string& name : names) {
      for (int pass = 0; pass < passes; ++pass) {
        std::ranges::transform(values, values.begin(), [](float x) { return 3.9F * x * (1 - x); });
      }
      debug.activation(name, tv::view(values.data(), {values.size() / 64, 64}));
    }
    debug.end_step();
  }
}

std::vector<float> start(std::size_t size) {
  std::vector<float> values(size);
  for (std::size_t i = 0; i < size; ++i) {
    values[i] = static_cast<float>(i + 1) / static_cast<float>(size + 2);
  }
  return values;
}

void share(std::size_t threads, std::size_t size) {
  const guard shared;
  const std::deque<guard> own(threads);
  const auto steps = static_cast<int>(1'000'000 / size);
  const auto on_threads = [&](const auto& pipeline_of) {
    return [&, pipeline_of] {
      std::vector<std::jthread> running;
      running.reserve(threads);
      for (std::size_t id = 0; id < threads; ++id) {
        running.emplace_back([&, id] {
          std::vector<float> values = start(size);
          const auto request = pipeline_of(id)->scope(id);
          serve(request, values, steps, 4);
        });
      }
    };
  };
  interleave::compare(std::to_string(threads) + " threads, tensors of " + std::to_string(size) +
                          " floats",
                      {{"a pipeline each", on_threads([&](std::size_t id) { return &own[id]; })},
                       {"one pipeline", on_threads([&](std::size_t /*id*/) { return &shared; })}},
                      30);
}

void budget() {
  using budgeted = tv::pipeline<tv::backend::raw, tv::collect::debug_info, tv::overhead_budget>;
  const tv::log_sink quiet([](tv::severity, std::string_view) {});
  const budgeted lavish{quiet, tv::overhead_budget{1e6}};
  const budgeted tight{quiet, tv::overhead_budget{2}};
  std::vector<float> values = start(4096);
  const auto run = [&](tv::probe debug) {
    return [&values, debug] { serve(debug, values, 400, 400); };
  };
  interleave::compare(
      "Every statistic, 400 steps",
      {{"bare", run({})}, {"no limit", run(lavish)}, {"a budget of 2%", run(tight), 0, 1.02}}, 15);
  const tv::overhead_result own = tight.get<tv::overhead_budget>().result();
  std::printf("  By its own account: %.2f%%, with %zu of %zu steps thinned\n",
              own.percent.value_or(0), static_cast<std::size_t>(own.thinned_steps),
              static_cast<std::size_t>(own.steps));
}

} // namespace

int main() {
  for (const std::size_t threads : {2U, 8U}) {
    for (const std::size_t size : {1024U, 65'536U}) {
      share(threads, size);
    }
  }
  budget();
  attribution_cost::report();
}
