#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/architecture_analysis.hpp>
#include <tensorvigil/analyze/attention_analysis.hpp>
#include <tensorvigil/analyze/behavior_analysis.hpp>
#include <tensorvigil/analyze/gpu_profile.hpp>
#include <tensorvigil/analyze/graph_analysis.hpp>
#include <tensorvigil/analyze/kernel_profile.hpp>
#include <tensorvigil/analyze/memory_profile.hpp>
#include <tensorvigil/analyze/op_lint.hpp>
#include <tensorvigil/analyze/precision_forecast.hpp>
#include <tensorvigil/collect/dump.hpp>
#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/hooks.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "stress/trace_census.hpp"
#include "support/captured_log.hpp"
#include "support/scratch_directory.hpp"
#include "support/tensors.hpp"

namespace {

using debugger =
    tv::pipeline<tv::backend::raw, tv::preset::everything,
                 tv::on<tv::detect::non_finite, tv::act::save_tensor, tv::act::stop_execution>,
                 tv::collect::trace, tv::collect::dump, tv::hooks, tv::overhead_budget,
                 tv::on<tv::architecture_analysis>, tv::on<tv::attention_analysis>,
                 tv::behavior_analysis, tv::on<tv::gpu_profile>, tv::graph_analysis,
                 tv::on<tv::kernel_profile>, tv::on<tv::memory_profile>, tv::on<tv::op_lint>,
                 tv::precision_forecast>;
using verb = tv::debug_action::verb;

constexpr std::size_t threads = 8;
constexpr std::size_t rounds = 48;
constexpr std::size_t requests = 2 * threads;
constexpr std::size_t max_sites = 200; // the new names pass it midway

/// Each request has a fault in every eighth round, and the pipeline's own steps in every sixteenth.
constexpr bool request_fails(std::size_t request, std::size_t round) {
  return (request + round) % 8 == 0;
}
constexpr bool pipeline_fails(std::size_t round) {
  return round % 16 == 5;
}
constexpr std::size_t faults = requests * rounds / 8 + rounds / 16;

/// One thread's work. It counts what it finds wrong, as Catch2's assertions are for one thread.
class worker {
public:
  worker(debugger& debug, std::size_t number) : debug_(debug), number_(number), random_(number) {}

  /// The request is moved to this thread, and on to the next.
  void serve(std::optional<debugger::scope_type>& slot, bool fails) {
    debugger::scope_type request = std::move(*slot);
    const std::vector<float> input = values(false);
    const std::vector<float> output = values(fails);
    request.allocated(output.data(), output.size() * sizeof(float));
    {
      const auto timer = request.time_op("hidden", "exp", {"input"});
    }
    request.activation("input", matrix(input));
    const tv::verdict seen = request.activation("hidden", matrix(output),
                                                tv::made_by("exp", {{"input", matrix(input)}}));
    const std::vector<float> even(64, 0.25F);
    request.activation("weights", tv::view(even.data(), {4, 4, 4}));
    request.freed(output.data());
    expect(seen.stop == fails && request.end_step().stop == fails);
    expect(!request.resume().stop);
    *slot = std::move(request);
  }

  /// All the threads make these calls in the pipeline's own step.
  void train(std::size_t round) {
    const tv::probe handle = debug_;
    const std::string layer = "layer" + std::to_string(number_);
    handle.activation("shared", matrix(values(pipeline_fails(round) && round % 7 == number_)));
    debug_.activation(layer + ".new" + std::to_string(round), matrix(values(false)));
    debug_.gradient(layer + ".weight", matrix(values(false)));
    debug_.parameter(layer + ".weight", matrix(values(false)));
    debug_.loss(1.0 / static_cast<double>(round + 1));
    debug_.run_info(layer, round);
    {
      const auto timer = debug_.time_activity(tv::activity_kind::copy_to_device, layer, 256, "gpu");
    }
    debug_.scope("brief").activation("input", matrix(values(false)));
  }

  /// All that is said to be safe while probes run. A hook is added and removed by turns.
  void look_on() {
    const tv::run_snapshot now = debug_.snapshot();
    expect(now.findings.size() >= findings_seen_ && now.sites.size() <= max_sites);
    findings_seen_ = now.findings.size();

    auto& hooks = debug_.get<tv::hooks>();
    const std::string id = "passing" + std::to_string(number_);
    hooked_ = !hooked_;
    if (hooked_) {
      expect(
          hooks.add({.hook_id = id, .pattern = "input", .actions = {{verb::log_tensor}}}).empty());
    } else {
      expect(hooks.set_active(id, false) && hooks.remove(id) && !hooks.list().empty());
    }
    debug_.watch_one_in(1);
    static_cast<void>(debug_.get<tv::architecture_analysis>().result());
    static_cast<void>(debug_.get<tv::attention_analysis>().result());
    static_cast<void>(debug_.get<tv::op_lint>().result());
  }

  /// Ends the round before, while the others are already at work.
  void end_step(std::size_t round) {
    const bool failed = pipeline_fails(round - 1);
    const bool stopped = debug_.end_step().stop;
    expect(stopped == failed || pipeline_fails(round));
    if (failed) {
      expect(!debug_.resume().stop);
    }
  }

  [[nodiscard]] int surprises() const {
    return surprises_;
  }

private:
  void expect(bool holds) {
    surprises_ += holds ? 0 : 1;
  }

  std::vector<float> values(bool with_nan) {
    std::vector<float> made(64);
    std::ranges::generate(made, [&] { return static_cast<float>(random_.bell()); });
    made[7] = with_nan ? std::numeric_limits<float>::quiet_NaN() : made[7];
    return made;
  }

  static tv::view matrix(const std::vector<float>& values) {
    return tv::view(values.data(), {8, 8});
  }

  debugger& debug_;
  std::size_t number_;
  oracle::random_source random_;
  std::size_t findings_seen_ = 0;
  bool hooked_ = false;
  int surprises_ = 0;
};

/// Gives how many verdicts and answers were not the expected ones.
int run_workers(debugger& debug) {
  std::vector<std::optional<debugger::scope_type>> open(requests);
  for (std::size_t id = 0; id < requests; ++id) {
    open[id] = debug.scope(id);
  }
  std::barrier next_round(threads);
  std::atomic<int> surprises = 0;
  const auto work = [&](std::size_t number) {
    worker self(debug, number);
    for (std::size_t round = 0; round < rounds; ++round) {
      if (round != 0 && round % threads == number) {
        self.end_step(round);
      }
      for (std::size_t id = (number + round) % threads; id < requests; id += threads) {
        self.serve(open[id], request_fails(id, round));
        self.look_on();
      }
      self.train(round);
      next_round.arrive_and_wait();
    }
    surprises += self.surprises();
  };
  {
    std::array<std::jthread, threads> pool;
    for (std::size_t number = 0; number < threads; ++number) {
      pool[number] = std::jthread(work, number);
    }
  }
  return surprises;
}

std::uint64_t probes_of(const tv::run_snapshot& seen, std::string_view name) {
  const auto site = std::ranges::find(seen.sites, name, &tv::site_record::name);
  return site == seen.sites.end() ? 0 : site->probes;
}

} // namespace

TEST_CASE("eight threads share one pipeline, and every count is exact") {
  const fixture::scratch_directory folder;
  const std::string trace = folder / "run.jsonl";
  constexpr std::size_t served = requests * rounds;
  constexpr std::size_t trained = threads * rounds;
  {
    fixture::captured_log log; // it has no lock
    const debugger* self = nullptr;
    const auto sink = [&](tv::severity /*level*/, std::string_view message) {
      log.messages.emplace_back(message);
      static_cast<void>(self != nullptr ? self->snapshot() : tv::run_snapshot());
    };
    debugger debug{
        tv::log_sink(sink),
        tv::limits{.max_sites = max_sites, .max_findings = 9999, .max_actions_per_minute = 9999},
        tv::collect::trace{trace},
        tv::act::save_tensor{folder / "saved"},
        tv::collect::dump{.directory = folder / "dump", .sites = "shared"},
        tv::attention_analysis{.weights = "weights"}};
    self = &debug;
    auto& hooks = debug.get<tv::hooks>();
    REQUIRE(hooks
                .add({.hook_id = "lasting",
                      .condition = tv::trigger::on_nan{},
                      .actions = {{verb::log_warning, "hooked"}}})
                .empty());

    CHECK(run_workers(debug) == 0);
    self = nullptr;

    const tv::run_snapshot seen = debug.snapshot();
    CHECK(seen.run.step == rounds - 1);
    CHECK(seen.sites.size() == max_sites);
    CHECK(seen.run_info.size() == threads);
    CHECK(probes_of(seen, "input") == served + trained);
    CHECK(probes_of(seen, "hidden") == served);
    CHECK(probes_of(seen, "shared") == trained);
    CHECK(probes_of(seen, "loss") == trained);
    CHECK(log.count("is beyond the limit of") == 1);

    std::set<std::pair<std::string, std::uint64_t>> places;
    for (const tv::finding& found : seen.findings) {
      if (found.kind == "non_finite") {
        CHECK(places.emplace(found.scope.value_or(""), found.step).second);
        CHECK((!found.scope || request_fails(std::stoul(*found.scope), found.step)));
      }
    }
    CHECK(places.size() == faults);
    CHECK(debug.get<tv::act::save_tensor>().saved() == faults);
    CHECK(debug.get<tv::collect::dump>().saved() == trained);
    CHECK(log.count("hooked") == faults);
    REQUIRE(hooks.list().size() == 1);
    CHECK(hooks.list()[0].triggers == faults);
  }
  const stress::trace_census recorded(trace);
  CHECK(recorded.error == stress::no_error);
  CHECK(recorded.tensors == 3 * served + 5 * trained);
  CHECK(recorded.steps.size() == served + rounds - 1);
  CHECK(recorded.faults.size() == faults);
}
