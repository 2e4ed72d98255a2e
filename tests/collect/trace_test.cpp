#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include <sys/resource.h>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using fixture::contains;
using fixture::contents_of;

namespace {

constexpr float bad = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

/// Spells out each tensor event, so that two runs can be compared.
struct transcript {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr tv::need needs = tv::need::everything;

  std::vector<std::string> lines;

  void on_tensor(const tv::tensor_event& event) {
    const tv::statistics& stats = event.stats;
    std::string& out = lines.emplace_back(event.site.name);
    const auto put = [&](auto... figures) {
      ((out += ' ' + std::to_string(std::bit_cast<std::uint64_t>(
                         std::optional<double>(figures).value_or(-7.5)))),
       ...);
    };
    out += event.run.scope.value_or("-");
    put(event.run.step, event.run.learning_rate, event.run.loss_scale, event.run.clipped,
        event.run.sampled, static_cast<int>(event.run.phase), event.contiguous,
        event.hints.channel_axis, event.hints.trainable, event.hints.unscaled,
        static_cast<int>(event.hints.kind), static_cast<int>(event.hints.expected),
        event.hints.varying_axes.lists(-1), static_cast<int>(event.layout.type));
    put(static_cast<int>(stats.measured), stats.count, stats.non_finite.total(),
        stats.non_finite.first(), stats.zero_count(), stats.subnormal_count(), stats.min(),
        stats.max(), stats.mean(), stats.stddev(), stats.l1_norm(), stats.skewness(),
        stats.kurtosis());
    for (std::size_t i = 0; i < stats.distribution.size(); ++i) {
      put(stats.distribution[i].low, stats.distribution[i].high, stats.distribution[i].count);
    }
    for (std::size_t i = 0; i < stats.channels.size(); ++i) {
      const tv::channel_counts& unit = stats.channels[i];
      put(unit.non_finite, unit.zero, unit.low, unit.high, stats.channel_moments.at(i).values,
          stats.channel_moments.at(i).squares);
    }
    for (std::size_t i = 0; stats.sketch && stats.non_finite.total() == 0 && i < tv::sketch::size;
         ++i) {
      put(stats.sketch->sums[i], stats.sketch->marks[i]);
    }
    for (std::size_t i = 0; stats.sample && i < stats.sample->count; ++i) {
      put(stats.sample->values[i], stats.sample->complete);
    }
  }
};

using recorder =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite>, tv::collect::trace, transcript>;

constexpr tv::collect::trace nowhere{"/dev/null"};

struct tally : tv::trace_listener {
  int runs = 0;
  int gaps = 0;
  std::vector<std::uint64_t> steps;
  std::vector<std::uint64_t> tensor_steps;
  std::vector<std::string> timed;
  std::map<tv::finding_id, tv::finding> findings;
  std::map<std::string, std::string> facts;

  explicit tally(const std::string& path) {
    const auto failed = tv::read_trace(path, *this);
    REQUIRE((failed ? failed->message() : "").empty());
  }

  void on_run(const tv::trace_header& /*header*/) override {
    ++runs;
  }
  void on_gap(const tv::failure& /*what*/) override {
    ++gaps;
  }
  void on_fact(const tv::fact_event& event) override {
    facts[std::string(event.key)] = event.value;
  }
  void on_tensor(const tv::tensor_event& event) override {
    tensor_steps.push_back(event.run.step);
  }
  void on_step(const tv::step_event& event) override {
    steps.push_back(event.run.step);
  }
  void on_op(const tv::op_event& event) override {
    timed.push_back(tv::detail::text({event.op.name, "=", event.op.type, "(", event.op.inputs[0],
                                      ")", event.op.nanoseconds >= 2'000'000U ? " slept" : ""}));
  }
  void on_edge(const tv::edge_event& event) override {
    timed.push_back(tv::detail::text({event.edge.from, ">", event.edge.to}));
  }
  void on_finding(const tv::finding& found) override {
    findings[found.id] = found;
  }
};

void run_steps(const recorder& debug, int steps, int poisoned = -1) {
  for (int step = 0; step < steps; ++step) {
    debug.activation("x", std::vector<float>{1, 2, 3, step == poisoned ? bad : 4});
    debug.loss(1.0 / (step + 1));
    debug.end_step();
  }
}

} // namespace

TEST_CASE("a replay gives a collector the very events of the live run") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "deep/run.jsonl";
  std::vector<std::string> live;
  {
    recorder debug{tv::collect::trace{path}, tv::limits{.sampling_rate = 0.5}};
    std::vector<double> wide(600);
    for (std::size_t i = 0; i < wide.size(); ++i) {
      wide[i] = std::ldexp(i % 3 == 0 ? -1.1 : 1.7, static_cast<int>(i * 3) - 1070);
    }
    const std::vector<float> masked = {0, -infinity, 1e-42F, bad, 0.1F, infinity};
    debug.learning_rate(0.1);
    for (int step = 0; step < 20; step += 3) {
      debug.set_step(static_cast<std::uint64_t>(step));
      debug.activation("wide", tv::view(wide.data(), {20, 30}, {1, 20}), {.channel_axis = 0});
      debug.activation("huge", std::vector<double>{1e300, -1e308, 5e307});
      debug.activation("m\"ask\n\\\u00e9", masked,
                       {.kind = tv::activation_kind::tanh, .expected = tv::expect::infinity});
      debug.activation("empty", tv::view(static_cast<const float*>(nullptr), {0, 3}));
      debug.activation("none finite", std::vector<float>{bad});
      debug.parameter("ids", std::vector<int>{5, -2, 0},
                      {.trainable = false, .varying_axes = {-1}});
      debug.loss_scale(1024);
      debug.clipped();
      debug.gradient("w", tv::view(wide.data() + 400, {}), {.unscaled = true});
      const auto request = debug.scope("same id");
      request.phase(tv::phase::inference);
      request.activation("huge", masked);
      debug.end_step();
    }
    live = debug.get<transcript>().lines;
  }
  recorder again{nowhere};
  const tv::replay_result result = tv::replay(path, again);
  REQUIRE(result);
  CHECK(result.warnings.empty());
  REQUIRE(live.size() == 56);
  CHECK(std::ranges::equal(again.get<transcript>().lines, live));
}

TEST_CASE("a trace carries what the detector's settings expect") {
  const fixture::scratch_directory folder;
  {
    const recorder debug{tv::collect::trace{folder / "run.jsonl"},
                         tv::detect::non_finite{tv::expect::negative_infinity, "mask*"}};
    debug.activation("mask", std::vector<float>{0, -infinity});
    debug.scalar("masked_score", -static_cast<double>(infinity));
    debug.activation("other", std::vector<float>{0, -infinity});
  }
  recorder again{nowhere};
  REQUIRE(tv::replay(folder / "run.jsonl", again));
  REQUIRE(again.snapshot().findings.size() == 1);
  CHECK(again.snapshot().findings[0].site == "other");
}

TEST_CASE("a finding is on disk before its call returns, and gets its echoes at the end") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  {
    const recorder debug{tv::collect::trace{path}};
    debug.activation("x", std::vector<float>{1, 2});
    CHECK(tally(path).tensor_steps.empty());
    debug.activation("y", std::vector<float>{bad});
    CHECK(tally(path).findings.at(1).site == "y");
    debug.activation("z", std::vector<float>{bad});
  }
  CHECK(tally(path).findings.at(1).echo_sites == std::vector<std::string>{"z"});
}

TEST_CASE("a step that ends a while after the last flush is written") {
  const fixture::scratch_directory folder;
  const recorder debug{tv::collect::trace{folder / "run.jsonl"}};
  std::this_thread::sleep_for(std::chrono::milliseconds(150));
  debug.end_step();
  CHECK(tally(folder / "run.jsonl").steps.size() == 1);
}

TEST_CASE("a restart, or a second writer, gets a file of its own") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  std::ofstream{path}.close(); // an empty file has nothing to lose
  run_steps(recorder{tv::collect::trace{path}}, 2);
  const std::string first = contents_of(path);
  {
    const recorder second{tv::collect::trace{path}};
    const recorder third{tv::collect::trace{path}};
    run_steps(third, 1);
    run_steps(second, 3);
    CHECK(third.get<tv::collect::trace>().path() == folder / "run.segment-3.jsonl");
  }
  CHECK(contents_of(path) == first);
  const tally all(path);
  CHECK(all.runs == 3);
  CHECK(all.steps == std::vector<std::uint64_t>{0, 1, 0, 1, 2, 0});
}

TEST_CASE("rotation stays under the limit, and keeps the start, the end and the findings") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  constexpr std::uint64_t limit = 100'000;
  const auto bytes = [&] {
    std::uint64_t total = 0;
    for (const std::string& name : folder.files()) {
      total += std::filesystem::file_size(folder / name);
    }
    return total;
  };
  {
    const recorder debug{tv::collect::trace{.path = path, .max_bytes = limit}};
    const auto request = debug.scope("long");
    for (int round = 0; round < 100; ++round) {
      debug.run_info(round == 40 ? "midway" : "round", round);
      run_steps(debug, 10, round == 50 ? 3 : -1);
      request.loss(1);
      REQUIRE(bytes() <= limit);
    }
  }
  CHECK(bytes() > limit / 2);
  const tally kept(path);
  CHECK(kept.runs == 1);
  CHECK(kept.gaps == 1);
  CHECK(kept.steps.front() == 0);
  CHECK(kept.steps.back() == 999);
  CHECK(std::ranges::count(kept.steps, 503U) == 0);
  CHECK(kept.findings.at(1).step == 503);
  CHECK(kept.facts.at("midway") == "40");
}

TEST_CASE("a flood of lesser findings does not push a serious one out of a rotated trace") {
  const fixture::scratch_directory folder;
  {
    recorder debug{tv::collect::trace{.path = folder / "run.jsonl", .max_bytes = 100'000}};
    for (tv::finding_id id = 1; id < 2000; ++id) {
      const tv::severity level = id == 700 ? tv::severity::high : tv::severity::low;
      debug.get<tv::collect::trace>().on_finding({.kind = "own", .severity = level, .id = id});
    }
  }
  const tally kept(folder / "run.jsonl");
  CHECK(kept.findings.size() < 1000);
  CHECK(kept.findings.contains(700));
}

TEST_CASE("a sampled trace has every step, every finding and the tensor at fault") {
  const fixture::scratch_directory folder;
  run_steps(recorder{tv::collect::trace{.path = folder / "run.jsonl", .sampling_rate = 0.1}}, 320,
            100);
  const tally kept(folder / "run.jsonl");
  CHECK(kept.steps.size() == 320);
  CHECK(kept.tensor_steps.size() == 33);
  CHECK(std::ranges::count(kept.tensor_steps, 100U) == 1);
  CHECK(kept.findings.at(1).step == 100);
}

TEST_CASE("a disk that fills is reported once, and the trace goes on when there is room") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  fixture::captured_log log;
  {
    recorder debug{tv::collect::trace{path}, log.sink()};
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{5000, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    run_steps(debug, 400, 200);
    debug.get<tv::collect::trace>().flush();
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);

    CHECK(contents_of(path).ends_with("}\n"));
    CHECK(debug.get<tv::collect::trace>().lines_lost() > 1100);
    run_steps(debug, 5);
  }
  CHECK(log.count("cannot be written") == 1);
  const tally kept(path);
  CHECK(kept.gaps >= 1);
  CHECK(kept.steps.front() == 0);
  CHECK(kept.steps.back() == 404);
  CHECK(kept.findings.at(1).step == 200);
}

TEST_CASE("a trace that cannot be opened says so at once, and the run goes on") {
  const fixture::scratch_directory folder;
  std::ofstream(folder / "file") << "text";
  for (const std::string& path : {folder / "file/run.jsonl", folder / "", std::string()}) {
    fixture::captured_log log;
    const recorder debug{tv::collect::trace{path}, log.sink()};
    CHECK(log.count("cannot be written") == 1);
    run_steps(debug, 3, 1);
    CHECK(debug.snapshot().findings.size() == 1);
    CHECK(log.messages.size() == 1);
  }
  CHECK(folder.files() == std::set<std::string>{"file"});
}

TEST_CASE("a trace's bad settings are named, and its path is kept") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  run_steps(recorder{tv::collect::trace{folder / "run.jsonl", 7, 10}, log.sink()}, 1);
  CHECK(log.count("sampling_rate") == 1);
  CHECK(log.count("max_bytes") == 1);
  CHECK(tally(folder / "run.jsonl").tensor_steps.size() == 1);
}

TEST_CASE("a private trace holds no value") {
  const fixture::scratch_directory folder;
  {
    const recorder debug{tv::collect::trace{folder / "run.jsonl"},
                         tv::limits{.statistics_only = true}};
    debug.activation("constant", std::vector<double>(8, 12345));
    debug.activation("lone", std::vector<double>{54321});
  }
  const std::string text = contents_of(folder / "run.jsonl");
  CHECK(contains(text, R"("max":12288,)"));
  CHECK(!contains(text, ":12345"));
  CHECK(!contains(text, ":54321"));
  CHECK(!contains(text, "sums"));
  CHECK(tally(folder / "run.jsonl").tensor_steps.size() == 2);
}

TEST_CASE("timers report when their scope ends, also through a handle") {
  const fixture::scratch_directory folder;
  {
    const recorder debug{tv::collect::trace{folder / "run.jsonl"}};
    const tv::probe handle = debug;
    const auto outer = debug.time_op(std::string(40, 'y'), "matmul", {std::string("x")});
    {
      const auto inner = handle.time_edge("x", "y");
    }
    const auto off = tv::probe().time_edge("never", "seen");
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  CHECK(tally(folder / "run.jsonl").timed ==
        std::vector<std::string>{"x>y", std::string(40, 'y') + "=matmul(x) slept"});
}

TEST_CASE("requests on many threads replay with their own verdicts") {
  const fixture::scratch_directory folder;
  {
    const recorder debug{tv::collect::trace{folder / "run.jsonl"}};
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int id = 0; id < 4; ++id) {
      threads.emplace_back([&debug, id] {
        auto request = debug.scope("replaced");
        request = debug.scope(id);
        for (int step = 0; step < 50; ++step) {
          request.activation("x", std::vector<float>{id == 2 && step >= 30 ? bad : 1});
          request.end_step();
        }
      });
    }
  }
  recorder again{nowhere};
  REQUIRE(tv::replay(folder / "run.jsonl", again));
  const std::vector<tv::finding> found = again.snapshot().findings;
  REQUIRE(found.size() == 1);
  CHECK(found[0].scope == "2");
  CHECK(found[0].step == 30);
  CHECK(found[0].echoes == 19);
}
