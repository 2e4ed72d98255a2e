#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/act/stop_execution.hpp>
#include <tensorvigil/analyze/rank_check.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/guard.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/thread_ranks.hpp"

namespace tv = tensorvigil;

namespace {

/// Each rank chooses for itself whether the findings about ranks stop it.
struct stop_if_told {
  static constexpr auto kind = tv::policy_kind::action;
  bool told = false;

  void on_finding(const tv::finding& /*found*/, tv::incident& now) const {
    if (told) {
      now.stop();
    }
  }
};

using debugger =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, tv::act::stop_execution>,
                 tv::on<tv::rank_check, stop_if_told>>;

constexpr float infinity = std::numeric_limits<float>::infinity();

struct outcome {
  int steps = 0;
  std::vector<tv::finding> findings;
  tv::rank_result report;
};

struct job {
  std::size_t ranks = 4;
  int steps = 8;
  tv::rank_check settings = {.config = {.enable_load_balancing_analysis = false}};
  std::size_t stopper = ranks;

  /// `work(debug, rank, step)` gives whether the step is skipped.
  std::vector<outcome> run(const auto& work) const {
    std::vector<outcome> out(ranks);
    thread_ranks(ranks).run([&](const thread_ranks::group& group) {
      const std::size_t rank = group.rank();
      debugger debug{settings, stop_if_told{rank == stopper}};
      const auto watch = tv::attach(debug, group);
      int& step = out[rank].steps;
      while (step < steps && !debug.end_step({work(debug, rank, step)}).stop) {
        ++step;
      }
      out[rank].findings = debug.snapshot().findings;
      std::erase_if(out[rank].findings,
                    [](const tv::finding& each) { return each.kind == "non_finite"; });
      out[rank].report = debug.get<tv::rank_check>().result();
    });
    return out;
  }
};

std::vector<float> noise(std::size_t count, std::size_t seed) {
  std::mt19937 random(static_cast<unsigned>(seed));
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return std::normal_distribution<float>(1, 3)(random); });
  return values;
}

/// A library whose all-reduce fails, or never ends, from some round on.
struct lone_group {
  int sound_rounds = 0;
  std::string failure = {};
  std::vector<std::byte> record = {};

  static int rank() {
    return 0;
  }
  static int size() {
    return 1;
  }
  tv::rank_progress start(std::span<const std::byte> own) {
    record.assign(own.begin(), own.end());
    return sound_rounds-- > 0 ? tv::rank_progress{.done = true} : poll();
  }
  [[nodiscard]] tv::rank_progress poll() const {
    return {.failure = failure};
  }
  [[nodiscard]] std::span<const std::byte> merged() const {
    return record;
  }
};

} // namespace

TEST_CASE("one parameter of many is found in its turn, with the size of its drift") {
  const auto out =
      job{.settings = {.max_replicated = 4}}.run([](debugger& debug, std::size_t rank, int step) {
        for (std::size_t layer = 0; layer < 10; ++layer) {
          std::vector<float> weights = noise(1000, layer);
          const std::vector<float> change = noise(1000, 99);
          for (std::size_t i = 0; i < 1000 && rank == 1 && layer == 9 && step >= 3; ++i) {
            weights[i] += 1e-3F * change[i];
          }
          debug.parameter("w" + std::to_string(layer), weights);
        }
        return false;
      });
  for (const outcome& each : out) {
    REQUIRE(each.findings.size() == 1);
    const tv::finding& found = each.findings[0];
    CHECK(found.site == "w9");
    CHECK(found.step == 5); // the last two have every third check
    CHECK(found.measured("rank") == 1);
    CHECK(found.measured("relative_distance") > 1e-4);
    CHECK(found.measured("relative_distance") < 4e-3);
    CHECK(each.steps == 8);
  }
}

TEST_CASE("two weights that change places differ, though no statistic does") {
  const auto out = job{}.run([](debugger& debug, std::size_t rank, int /*step*/) {
    std::vector<float> weights = noise(1000, 1);
    std::swap(weights[7], weights[rank == 3 ? 500 : 7]);
    debug.parameter("w", weights);
    return false;
  });
  CHECK(out[0].findings.at(0).measured("rank") == 3);
}

TEST_CASE("what ranks are meant to hold differently is no drift") {
  const auto out = job{.settings = {.sharded = "shard", .replicated = "w|stage*"}}.run(
      [](debugger& debug, std::size_t rank, int /*step*/) {
        debug.parameter("w", noise(100, 0));
        debug.parameter("stage" + std::to_string(rank), noise(100, rank));
        debug.parameter("expert", noise(100, rank));
        debug.parameter("shard", noise(100 * rank, rank));
        debug.gradient("w", noise(100, rank));
        return false;
      });
  std::vector<double> whole;
  for (std::size_t rank = 0; rank < 4; ++rank) {
    std::ranges::copy(noise(100 * rank, rank), std::back_inserter(whole));
  }
  double squares = 0;
  for (const double value : whole) {
    squares += value * value;
  }
  for (const outcome& each : out) {
    CHECK(each.findings.empty());
    CHECK(each.report.comparisons == 8);
    CHECK(each.report.notes.back().starts_with("The ranks probed different tensors"));
    REQUIRE(each.report.sharded.size() == 1);
    const tv::statistics& merged = each.report.sharded[0].stats;
    CHECK(merged.count == 600);
    CHECK(merged.min() == std::ranges::min(whole));
    CHECK(merged.l2_norm().value_or(0) == Catch::Approx(std::sqrt(squares)).epsilon(1e-6));
  }
}

TEST_CASE("a loss scaler's overflow is a fault only in a step that is not skipped") {
  // The guard judges it as the step ends, so this is also a stop that comes last of all.
  const auto out = job{}.run([](debugger& debug, std::size_t rank, int step) {
    debug.loss_scale(1024);
    debug.gradient("w", std::vector{rank == 1 && step % 3 == 2 ? infinity : 1.0F});
    return step == 2;
  });
  for (const outcome& each : out) {
    CHECK(each.steps == 5);
    REQUIRE(each.findings.size() == 1);
    CHECK(each.findings[0].measured("rank") == 1);
  }
}

TEST_CASE("no rank is blamed for what all see at once, nor for a mask or a request") {
  const auto out = job{}.run([](debugger& debug, std::size_t rank, int step) {
    debug.activation("mask", std::vector{rank == 0 ? -infinity : 0},
                     {.expected = tv::expect::negative_infinity});
    debug.scope(step).activation("reply", std::vector{rank == 0 ? infinity : 0});
    debug.gradient("w", std::vector{step == 4 ? infinity : 1.0F});
    return false;
  });
  REQUIRE(out[2].findings.size() == 1);
  CHECK(out[2].findings[0].step == 4);
  CHECK(!out[2].findings[0].measured("rank"));
}

TEST_CASE("an action that only one rank has stops all in the same step") {
  const auto out = job{.stopper = 3}.run([](debugger& debug, std::size_t rank, int step) {
    debug.set_step(static_cast<std::uint64_t>(rank == 0 && step >= 2 ? 100 : step));
    return false;
  });
  for (const outcome& each : out) {
    CHECK(each.steps == 2);
    CHECK(each.findings.at(0).kind == "step_mismatch");
    CHECK(each.findings.at(0).measured("rank") == 0);
  }
}

TEST_CASE("a rank makes one collective a checked step, whatever the number of ranks") {
  for (const std::size_t count : {2U, 16U}) {
    thread_ranks ranks(count);
    std::uint64_t promised = 0;
    ranks.run([&](const thread_ranks::group& group) {
      debugger debug{tv::rank_check{.check_every = 5}};
      auto watch = tv::attach(debug, group);
      ranks.bytes[group.rank()] = ranks.rounds[group.rank()] = 0;
      for (int step = 0; step < 20; ++step) {
        debug.parameter("w", noise(10, 0));
        step % 2 == 0 ? void(watch.check()) : void();
        debug.end_step();
      }
      if (group.rank() == 0) {
        promised = debug.get<tv::rank_check>().result().bytes_per_check.value_or(0);
      }
    });
    CHECK(ranks.rounds == std::vector<std::uint64_t>(count, 4));
    CHECK(ranks.bytes == std::vector<std::uint64_t>(count, 4 * promised));
    CHECK(promised < 8192);
  }
}

TEST_CASE("ranks with different settings say so, and go on alone") {
  std::vector<std::string> messages(3);
  thread_ranks(3).run([&](const thread_ranks::group& group) {
    debugger debug{tv::rank_check{.replicated = group.rank() == 1 ? "w" : "*"}};
    const auto watch = tv::attach(debug, group);
    debug.end_step();
    messages[group.rank()] = debug.snapshot().findings.at(0).message;
  });
  CHECK(messages == std::vector<std::string>(
                        3, "is not compared from here on: rank 1 has other settings than rank 0."));
}

TEST_CASE("a collective that fails is reported once, and a rank's own stop still holds") {
  debugger debug;
  const auto watch = tv::attach(debug, lone_group{3, "the link is down"});
  CHECK(!debug.end_step().alarm);
  CHECK(debug.end_step().alarm);
  CHECK(!debug.end_step().alarm);
  CHECK(debug.snapshot().findings.at(0).message.ends_with("the link is down."));
  debug.loss(std::numeric_limits<double>::infinity());
  CHECK(debug.end_step().stop);
}

TEST_CASE("a long wait is logged, and is no finding") {
  struct late_group : lone_group {
    const fixture::captured_log* log;

    [[nodiscard]] tv::rank_progress poll() const {
      return {.done = log->count("has waited 1 s") != 0};
    }
  };
  fixture::captured_log log;
  debugger debug{stop_if_told{true}, tv::rank_check{.config = {.communication_timeout_secs = 1}},
                 log.sink()};
  const auto watch = tv::attach(debug, late_group{{2}, &log});
  CHECK(!debug.end_step().stop);
  CHECK(log.count("has waited 1 s") == 1);
}

TEST_CASE("a rank that evaluates alone is neither waited for nor taken to be late") {
  const auto out = job{}.run([](debugger& debug, std::size_t rank, int step) {
    debug.phase(tv::phase::evaluation);
    for (int batch = 0; rank == 0 && batch < 3; ++batch) {
      debug.parameter("w", noise(10, 7)); // a running average, swapped in
      debug.activation("x", noise(10, 7));
      step % 2 == 0 ? void(debug.end_step()) : void();
    }
    debug.phase(tv::phase::training);
    debug.activation("x", std::vector{rank == 0 && step == 5 ? infinity : 0});
    debug.gradient("w", std::vector{step == 5 ? infinity : 0});
    debug.parameter("w", noise(10, 0));
    debug.parameter("running_mean", noise(10, rank), {.trainable = false});
    return false;
  });
  for (const outcome& each : out) {
    CHECK(each.steps == 5);
    REQUIRE(each.findings.size() == 1);
    CHECK(each.findings[0].measured("rank") == 0);
    CHECK(each.findings[0].measured("first_step") == 5);
  }
}

TEST_CASE("the stages of a pipeline are not put in an order that nothing shows") {
  const auto out = job{.ranks = 2}.run([](debugger& debug, std::size_t rank, int /*step*/) {
    const std::string stage = "stage" + std::to_string(rank);
    debug.activation(stage + ".in", std::vector{rank == 1 ? infinity : 0});
    debug.activation(stage + ".out", std::vector{infinity});
    return false;
  });
  CHECK(!out[0].findings.at(0).measured("rank"));
}

TEST_CASE("drift is seen whenever parameters are probed, and however ranks sample") {
  std::vector<std::string> sites(2);
  thread_ranks(2).run([&](const thread_ranks::group& group) {
    debugger debug{tv::rank_check{.max_replicated = 1},
                   tv::limits{.sampling_rate = static_cast<double>(group.rank())}};
    const auto watch = tv::attach(debug, group);
    for (int step = 0; step < 2; ++step) {
      debug.parameter("a", noise(100, 0));
      debug.parameter("b", noise(100, group.rank()));
      debug.end_step();
      debug.parameter("a", noise(100, 0));
      debug.end_step();
    }
    sites[group.rank()] = debug.snapshot().findings.at(0).site;
  });
  CHECK(sites == std::vector<std::string>(2, "b"));
}

TEST_CASE("each batch that is dropped after an early check is a fault of its own") {
  std::vector<std::vector<double>> blamed(3);
  thread_ranks(3).run([&](const thread_ranks::group& group) {
    debugger debug;
    std::optional<tv::rank_watch<thread_ranks::group>> replaced(std::in_place, debug,
                                                                debug.get<tv::rank_check>(), group);
    auto watch = tv::attach(debug, group);
    replaced.reset();
    for (std::size_t batch = 0; batch < 4; ++batch) {
      debug.activation("x", std::vector{group.rank() == batch && batch != 0 ? infinity : 0});
      if (watch.check().stop) {
        blamed[group.rank()].push_back(
            debug.snapshot().findings.back().measured("rank").value_or(-1));
        debug.resume();
      } else {
        debug.end_step();
      }
    }
    debug.activation("x", std::vector{group.rank() == 0 ? infinity : 0});
    blamed[group.rank()].push_back(debug.end_step().stop ? 0 : -1);
  });
  CHECK(blamed == std::vector<std::vector<double>>(3, {1, 2, 0}));
}

TEST_CASE("uneven steps make no straggler, and one slow rank of 64 does") {
  namespace ranks = tv::detail::ranks;
  for (const double factor : {1.0, 2.5}) {
    std::mt19937 random(1);
    std::vector<ranks::stopwatch> watches(64, {1.5, 1e-3});
    std::uint64_t now = 0;
    std::vector<std::uint32_t> named;
    for (int step = 0; step < 500; ++step) {
      constexpr std::uint64_t whole = 10'000'000'000;
      now += whole;
      ranks::pace all;
      ranks::straggler slow;
      for (std::uint32_t rank = 0; rank < 64; ++rank) {
        const double stall = random() % 20 == 0 ? 10 : 1;
        const double busy =
            1e8 * std::lognormal_distribution(0.0, 0.3)(random) * stall * (rank == 40 ? factor : 1);
        watches[rank].add(
            {tv::activity_kind::collective, "", whole - static_cast<std::uint64_t>(busy)});
        slow.merge(watches[rank].confession(rank));
        all.merge(watches[rank].lap(now));
      }
      for (ranks::stopwatch& each : watches) {
        each.compare(all);
      }
      named.insert(named.end(), slow.ranks, slow.rank);
    }
    CHECK(named.empty() == (factor == 1));
    CHECK(std::ranges::all_of(named, [](std::uint32_t rank) { return rank == 40; }));
  }
}

TEST_CASE("records merge to the same verdict in any order") {
  namespace ranks = tv::detail::ranks;
  std::mt19937 random(3);
  for (int round = 0; round < 50; ++round) {
    std::vector<ranks::head> heads(9);
    for (std::uint32_t rank = 0; rank < 9; ++rank) {
      heads[rank].step = ranks::spread<std::uint64_t>::of(random() % 3, rank);
      if (random() % 2 == 0 || rank == 8) {
        heads[rank].fault = {.probes = random() % 3, .rank = rank, .tied = 1, .ranks = 1};
      }
    }
    const auto probes = [](const ranks::head& each) {
      return each.fault.ranks != 0 ? each.fault.probes : 9;
    };
    const auto step = [](const ranks::head& each) { return each.step.low.value; };
    const ranks::head first = std::ranges::min(heads, {}, probes);
    const auto tied = std::ranges::count(heads, first.fault.probes, probes);
    const ranks::head ahead = std::ranges::max(heads, {}, step);
    const auto level = std::ranges::count(heads, step(ahead), step);
    while (heads.size() > 1) {
      std::ranges::shuffle(heads, random);
      heads.front().merge(heads.back());
      heads.pop_back();
    }
    CHECK(heads[0].fault.rank == first.fault.rank);
    CHECK(heads[0].fault.tied == tied);
    CHECK(heads[0].step.high.rank == ahead.step.high.rank);
    CHECK(heads[0].step.high.count == level);
  }
}

TEST_CASE("with rank_check off, attaching makes no collective") {
  tv::pipeline<tv::backend::raw, tv::when<false, tv::rank_check>> debug{tv::rank_check{}};
  thread_ranks ranks(1);
  ranks.run([&](const thread_ranks::group& group) {
    auto watch = tv::attach(debug, group);
    static_assert(std::is_empty_v<decltype(watch)>);
    debug.end_step();
  });
  CHECK(ranks.rounds[0] == 0);
}
