#include <chrono>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;
using fixture::contains;
using floats = std::vector<float>;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Sees layers only.
struct layer_list {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr tv::need needs = tv::need::histogram;

  std::vector<std::string> names;
  std::vector<std::uint64_t> sampled_steps;

  void on_tensor(const tv::tensor_event& event) {
    names.emplace_back(event.site.name);
    if (event.stats.has(tv::need::histogram)) {
      sampled_steps.push_back(event.run.step);
    }
  }
};

using watcher =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite>, layer_list, tv::overhead_budget>;

constexpr tv::overhead_budget no_limit{1e12};

struct scripted final : tv::explainer {
  tv::explanation answer;
  mutable int asked = 0;

  [[nodiscard]] tv::explanation explain(const tv::op_output& /*output*/) const override {
    ++asked;
    return answer;
  }
};

struct last_probe final : tv::step_hook {
  tv::probe debug;
  float value = 1;

  tv::verdict before_end(tv::step_outcome /*outcome*/) override {
    return debug.parameter("w", tv::view(&value, {}));
  }
};

} // namespace

TEST_CASE("an intermediate is checked, and shown only to the policies that ask for such") {
  const watcher debug{no_limit};
  debug.activation("layer", floats{1});
  debug.activation("inner", floats{1}, {.intermediate = true});
  CHECK(debug.gradient("inner", floats{infinity}, {.intermediate = true}).alarm);
  CHECK(debug.get<layer_list>().names == std::vector<std::string>{"layer"});
}

TEST_CASE("an explainer is asked only about non-finite values, and its word is taken") {
  const watcher debug{no_limit};
  scripted why;
  why.answer = {tv::expect::negative_infinity, "It came from afar."};
  debug.activation("x", floats{1}, {.explainer = &why});
  CHECK(why.asked == 0);
  CHECK(!debug.activation("x", floats{-infinity}, {.explainer = &why}).alarm);
  CHECK(debug.activation("x", floats{infinity}, {.explainer = &why}).alarm);
  CHECK(debug.snapshot().findings.at(0).advice == "It came from afar.");
}

TEST_CASE("a hook probes within the step that is ending, until it is removed") {
  const watcher debug{no_limit};
  last_probe first;
  last_probe second;
  first.debug = second.debug = debug;
  debug.add_hook(first);
  debug.add_hook(second);
  CHECK(!debug.end_step().alarm);
  debug.remove_hook(first);
  second.value = infinity;
  CHECK(debug.end_step().alarm);
  debug.remove_hook(second);
  debug.end_step();
  CHECK(debug.get<layer_list>().names.size() == 3);
  CHECK(debug.snapshot().findings.at(0).step == 1);
}

TEST_CASE("watch_one_in can be changed while requests come") {
  const watcher debug{no_limit};
  const auto watched = [&](int requests) {
    int count = 0;
    for (int id = 0; id < requests; ++id) {
      const auto request = debug.scope(id);
      const bool alarm = request.activation("x", floats{infinity}).alarm;
      CHECK(tv::probe(request).interest().tensors == alarm);
      count += alarm ? 1 : 0;
    }
    return count;
  };
  CHECK(watched(4) == 4);
  debug.watch_one_in(4);
  CHECK(watched(12) == 3);
  debug.watch_one_in(0);
  CHECK(watched(5) == 0);
  CHECK(debug.snapshot().unwatched_requests == 14);
  CHECK(debug.interest().tensors);
  CHECK(!debug.interest().ops);
}

TEST_CASE("a budget that is overdrawn thins whole bursts, keeps the guard, and says so") {
  fixture::captured_log log;
  {
    watcher debug{tv::overhead_budget{1e-9}, log.sink()};
    for (int step = 0; step < 48; ++step) {
      CHECK(debug.activation("x", floats{1, step == 40 ? infinity : 2}).alarm == (step == 40));
      debug.end_step();
    }
    CHECK(debug.get<layer_list>().sampled_steps.size() == 16);
    CHECK(debug.get<tv::overhead_budget>().result().thinned_steps == 32);
    CHECK(debug.snapshot().unsampled_steps == 32);
  }
  CHECK(log.count("32 of 48 steps went without") == 1);
}

TEST_CASE("a budget samples again once the host has paid off the debt") {
  tv::overhead_budget::state account(tv::overhead_budget{100});
  tv::run_state run;
  REQUIRE(account.affords(run));
  account.charge(3'600'000'000'000);
  account.on_step({run, false});
  run.step = 16;
  CHECK(!account.affords(run));

  tv::overhead_budget::state other(tv::overhead_budget{100});
  REQUIRE(other.affords(run));
  other.charge(1'000'000);
  other.on_step({run, false});
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  other.on_step({run, false});
  CHECK(other.affords(run));
}
