#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/kernel_profile.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/info/health.hpp>
#include <tensorvigil/detect/numeric_instability.hpp>
#include <tensorvigil/detect/slowdown.hpp>
#include <tensorvigil/os/run_delay.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/probe.hpp>

#include "support/captured_log.hpp"
#include "support/only_finding.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using Catch::Approx;
using fixture::contains;
using fixture::only_finding;

namespace {

struct step_times {
  static constexpr auto kind = tv::policy_kind::collector;
  std::vector<double> seen;
  tv::detail::collecting::health_record health{32};

  void on_scalar(const tv::scalar_event& event) {
    health.add(event);
    if (event.site.name == "step.seconds") {
      seen.push_back(event.value);
    }
  }
};

using debugger = tv::pipeline<tv::backend::raw, tv::preset::guard, tv::kernel_profile,
                              tv::detect::numeric_instability, tv::detect::slowdown, step_times>;
using tensors = std::vector<tv::op_tensor>;
using wait = tv::activity_kind;

constexpr std::uint64_t ms = 1'000'000;

tv::kernel_result report_of(debugger& debug) {
  return debug.get<tv::kernel_profile>().result();
}

tv::op_timing op_named(debugger& debug, std::string_view name) {
  const std::vector<tv::op_timing> ops = report_of(debug).ops;
  REQUIRE(std::ranges::count(ops, name, &tv::op_timing::name) == 1);
  return *std::ranges::find(ops, name, &tv::op_timing::name);
}

bool has_note(debugger& debug, std::string_view part) {
  return std::ranges::any_of(report_of(debug).to_analysis().notes,
                             [&](const std::string& note) { return contains(note, part); });
}

using issue = tv::info::performance_issue_type;

std::optional<issue> issue_of(const tv::finding& found) {
  tv::info::anomaly seen;
  seen.kind = found.kind;
  seen.evidence.emplace();
  for (const auto& [name, value] : found.evidence) {
    seen.evidence->emplace(name, value);
  }
  return tv::detail::collecting::issue_type_of(seen);
}

/// Replays 200 steps that the profile measured, of three ops and some idle time. In the second half
/// these are longer by a factor.
void replay_steps(debugger& debug, tv::phase in, std::uint64_t unit, std::uint64_t ops,
                  std::uint64_t idle) {
  tv::detail::replayer<debugger> replay(debug);
  tv::run_state run;
  run.phase = in;
  for (run.recorded_at = 1; run.step < 200; ++run.step) {
    const std::uint64_t each = unit * (run.step < 100 ? 1 : ops);
    for (const std::string_view name : {"a", "b", "c"}) {
      const tv::op_info op{name, "matmul", {}, each};
      replay.on_op({run, op});
    }
    const auto time = static_cast<double>(3 * each + unit * (run.step < 100 ? 1 : idle));
    replay.on_scalar(
        {{"step.seconds", tv::role::scalar}, run, tv::scalar_kind::gauge, time / 1e9, {}});
    replay.on_step({run, false});
  }
}

/// 4 MB, unless it has another shape.
tv::op_tensor at(std::uintptr_t storage, const tv::axes& shape = {1000, 1000}) {
  return {{tv::dtype::f32, shape}, storage};
}

tv::op_tensor written(std::uintptr_t storage) {
  return {.layout = at(0).layout, .storage = storage, .written = true};
}

void run(tv::probe debug, std::string_view type, const tensors& inputs, const tv::op_tensor& output,
         std::uint64_t nanoseconds = 100 * ms) {
  const tv::op_details details{inputs, {&output, 1}};
  debug.op({.name = type, .type = type, .nanoseconds = nanoseconds, .details = &details});
}

void repeat(tv::probe debug, double seconds, const std::function<void()>& step) {
  for (int i = 0; i < 70; ++i) {
    step();
    debug.step_time(seconds);
    debug.end_step();
  }
}

/// Four ops and a loader, with stated times. They are long, so that no real wait for a CPU counts.
struct model {
  double noise = 0.03;   ///< the deviation of the logarithm
  bool stalls = false;   ///< with a warm-up and checkpoints
  bool ragged = false;   ///< the batches vary, and the longest come last
  double machine = 1;    ///< a factor on all
  double fc1 = 1;        ///< and on that op
  int from = 0;          ///< both from this step on,
  int until = 1000;      ///< and up to this one
  double loading = 0.01; ///< in seconds
  double untimed = 0.05;
  double loader = 1;  ///< a factor on the loading, in the same steps as the others
  double copying = 0; ///< in seconds each way, in those steps
  int steps = 100;

  void run(tv::probe debug, unsigned seed) const {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    std::uniform_real_distribution<double> uniform(1e-9, 1);
    for (int step = 0; step < steps; ++step) {
      const bool changed = step >= from && step < until;
      const int rows = ragged ? (step < steps / 2 ? 1 : 8) << random() % 2 : 1;
      double total = 0;
      const auto draw = [&](double seconds) {
        seconds *= (changed ? machine : 1) * std::exp(noise * normal(random));
        // A Pareto tail with no variance, in one call of twenty.
        seconds *= stalls && random() % 20 == 0 ? std::pow(uniform(random), -0.8) : 1;
        seconds *= stalls && step < 20 ? 1 + 30.0 / (1 + step * step) : 1;
        total += seconds;
        return static_cast<std::uint64_t>(seconds * 1e9);
      };
      debug.activity({wait::input, "loader",
                      draw(stalls && step % 25 == 24 ? 30 : loading * (changed ? loader : 1))});
      if (changed && copying != 0) {
        debug.activity({wait::copy_to_host, "h", draw(copying)});
        debug.activity({wait::copy_to_device, "h", draw(copying)});
      }
      const tv::op_tensor made = at(0, {rows, 64});
      const tv::op_details details{{}, {&made, 1}};
      for (const std::string_view name : {"fc0", "fc1", "fc2", "fc3"}) {
        const double factor = name == "fc1" && changed ? fc1 : 1;
        debug.op({name, "matmul", {}, draw(0.25 * rows * factor), {}, &details});
      }
      if (stalls && step % 30 == 29) {
        debug.op({.name = "checkpoint", .type = "save", .nanoseconds = draw(20)});
      }
      draw(untimed);
      debug.step_time(total);
      debug.end_step();
    }
  }
};

struct saved_baseline {
  fixture::scratch_directory folder;
  std::string path = folder / "new/baseline.json";

  explicit saved_baseline(const model& healthy = {}, unsigned seed = 99) {
    debugger debug;
    healthy.run(debug, seed);
    REQUIRE_FALSE(debug.get<tv::kernel_profile>().save_baseline(path));
  }

  [[nodiscard]] std::vector<tv::finding> judge(const model& later, unsigned seed = 0,
                                               tv::kernel_optimization_config config = {}) const {
    debugger debug{tv::kernel_profile{.config = config, .baseline = path}};
    later.run(debug, seed);
    return debug.snapshot().findings;
  }
};

} // namespace

TEST_CASE("a time histogram agrees with sorting, whole or merged") {
  std::mt19937 random(1);
  std::lognormal_distribution<double> spread(11, 4);
  std::vector<std::uint64_t> all{0, ~std::uint64_t{0}};
  std::generate_n(std::back_inserter(all), 2998, [&] { return std::uint64_t(spread(random)); });
  tv::detail::kernels::time_histogram parts[2];
  for (std::size_t i = 0; i < all.size(); ++i) {
    parts[i % 2].add(all[i]);
  }
  parts[0].merge(parts[1]);
  parts[0].merge({});
  std::ranges::sort(all);
  for (const std::size_t rank : {1U, 30U, 750U, 1500U, 2250U, 2970U, 3000U}) {
    CHECK(parts[0].quantile((static_cast<double>(rank) - 0.5) / 3000) ==
          Approx(static_cast<double>(all[rank - 1])).epsilon(0.016));
  }
}

TEST_CASE("an op's time leaves out the ops and waits within it") {
  debugger debug;
  debug.op({"inner", "a", {}, 10, 130});
  debug.activity({.kind = wait::synchronization, .name = "lock", .nanoseconds = 20, .ended = 160});
  debug.op({"middle", "a", {}, 60, 170});
  debug.op({"later", "a", {}, 50, 250}); // told before the op that ran before it
  debug.op({"outer", "a", {}, 100, 200});
  debug.op({"outer", "a", {}, 100, 200}); // as a batch's op is, for its next request
  debug.op({"stated", "a", {}, 500});
  debug.op({"stated", "a", {}, 300, 300, nullptr, "cuda:0"});
  debug.op({"untimed", "a"});

  CHECK(op_named(debug, "middle").seconds.total == Approx(30e-9));
  CHECK(op_named(debug, "outer").seconds.total == Approx(40e-9));
  CHECK(op_named(debug, "outer").seconds.count == 1);
  const tv::kernel_result report = report_of(debug);
  REQUIRE(report.types.size() == 2);
  CHECK(report.types[0].seconds.total == Approx(630e-9));
  CHECK(report.types[0].share == Approx(630.0 / 650));
  CHECK(report.types[1].device == "cuda:0");
  CHECK(report.types[1].seconds.total == Approx(300e-9));
  CHECK(report.types[1].share == Approx(1));
  CHECK(has_note(debug, "no time: 1."));
}

TEST_CASE("a timeline stays close when an op encloses more than it can keep") {
  tv::detail::kernels::timeline time;
  for (std::uint64_t call = 0; call < 50'000; ++call) {
    time.claim(1000 * call, 1000 * call + (call < 20'000 ? 900 : 300));
  }
  CHECK(static_cast<double>(time.claim(20'000'000, 50'000'000).value_or(0)) ==
        Approx(30'000 * 700).margin(30'000'000 / 16));
}

TEST_CASE("the pipeline's own time is in neither an op nor a step") {
  constexpr double pause = 0.02;
  const auto now = [] { return std::chrono::steady_clock::now(); };
  debugger debug{tv::log_sink([](tv::severity /*level*/, std::string_view /*message*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  })};
  const auto began = now();
  debug.end_step();
  {
    const auto timer = debug.time_op("fc", "matmul");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    debug.activation("fc", std::vector{std::numeric_limits<float>::quiet_NaN()});
  }
  debug.end_step();
  const double elapsed = std::chrono::duration<double>(now() - began).count();

  REQUIRE(debug.get<step_times>().seen.size() == 1);
  for (const double taken :
       {op_named(debug, "fc").seconds.total, debug.get<step_times>().seen[0]}) {
    CHECK(taken >= 0.002);
    CHECK(taken <= elapsed - pause);
  }
  CHECK(report_of(debug).own_seconds >= pause);

  debug.step_time(7); // the host's word comes first
  debug.end_step();
  CHECK(report_of(debug).steps.max == Approx(7).epsilon(0.02));
}

TEST_CASE("rates follow from the shapes, and are held against the peaks that were given") {
  const auto work = [](tv::probe debug) {
    run(debug, "matmul", {at(1, {100, 1000}), at(2, {1000, 500})}, at(3, {100, 500}), 10 * ms);
    run(debug, "add", {at(1), at(2)}, at(3), 4 * ms);
    run(debug, "embedding", {at(1), at(2, {4})}, at(3, {4, 1000}));
    run(debug, "transpose", {at(1)}, at(1));
  };
  debugger debug{tv::kernel_profile{.peaks = {.bytes_per_second = 6e9, .flops_per_second = 4e10}}};
  work(debug);
  CHECK(op_named(debug, "matmul").shapes == "f32[100, 1000], f32[1000, 500] -> f32[100, 500]");
  CHECK(op_named(debug, "matmul").flops_per_second == Approx(1e10));
  CHECK(op_named(debug, "matmul").share_of_peak == Approx(0.25));
  CHECK(op_named(debug, "add").bytes_per_second == Approx(3e9));
  CHECK(op_named(debug, "add").share_of_peak == Approx(0.5));
  CHECK_FALSE(op_named(debug, "embedding").bytes_per_second);
  CHECK_FALSE(op_named(debug, "transpose").bytes_per_second);
  CHECK_FALSE(has_note(debug, "No peaks"));

  debugger unknown;
  work(unknown);
  CHECK_FALSE(op_named(unknown, "matmul").share_of_peak);
  CHECK(has_note(unknown, "No peaks"));
  const tv::analysis table = report_of(unknown).to_analysis();
  CHECK(table.rows.at(3).size() == table.columns.size());
  CHECK(table.columns.at(1) == "shapes");
  CHECK(contains(std::get<std::string>(table.rows[3].at(1)), "f32[1000, 1000]"));
}

TEST_CASE("an op with no details takes the shapes that were probed, before it or after") {
  debugger debug;
  const std::vector<float> values(64, 1);
  const std::vector<std::string_view> inputs{"x", "w"};
  for (const int rows : {2, 2, 4}) {
    debug.activation("x", tv::view(values.data(), {rows, 8}));
    debug.activation("before", tv::view(values.data(), {rows, 3}));
    for (const char* const name : {"before", "after", "never"}) {
      debug.op({name, "matmul", inputs, 1000});
    }
    debug.activation("after", tv::view(values.data(), {rows, 3}));
    debug.parameter("w", tv::view(values.data(), {8, 3}));
    debug.end_step();
  }
  const std::vector<tv::op_timing> ops = report_of(debug).ops;
  REQUIRE(ops.size() == 6);
  for (const tv::op_timing& op : ops) {
    const bool small = op.seconds.count == 2;
    if (op.name == "never") {
      CHECK_FALSE(op.flops_per_second);
    } else {
      CHECK(op.shapes == (small ? "f32[2, 8] -> f32[2, 3]" : "f32[4, 8] -> f32[4, 3]"));
      CHECK(op.flops_per_second == Approx(2.0 * (small ? 2 : 4) * 8 * 3 / 1e-6));
    }
  }
}

TEST_CASE("ops past max_ops share a row, and no time is lost") {
  debugger debug{tv::kernel_profile{.max_ops = 4}};
  for (int i = 0; i < 400; ++i) {
    run(debug, i < 50 ? "add" : std::to_string(i), {}, at(0, {i}), 1000);
  }
  double total = 0;
  for (const tv::op_timing& each : report_of(debug).ops) {
    total += each.seconds.total;
  }
  CHECK(report_of(debug).ops.size() == 4 + 256 + 1);
  CHECK(total == Approx(400e-6));
  CHECK(has_note(debug, "max_ops"));
}

TEST_CASE("fusing saves what need not go through memory") {
  const auto saved_by = [](const std::function<void(tv::probe)>& step) {
    debugger debug;
    step(debug);
    const std::vector<tv::fusion_candidate> found = report_of(debug).fusion;
    return found.empty() ? 0 : found[0].bytes_saved;
  };
  const auto chain = [](tv::probe debug) {
    run(debug, "mul", {at(1), at(2)}, at(3));
    run(debug, "view", {at(3)}, at(3));
    run(debug, "add", {at(3), at(4)}, at(5));
    run(debug, "relu", {at(5)}, at(6));
  };
  // Apart they make 3 + 3 + 2 passes, and as one kernel 4.
  CHECK(saved_by(chain) == 16e6);
  CHECK(saved_by([&](tv::probe debug) {
          chain(debug);
          run(debug, "matmul", {at(3), at(6)}, at(7));
        }) == 12e6);
  CHECK(saved_by([&](tv::probe debug) { // the address is another tensor's by then
          chain(debug);
          run(debug, "matmul", {at(6), at(6)}, at(3));
          run(debug, "matmul", {at(3), at(6)}, at(7));
        }) == 16e6);
  CHECK(saved_by([](tv::probe debug) {
          run(debug, "mul_", {written(1)}, at(1));
          run(debug, "add_", {written(1), at(2)}, at(1));
          run(debug, "sqrt", {at(1)}, at(3)); // which leaves a state that must be written
        }) == 12e6);
  CHECK(saved_by([](tv::probe debug) {
          run(debug, "mul", {at(1), at(2)}, at(3));
          run(debug, "add", {at(1), at(2)}, at(4));
          run(debug, "sum", {at(4)}, at(5, {}));
        }) == 0);

  debugger debug;
  repeat(debug, 1, [&] { chain(debug); });
  const tv::finding found = only_finding(debug);
  CHECK(found.kind == "fusion_candidate");
  CHECK(contains(found.message, "mul, add, relu"));
  CHECK(found.measured("bytes_saved") == 16e6);
  CHECK(found.measured("share") == Approx(0.15));
  CHECK(has_note(debug, "Fusing"));

  debugger small;
  run(small, "mul", {at(1, {4}), at(2, {4})}, at(3, {4}));
  run(small, "relu", {at(3, {4})}, at(4, {4}));
  CHECK(report_of(small).fusion.size() == 1);
  CHECK_FALSE(has_note(small, "Fusing"));
}

TEST_CASE("each setting has its say in the advice") {
  const auto kinds_under = [](const tv::kernel_optimization_config& config) {
    tv::debug_config all;
    all.kernel_optimization_config = config;
    debugger debug{all, tv::kernel_profile{.peaks = {1e11, 1e12}, .tiny_op_seconds = 1e-2}};
    repeat(debug, 3, [&] {
      for (int i = 0; i < 100; ++i) {
        run(debug, "select", {}, at(0), 8 * ms);
      }
      run(debug, "matmul", {at(1), at(2)}, at(3), 300 * ms);
      run(debug, "add", {at(3), at(2)}, at(4), 300 * ms);
      run(debug, "tanh", {at(4)}, at(5), 300 * ms);
    });
    std::string kinds;
    for (const tv::finding& each : debug.snapshot().findings) {
      kinds += each.kind + (each.kind == "slow_op" ? ":" + each.site : "") + " ";
      CHECK(each.severity == tv::severity::low);
    }
    return kinds;
  };
  CHECK(kinds_under({}) == "tiny_ops fusion_candidate slow_op:add slow_op:matmul ");
  CHECK(kinds_under({.enable_launch_config_optimization = false,
                     .enable_memory_access_optimization = false,
                     .enable_kernel_fusion = false}) == "slow_op:matmul ");
  CHECK(kinds_under({.max_optimization_suggestions = 1}) == "tiny_ops ");
  CHECK(kinds_under({.min_improvement_threshold = 30}).empty());
}

TEST_CASE("waits are found by their share, but not those for a device that works") {
  debugger starved;
  std::uint64_t step = 0;
  repeat(starved, 1, [&] { starved.activity({wait::input, "loader", step++ % 2 * 900 * ms}); });
  CHECK(only_finding(starved).kind == "input_wait");

  debugger ranks;
  repeat(ranks, 1, [&] { ranks.activity({wait::collective, "all_reduce", 400 * ms}); });
  CHECK(only_finding(ranks).kind == "synchronization_wait");
  CHECK(only_finding(ranks).site == "all_reduce");
  CHECK(only_finding(ranks).measured("share") == Approx(0.4));

  for (const std::uint64_t busy : {0U, 100U, 850U}) {
    debugger debug;
    repeat(debug, 1, [&] {
      debug.op({.name = "kernel", .nanoseconds = busy * ms, .device = "cuda:0"});
      debug.activity({wait::synchronization, "stream", 900 * ms, {}, "cuda:0"});
    });
    CHECK(debug.snapshot().findings.size() == (busy == 100 ? 1 : 0));
    CHECK(has_note(debug, "Waits for a device") == (busy == 0));
  }
}

TEST_CASE("ordinary timing noise raises nothing") {
  for (unsigned seed = 0; seed < 24; ++seed) {
    const model noisy{.noise = 0.02 * (1 + seed % 4 * 8),
                      .stalls = seed % 3 != 0,
                      .ragged = seed % 2 == 0,
                      .steps = 160};
    CAPTURE(seed);
    CHECK(saved_baseline(noisy, 100 + seed).judge(noisy, seed).empty());
  }
  const saved_baseline quiet;
  CHECK(quiet.judge({.machine = 1.2}).empty());
  CHECK(quiet.judge({.machine = 0.5}).empty());
  CHECK(quiet.judge({.machine = 3, .from = 120, .until = 150, .steps = 240}).empty());
}

TEST_CASE("a regression is one finding, at its cause") {
  const saved_baseline saved;
  const auto sole = [&](const model& later, unsigned seed = 0) {
    const std::vector<tv::finding> found = saved.judge(later, seed);
    REQUIRE(found.size() == 1);
    return found[0];
  };
  for (unsigned seed = 0; seed < 8; ++seed) {
    const tv::finding found = sole({.stalls = seed % 2 == 1, .fc1 = 1.5}, seed);
    CHECK(found.kind == "op_regression");
    CHECK(found.site == "fc1");
    CHECK(found.measured("seconds") == Approx(0.375).epsilon(0.06));
    CHECK(found.measured("usual_seconds") == Approx(0.25).epsilon(0.04));
  }
  CHECK(sole({.fc1 = 3}).measured("share") == Approx(0.5 / 1.56).epsilon(0.1));
  CHECK(saved.judge({.fc1 = 1.5}, 0, {.min_improvement_threshold = 60}).empty());
  CHECK(saved.judge({.fc1 = 3}, 0, {.enable_regression_detection = false}).empty());

  CHECK(sole({.machine = 2}).kind == "step_regression");
  CHECK(sole({.machine = 2}).measured("machine_factor") == Approx(2).epsilon(0.05));
  CHECK(contains(sole({.untimed = 0.5}).message, "No one op or wait"));
  CHECK(sole({.loading = 4}).kind == "step_regression");
  CHECK(sole({.loading = 4}).severity == tv::severity::medium);
  CHECK(issue_of(sole({.loading = 4})) == issue::io_bottleneck);
  CHECK(contains(sole({.copying = 0.5}).message, "goes to copies such as \"h\""));
  CHECK(sole({.copying = 0.5}).measured("copy_share") == Approx(1 / 2.06).epsilon(0.1));
  CHECK(sole({.machine = 3, .from = 70, .steps = 300}).severity == tv::severity::medium);
  CHECK(contains(sole({.loading = 0.24}).message, "the wait for \"loader\""));
}

TEST_CASE("an op that turns slow within a run is named") {
  for (int from = 60; from < 76; from += 5) {
    debugger debug;
    model{.fc1 = 4, .from = from, .steps = 160}.run(debug, 1);
    CHECK(only_finding(debug).kind == "slow_step");
    CHECK(only_finding(debug).site == "fc1");
  }
}

TEST_CASE("steps that turn slow within a run are one Medium finding, which says why") {
  for (int from = 60; from < 76; from += 3) {
    CAPTURE(from);
    const auto sole = [&](model later) {
      later.from = from;
      later.steps = 180;
      debugger debug;
      later.run(debug, 1);
      const tv::finding found = only_finding(debug);
      CHECK(found.kind == "slow_step");
      CHECK(found.severity == tv::severity::medium);
      return found;
    };
    CHECK(sole({.fc1 = 12}).site == "fc1");
    CHECK(sole({.machine = 3}).measured("share") == Approx(2.0 / 3).epsilon(0.05));
    CHECK(sole({.loader = 300}).measured("input_share") == Approx(2.99 / 4.05).epsilon(0.1));
    CHECK(contains(sole({.loader = 60}).message, "the wait for \"loader\""));
    CHECK(contains(sole({.copying = 1}).message, "copies"));
  }
}

TEST_CASE("a Low finding does not stand for a later Medium one") {
  debugger debug;
  model{.from = 100, .loading = 0.5, .loader = 10, .steps = 200}.run(debug, 1);
  const std::vector<tv::finding> found = debug.snapshot().findings;
  REQUIRE(found.size() == 2);
  CHECK(found[0].kind == "input_wait");
  CHECK(found[1].severity == tv::severity::medium);
}

TEST_CASE("slowdown speaks of the steps that the profile does not compare") {
  debugger switched_off{tv::kernel_profile{.config = {.enable_regression_detection = false}}};
  model{.machine = 3, .from = 60, .steps = 160}.run(switched_off, 1);
  CHECK(only_finding(switched_off).kind == "slowdown");

  debugger varying;
  for (unsigned step = 0; step < 160; ++step) {
    varying.tokens(1000 + step);
    varying.step_time(step < 60 ? 1 : 8);
    varying.end_step();
  }
  CHECK(only_finding(varying).kind == "slowdown");
  CHECK(has_note(varying, "may go unnamed"));

  tv::detail::kernels::recorder busy({{}, {}, {}, 0.2, 0, 0, 0, 1});
  busy.end_step({}, {10 * ms, 0, true});
  CHECK(busy.compares_steps());
  busy.end_step({}, {10 * ms, 5 * ms, true});
  busy.end_step({}, {10 * ms, 5 * ms, true});
  CHECK_FALSE(busy.compares_steps());
}

TEST_CASE("measured steps are not slow for a server's idle time, or for a moment") {
  const auto findings_of = [](tv::phase in, std::uint64_t unit, unsigned ops, unsigned idle) {
    debugger debug;
    replay_steps(debug, in, unit, ops, idle);
    CHECK(debug.get<step_times>().health.report({}, {}, {}, {}).performance_health == 1);
    return debug.snapshot().findings.size();
  };
  CHECK(findings_of(tv::phase::inference, 10 * ms, 1, 20) == 0);
  CHECK(findings_of(tv::phase::inference, 10 * ms, 4, 1) == 1);
  CHECK(findings_of(tv::phase::training, 10 * ms, 1, 20) == 1);
  CHECK(findings_of(tv::phase::training, ms / 10, 4, 1) == 0);
}

TEST_CASE("an op with no shapes is compared only in steps with the same work") {
  // The batch's size is told first, last, or only when it changes. Or the tokens are told last.
  for (int way = 0; way < 4; ++way) {
    for (const unsigned penalty : {1U, 4U}) {
      CAPTURE(way, penalty);
      debugger debug;
      for (int step = 0; step < 260; ++step) {
        const unsigned batch = step < 100 ? 32 : 128;
        if (way == 0 || (way == 2 && step % 100 == 0)) {
          debug.batch_size(batch);
        }
        const std::uint64_t time = 10 * ms * batch * (step < 180 ? 1 : penalty);
        debug.op({"fc", "matmul", {}, time});
        debug.op({"fc", "matmul", {}, time});
        if (way % 2 == 1) {
          way == 1 ? debug.batch_size(batch) : debug.tokens(batch);
        }
        debug.step_time(2e-9 * static_cast<double>(time));
        debug.end_step();
      }
      const std::vector<tv::finding> found = debug.snapshot().findings;
      REQUIRE(found.size() == (penalty == 1 ? 0 : 1));
      CHECK((found.empty() || (found[0].site == "fc" && found[0].step > 180)));
    }
  }
}

TEST_CASE("attention that grows with its context raises nothing") {
  debugger debug;
  for (std::uint64_t token = 1; token < 300; ++token) {
    debug.op({"attention", "attention", {}, token * 10 * ms});
    debug.op({"up", "matmul", {}, 500 * ms});
    debug.op({"down", "matmul", {}, 500 * ms});
    debug.step_time(1 + static_cast<double>(token) / 100);
    debug.end_step();
  }
  CHECK(debug.snapshot().findings.empty());
}

TEST_CASE("the slowest steps are listed with what accounts for them") {
  debugger debug;
  for (int step = 0; step < 40; ++step) {
    const std::uint64_t fc = step == 20 ? 5000 : 500;
    const std::uint64_t loader = step == 25 ? 4000 : 100;
    debug.op({"fc", "matmul", {}, fc * ms});
    debug.activity({wait::input, "loader", loader * ms});
    if (step == 30) {
      debug.op({"checkpoint", "save", {}, 3000 * ms});
    }
    if (step == 37) {
      debug.activity({wait::copy_to_host, "h", 700 * ms});
      debug.activity({wait::copy_to_device, "h", 700 * ms});
    }
    debug.step_time(static_cast<double>(fc + loader) / 1000 + (step == 30 ? 3 : 0) +
                    (step == 35 ? 2 : 0) + (step == 37 ? 1.5 : 0));
    debug.end_step();
  }
  const std::vector<tv::slow_step> slow = report_of(debug).slow_steps;
  REQUIRE(slow.size() == 5);
  CHECK(slow[0].step == 20);
  CHECK(slow[0].cause == "the op \"fc\"");
  CHECK(slow[0].cause_seconds == Approx(4.5).epsilon(0.01));
  CHECK(slow[1].cause == "the wait for \"loader\"");
  CHECK(slow[2].cause == "the op \"checkpoint\"");
  CHECK(slow[3].cause == "code outside the timed ops");
  CHECK(slow[4].cause == "copies such as \"h\"");
  CHECK(has_note(debug, "Step 30 took"));
  CHECK_FALSE(has_note(debug, "Step 35 took"));
  CHECK(has_note(debug, "In all, 5 steps"));
  CHECK(debug.snapshot().findings.empty());
}

TEST_CASE("requests on several threads are booked together, ended or not") {
  debugger debug;
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (unsigned thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        const auto request = debug.scope(thread);
        model{.stalls = true, .steps = 50}.run(request, thread);
        debug.scope(thread).op({"once", "add", {}, 5});
      });
    }
  }
  CHECK(op_named(debug, "fc1").seconds.count == 200);
  CHECK(op_named(debug, "once").seconds.count == 4);
  CHECK(report_of(debug).steps.count == 204);
  CHECK(debug.snapshot().findings.empty());
}

TEST_CASE("weights that decay into subnormals are one finding, with the op's time") {
  // A third of them has no gradient, or all have none. Decay then takes them below 1e-38.
  const auto train = [](debugger& debug, std::size_t stride, std::uint64_t penalty) {
    std::vector<float> weights(300, 1e-36F);
    const std::vector<std::string_view> inputs{"fc.weight"};
    for (int step = 0; step < 130; ++step) {
      const bool sunk = std::fpclassify(weights[0]) == FP_SUBNORMAL;
      debug.op({"product", "matmul", inputs, (sunk ? penalty : 1) * 500 * ms});
      for (std::size_t i = 0; i < weights.size(); i += stride) {
        weights[i] *= 0.9F;
      }
      debug.parameter("fc.weight", weights);
      debug.step_time(sunk ? static_cast<double>(penalty) : 1);
      debug.end_step();
    }
  };
  debugger full;
  train(full, 1, 20);
  CHECK(only_finding(full).kind == "numeric_instability");
  CHECK(contains(only_finding(full).message, "takes 10 s, against 500 ms before them."));
  CHECK(only_finding(full).severity == tv::severity::medium);
  CHECK(only_finding(full).measured("share") == Approx(9.5 / 20).epsilon(0.1));
  CHECK(issue_of(only_finding(full)) == issue::slow_layer);

  debugger harmless;
  train(harmless, 1, 1);
  CHECK(contains(only_finding(harmless).message, "cost little"));
  CHECK(only_finding(harmless).severity == tv::severity::low);
  CHECK_FALSE(issue_of(only_finding(harmless)));

  debugger partly;
  train(partly, 3, 20);
  CHECK(only_finding(partly).kind == "subnormal_slowdown");
  CHECK(only_finding(partly).site == "fc.weight");
  CHECK(only_finding(partly).measured("subnormal_share") == Approx(1.0 / 3));
  CHECK(only_finding(partly).measured("op_seconds") == Approx(10));

  debugger quiet;
  train(quiet, 3, 1);
  CHECK(quiet.snapshot().findings.empty());
  CHECK(op_named(quiet, "product").subnormal_share == Approx(1.0 / 3));
}

TEST_CASE("subnormals from the start hide no regression") {
  const saved_baseline saved;
  for (const double factor : {1.5, 3.0}) {
    CAPTURE(factor);
    debugger debug{tv::kernel_profile{.baseline = saved.path}};
    for (unsigned step = 0; step < 100; ++step) {
      debug.parameter("fc1.weight", std::vector(300, 1e-40F));
      model{.fc1 = factor, .steps = 1}.run(debug, step);
    }
    std::vector<tv::finding> costly = debug.snapshot().findings;
    std::erase_if(costly, [](const tv::finding& each) { return !issue_of(each); });
    REQUIRE(costly.size() == 1);
    CHECK(issue_of(costly[0]) == issue::slow_layer);
    CHECK(costly[0].severity == tv::severity::medium);
    CHECK(costly[0].measured("share") == Approx((factor - 1) / (factor + 3.24)).epsilon(0.15));
  }
}

TEST_CASE("weights that were probed once are followed through a view to the op that reads them") {
  debugger debug;
  debug.parameter("fc.weight", std::vector(300, 1e-40F));
  const tv::op_tensor stored = at(1);
  const tv::op_details view{{&stored, 1}, {&stored, 1}};
  const std::string_view names[] = {"fc.weight", "fc.t"};
  repeat(debug, 1, [&] {
    debug.op({"fc.t", "t", {&names[0], 1}, 600 * ms, {}, &view});
    debug.op({"fc.addmm", "addmm", {&names[1], 1}, 400 * ms});
  });
  CHECK(only_finding(debug).site == "fc.weight");
  CHECK(only_finding(debug).severity == tv::severity::low);
  CHECK(
      contains(only_finding(debug).message, "\"fc.addmm\" reads it and takes 400 ms; it was not"));
}

TEST_CASE("a baseline of version 1 opens however it was saved, and a bad one says why") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "baseline.json";
  const auto outcome_of = [&](const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    fixture::captured_log log;
    debugger debug{log.sink(), tv::kernel_profile{.baseline = path}};
    repeat(debug, 1, [&] { debug.op({"fc", "matmul", {}, 500 * ms}); });
    return op_named(debug, "fc").baseline_ratio == Approx(1) ? "read" : log.messages.at(0);
  };
  const std::string head = R"({"schema":"tensorvigil/kernel_baseline/1","times":[)";
  const std::string entry = R"({"kind":"op","name":"fc","type":"matmul","phase":"training",)"
                            R"("samples":98,"median_ns":5e8,"p90_ns":5.2e8,"later":[1]})";
  const std::string whole = head + "\r\n" + entry + "\r\n]}\r\n";
  std::string wide = "\xff\xfe";
  for (const char each : whole) {
    wide += {each, '\0'};
  }
  CHECK(outcome_of(whole) == "read");
  CHECK(outcome_of("\xef\xbb\xbf" + whole) == "read");
  CHECK(outcome_of(wide) == "read");
  CHECK(contains(outcome_of(head + "\n" + entry), "line 2: the JSON is cut off"));
  CHECK(contains(outcome_of(head + entry + "," + entry + "]}"), "twice"));
  CHECK(contains(outcome_of(head + R"({"kind":"op","median_ns":null,"p90_ns":1}]})"), "median_ns"));
  CHECK(contains(outcome_of(head + "]}"), "no times"));
  CHECK(contains(outcome_of(R"({"schema":"tensorvigil/kernel_baseline/2"})"), "later"));
  CHECK(contains(outcome_of(""), "no baseline"));
}

TEST_CASE("a baseline is replaced only by a sound one") {
  const saved_baseline saved;
  const std::string before = fixture::contents_of(saved.path);
  debugger debug;
  CHECK(debug.get<tv::kernel_profile>().save_baseline(saved.path));
  CHECK(fixture::contents_of(saved.path) == before);
  model{.fc1 = 2, .steps = 20}.run(debug, 0);
  CHECK(debug.get<tv::kernel_profile>().save_baseline(saved.folder / "."));
  CHECK_FALSE(debug.get<tv::kernel_profile>().save_baseline(saved.path));
  CHECK(saved.judge({.fc1 = 2}).empty());
  CHECK(saved.folder.files().size() == 1);
}

TEST_CASE("peaks are measured, and one that cannot be is refused") {
  const tv::machine_peaks peaks = tv::measure_peaks(std::size_t{1} << 16U);
  CHECK(peaks.bytes_per_second > 0);
  CHECK(peaks.flops_per_second > 0);
  CHECK_FALSE(tv::measure_peaks(0).bytes_per_second);
  CHECK(contains(tv::kernel_profile{.peaks = {.bytes_per_second = 0}}.problem(), "peak"));
}

TEST_CASE("a kernel that keeps no scheduling statistics gives no delay, not one of 0") {
  using tv::detail::delay_in_schedstat;
  CHECK(delay_in_schedstat("81234567 4567 12\n") == 4567U);
  CHECK(delay_in_schedstat("0 0 1\n") == 0U);
  CHECK_FALSE(delay_in_schedstat("0 0 0\n"));
  CHECK_FALSE(delay_in_schedstat(""));
}
