// What the kernel profile costs an op, how much of the pipeline's time it leaves in one, and what
// it finds in loops that are really timed: healthy ones, and ones with seeded slowness.
//
//   kernel_profile_benchmark [RUNS]

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <tensorvigil/analyze/kernel_profile.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/pipeline/presets.hpp>
#include <tensorvigil/probe.hpp>

namespace tv = tensorvigil;

namespace {

using profiler = tv::pipeline<tv::backend::raw, tv::kernel_profile>;
using trainer = tv::pipeline<tv::backend::raw, tv::preset::training_with<>, tv::kernel_profile>;
using floats = std::vector<float>;

/// The least that any pipeline pays for a timer.
struct listener {
  static constexpr auto kind = tv::policy_kind::collector;
  void on_op(const tv::op_event& /*event*/) noexcept {}
};

double seconds_of(const auto& work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

[[gnu::noinline]] void multiply(const floats& x, const floats& w, floats& y, std::size_t rows,
                                std::size_t width) {
  std::fill_n(y.begin(), rows * width, 0.F);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t k = 0; k < width; ++k) {
      const float factor = x[row * width + k];
      for (std::size_t column = 0; column < width; ++column) {
        y[row * width + column] += factor * w[k * width + column];
      }
    }
  }
}

void measure_cost() {
  profiler profiled;
  const tv::pipeline<tv::backend::raw, listener> bare;
  constexpr std::size_t ops = 500;
  std::vector<std::string> names;
  names.reserve(ops);
  for (std::size_t i = 0; i < ops; ++i) {
    names.push_back("layers." + std::to_string(i) + ".matmul");
  }
  const tv::op_tensor tensor{{tv::dtype::f32, {64, 64}}};
  const tv::op_tensor inputs[] = {tensor, tensor};
  const tv::op_details details{inputs, {&tensor, 1}};
  const auto step = [&](tv::probe debug, bool detailed) {
    return seconds_of([&] {
      for (const std::string& name : names) {
        if (detailed) {
          debug.op({name, "matmul", {}, 50'000, {}, &details});
        } else {
          const auto timer = debug.time_op(name, "matmul");
        }
      }
      debug.end_step();
    });
  };
  for (const bool detailed : {false, true}) {
    std::vector<double> with;
    std::vector<double> without;
    for (int round = 0; round < 400; ++round) {
      with.push_back(step(profiled, detailed));
      without.push_back(step(bare, detailed));
    }
    std::printf("%-22s %4.0f ns an op, against %3.0f ns with a collector that does nothing\n",
                detailed ? "op, with three shapes:" : "time_op:", 1e9 * median(with) / ops,
                1e9 * median(without) / ops);
  }
}

/// The same product alone, and with a large probe within its timer.
void measure_subtraction() {
  profiler debug;
  constexpr std::size_t width = 128;
  const floats x(16 * width, 1);
  const floats w(width * width, 1);
  const floats large(std::size_t{1} << 20U, 1);
  floats y(x.size());
  std::vector<double> alone;
  std::vector<double> whole;
  for (int step = 0; step < 500; ++step) {
    whole.push_back(seconds_of([&] {
      const auto timer = debug.time_op("probed", "matmul");
      alone.push_back(seconds_of([&] { multiply(x, w, y, 16, width); }));
      debug.activation("large", large);
    }));
    debug.end_step();
  }
  const tv::kernel_result report = debug.get<tv::kernel_profile>().result();
  std::printf("With a probe within, an op took %.2f times its own work; the profile gives %.3f for "
              "it and %.3f for the step.\n",
              median(whole) / median(alone), report.ops.at(0).seconds.p50 / median(alone),
              report.steps.p50 / median(alone));
}

struct variation {
  const char* name;
  const char* wanted = ""; ///< the kind of finding; none in a healthy run
  bool baseline = true;
  bool ragged = false;      ///< batches of varying size
  bool checkpoints = false; ///< and a loader that stalls now and then
  int threads = 0;          ///< of requests
  double more = 0;          ///< the second layer does this share of its rows again
  int from = 0;             ///< from this step on
  bool starved = false;
  bool subnormal = false;
};

constexpr int steps = 400;

void run_model(tv::probe debug, const variation& how, unsigned seed) {
  constexpr std::size_t width = 128;
  constexpr const char* products[] = {"fc0", "fc1", "fc2", "fc3"};
  constexpr const char* weights[] = {"fc0.weight", "fc1.weight", "fc2.weight", "fc3.weight"};
  constexpr const char* hidden[] = {"x", "h0", "h1", "h2", "h3"};
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 0.1F);
  std::vector<floats> w(4, floats(width * width));
  for (floats& each : w) {
    const float scale = how.subnormal && &each == &w[1] ? 1e-38F : 1;
    std::ranges::generate(each, [&] { return scale * normal(random); });
  }
  floats x(32 * width);
  floats y(x.size());
  for (int step = 0; step < steps; ++step) {
    const std::size_t rows = how.ragged ? 8 * (1 + random() % 4) : 32;
    {
      const auto wait = debug.time_activity(tv::activity_kind::input, "loader");
      if (how.starved || (how.checkpoints && random() % 40 == 0)) {
        std::this_thread::sleep_for(std::chrono::milliseconds(how.starved ? 2 : 10));
      }
    }
    std::ranges::generate(x, [&] { return static_cast<float>(random() % 64) / 64; });
    debug.activation("x", tv::view(x.data(), {rows, width}));
    for (std::size_t layer = 0; layer < 4; ++layer) {
      {
        const auto timer =
            debug.time_op(products[layer], "matmul", {hidden[layer], weights[layer]});
        if (layer == 1 && step >= how.from) {
          for (double left = how.more; left > 0; --left) {
            multiply(x, w[layer], y, static_cast<std::size_t>(std::min(left, 1.0) * 32), width);
          }
        }
        multiply(x, w[layer], y, rows, width);
        debug.activation(products[layer], tv::view(y.data(), {rows, width}));
      }
      const auto timer = debug.time_op(hidden[layer + 1], "tanh", {products[layer]});
      std::transform(y.data(), y.data() + rows * width, x.data(),
                     [](float value) { return std::tanh(value + 0.1F); });
      debug.activation(hidden[layer + 1], tv::view(x.data(), {rows, width}));
      debug.parameter(weights[layer], tv::view(w[layer].data(), {width, width}));
    }
    if (how.checkpoints && step % 50 == 49) {
      const auto timer = debug.time_op("checkpoint", "save");
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    debug.end_step();
  }
}

void run(auto& debug, const variation& how, unsigned seed) {
  std::vector<std::jthread> requests;
  requests.reserve(static_cast<std::size_t>(how.threads));
  for (int i = 0; i < how.threads; ++i) {
    requests.emplace_back([&, i] {
      const auto request = debug.scope(i);
      run_model(request, how, seed);
    });
  }
  if (how.threads == 0) {
    run_model(debug, how, seed);
  }
}

/// Each run has a baseline of its own, from the healthy run just before it.
template <class Pipeline>
void measure_findings(const variation& how, unsigned runs, const std::string& file) {
  unsigned found = 0;
  std::map<std::string, unsigned> others;
  std::string example;
  for (unsigned seed = 0; seed < runs; ++seed) {
    bool saved = false;
    if (how.baseline) {
      Pipeline before;
      run(before, {.name = "", .ragged = how.ragged, .threads = how.threads}, 1000 + seed);
      saved = !before.template get<tv::kernel_profile>().save_baseline(file);
      others["(too busy for a baseline)"] += saved ? 0 : 1;
    }
    Pipeline debug{tv::kernel_profile{.baseline = saved ? std::string_view(file) : ""}};
    run(debug, how, seed);
    unsigned hits = 0;
    for (const tv::finding& each : debug.snapshot().findings) {
      const bool right =
          each.kind == how.wanted && (each.site.starts_with("fc1") || each.site == "loader");
      ++(right ? hits : others[each.kind]);
      example = right && !example.empty() ? example : tv::describe(each);
    }
    found += hits != 0 ? 1 : 0;
  }
  std::printf("%-34s found in %2u of %u;  other findings:", how.name, found, runs);
  for (const auto& [kind, count] : others) {
    count != 0 ? std::printf(" %u %s", count, kind.c_str()) : 0;
  }
  std::printf(
      "\n%s%s",
      example.substr(0, example.find('\n')).insert(0, example.empty() ? "" : "    ").c_str(),
      example.empty() ? "" : "\n");
}

} // namespace

int main(int count, char** arguments) {
  const auto runs = static_cast<unsigned>(count > 1 ? std::strtoul(arguments[1], nullptr, 10) : 10);
  const tv::machine_peaks peaks = tv::measure_peaks();
  std::printf("Peaks of one thread: %.1f GB/s, %.0f GFLOP/s\n",
              peaks.bytes_per_second.value_or(0) / 1e9, peaks.flops_per_second.value_or(0) / 1e9);
  measure_cost();
  measure_subtraction();
  const std::string file = std::filesystem::temp_directory_path() /
                           ("tensorvigil-baseline-" + std::to_string(std::random_device()()));
  for (const variation& how : std::initializer_list<variation>{
           {.name = "healthy"},
           {.name = "healthy, varying batches", .ragged = true},
           {.name = "healthy, stalls and checkpoints", .checkpoints = true},
           {.name = "healthy, 4 threads of requests", .threads = 4},
           {.name = "one op 1.25 times its baseline", .wanted = "op_regression", .more = 0.25},
           {.name = "one op 1.5 times", .wanted = "op_regression", .more = 0.5},
           {.name = "one op 2 times", .wanted = "op_regression", .more = 1},
           {.name = "one op 4 times from step 150",
            .wanted = "slow_step",
            .baseline = false,
            .more = 3,
            .from = 150},
           {.name = "a slow loader", .wanted = "input_wait", .baseline = false, .starved = true},
           {.name = "subnormal weights",
            .wanted = "subnormal_slowdown",
            .baseline = false,
            .subnormal = true}}) {
    // A healthy run must leave the preset's detectors silent too.
    *how.wanted == '\0' ? measure_findings<trainer>(how, runs, file)
                        : measure_findings<profiler>(how, runs, file);
  }
  std::filesystem::remove(file);
}
