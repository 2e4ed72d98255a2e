#include <cstddef>
#include <cstdio>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/hooks.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"
#include "support/poison.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using namespace fixture;

namespace {

using verb = tv::debug_action::verb;

struct hooked {
  explicit hooked(const tv::debug_config& config = {}, const tv::limits& bounds = {},
                  const tv::hooks& settings = {})
      : debug{log.sink(), config, bounds, settings} {}

  captured_log log;
  tv::pipeline<tv::backend::raw, tv::hooks> debug;
  tv::hooks::state& hooks = debug.get<tv::hooks>();
};

tv::debug_hook hook(std::string id, tv::trigger_condition condition = {},
                    std::vector<tv::debug_action> actions = {{verb::log_warning}}) {
  return {std::move(id), tv::hook_type::operation, "*", std::move(condition), std::move(actions)};
}

} // namespace

TEST_CASE("a hook's type and pattern select its probes") {
  const std::pair<tv::hook_type, std::size_t> cases[] = {{tv::hook_type::forward, 1},
                                                         {tv::hook_type::gradient, 2},
                                                         {tv::hook_type::backward, 3},
                                                         {tv::hook_type::parameter_update, 4},
                                                         {tv::hook_type::operation, 7}};
  for (const auto& [type, expected] : cases) {
    hooked run;
    REQUIRE(run.hooks.add({"h", type, "fc?", {}, {{verb::log_warning}}}).empty());
    run.debug.activation("fc1", clean);
    run.debug.activation("head", clean);
    for (const char* name : {"fc1", "fc2", "fc1.weight", "head"}) {
      run.debug.gradient(name, clean);
    }
    for (const char* name : {"fc1", "fc2", "fc3", "fc4", "fc1.weight"}) {
      run.debug.parameter(name, clean);
    }
    CHECK(run.hooks.list().at(0).triggers == expected);
    CHECK(run.log.messages.size() == expected);
  }
}

TEST_CASE("each condition fires at its own probe, and gives its evidence") {
  const std::pair<tv::trigger_condition, const char*> cases[] = {
      {tv::trigger::on_nan{}, R"("nan" set off hook "h": NaN in 1 of 6 values.)"},
      {tv::trigger::on_inf{}, R"("inf" set off hook "h": infinity in 1 of 6 values.)"},
      {tv::trigger::on_gradient_explosion{10}, "its L2 norm 50 is above 10."},
      {tv::trigger::on_value_range{0, 200}, "from -1 to 1, outside [0, 200]."},
      {tv::trigger::on_shape_mismatch{}, "its shape is [2, 3], and was [6]."},
      {tv::trigger::on_iteration{1}, "step 1: activation \"x\""},
      {tv::trigger::custom{"abs_max > 100 and step >= 2"}, "step 2: gradient \"large\""}};
  for (const auto& [condition, expected] : cases) {
    hooked run;
    REQUIRE(run.hooks.add(hook("h", condition)).empty());
    run.debug.loss_scale(4);
    run.debug.activation("x", clean);
    run.debug.activation("nan", poisoned(), {.intermediate = true}); // as an engine's op is
    run.debug.activation("inf", poisoned(poison::positive_infinity));
    run.debug.activation("mask", poisoned(poison::negative_infinity),
                         {.expected = tv::expect::negative_infinity});
    run.debug.activation("signed", std::vector<float>{-1, 1});
    run.debug.gradient("scaled", std::vector<float>{39});
    run.debug.activation("large", std::vector<float>{200});
    run.debug.end_step();
    run.debug.activation("x", tv::view(clean.data(), {2, 3}));
    run.debug.end_step();
    run.debug.gradient("large", std::vector<float>{200});
    INFO(expected);
    CHECK(run.log.messages.size() == 1);
    CHECK(run.log.count(expected) == 1);
  }
}

TEST_CASE_METHOD(hooked, "hooks run in the order of insertion, until paused or removed") {
  REQUIRE(hooks.add(hook("z")).empty());
  REQUIRE(hooks.add(hook("a")).empty());
  debug.activation("x", clean);
  CHECK(contains(log.messages.at(0), "\"z\""));
  CHECK(contains(log.messages.at(1), "\"a\""));
  CHECK(hooks.set_active("z", false));
  CHECK(hooks.remove("a"));
  CHECK_FALSE(hooks.remove("a"));
  CHECK_FALSE(hooks.set_active("a", true));
  debug.activation("x", clean);
  CHECK(log.messages.size() == 2);
  CHECK_FALSE(hooks.list().at(0).hook.active);
}

TEST_CASE_METHOD(hooked, "a hook that cannot work is refused with the reason") {
  REQUIRE(hooks.add(hook("taken")).empty());
  const std::pair<tv::debug_hook, const char*> cases[] = {
      {hook("taken"), "another hook has that id"},
      {hook(""), "no id"},
      {hook("h", {}, {}), "no actions"},
      {hook("h", tv::trigger::custom{"max >"}), "in \"max >\", expected a number"},
      {hook("h", tv::trigger::custom{"max"}), "compare it"},
      {hook("h", tv::trigger::custom{"median > 1"}), "\"median\" is not one of"},
      {hook("h", tv::trigger::custom{std::string(9999, '(')}), "longer than"},
      {hook("h", tv::trigger::on_value_range{2, 1}), "min no greater than max"},
      {hook("h", tv::trigger::on_gradient_explosion{-1}), "threshold"},
      {hook("h", {}, {{verb::log_tensor, "x"}}), "take an argument"},
      {hook("h", {}, {{verb::capture_stack_trace}}), "tv::stack_trace"}};
  for (const auto& [bad, expected] : cases) {
    CHECK(contains(hooks.add(bad), expected));
  }
  CHECK(hooks.list().size() == 1);
}

TEST_CASE("a configuration's hooks are loaded, and a bad one is reported once") {
  hooked run({.hooks = {hook("bad", {}, {}), hook("good", tv::trigger::on_nan{})}});
  run.debug.activation("x", clean);
  CHECK(run.log.count("Hook \"bad\" was not added: it has no actions.") == 1);
  run.debug.activation("x", poisoned());
  CHECK(run.log.messages.size() == 2);
  CHECK(run.log.count("set off hook \"good\"") == 1);
}

TEST_CASE("a hook can run all eight actions") {
  const scratch_directory folder;
  std::FILE* const input = std::tmpfile();
  std::FILE* const output = std::fopen((folder / "said").c_str(), "w");
  std::fputs("into\neval count + 1000\nexit\n", input);
  REQUIRE(std::fseek(input, 0, SEEK_SET) == 0);
  const auto all = hook("all", tv::trigger::on_nan{},
                        {{verb::log_warning, "my words"},
                         {verb::log_tensor},
                         {verb::analyze_tensor},
                         {verb::save_tensor, "kept"},
                         {verb::visualize_tensor},
                         {verb::capture_stack_trace},
                         {verb::break_interactive},
                         {verb::stop_execution}});
  hooked run({.output_dir = folder / "out", .hooks = {all}}, {},
             {.prompt = {.input = input, .output = output},
              .stack_trace = [](std::size_t) { return std::string("the frames"); }});
  CHECK(run.debug.activation("x", poisoned()).stop);
  run.debug.activation("next", std::vector<float>{1, 2});
  std::fclose(input);
  std::fclose(output);

  for (const char* part : {"set off", "my words", "From index", "median", "N NaN", "the frames"}) {
    CHECK(run.log.count(part) == 1);
  }
  CHECK(folder.files() == std::set<std::string>{"said", "out/kept/step-0_activation_x.npy",
                                                "out/incidents/step-0_activation_x.png"});
  CHECK(contains(contents_of(folder / "said"), "1002"));
}

TEST_CASE("hooks obey enable_visualization and statistics_only") {
  hooked run({.enable_visualization = false,
              .statistics_only = true,
              .hooks = {hook("h", tv::trigger::on_value_range{0, 1},
                             {{verb::visualize_tensor}, {verb::log_warning}})}});
  run.debug.activation("x", std::vector<float>(6, 7777));
  run.debug.activation("y", std::vector<float>(1, 7777));
  CHECK(run.log.count("enable_visualization is false") == 1);
  CHECK(run.log.count("from 7680 to 7680") == 1);
  CHECK(run.log.count("from (withheld)") == 1);
}

TEST_CASE("each hook has its own rate limit, which never holds back a stop") {
  hooked run(
      {.hooks = {hook("busy", {}, {{verb::stop_execution}}), hook("rare", tv::trigger::on_nan{})}},
      {.max_actions_per_minute = 2});
  for (int probe = 0; probe < 5; ++probe) {
    CHECK(run.debug.activation("x", clean).stop);
    run.debug.resume();
  }
  run.debug.activation("x", poisoned());
  CHECK(run.log.count("set off hook \"busy\"") == 2);
  CHECK(run.log.count("max_actions_per_minute") == 1);
  CHECK(run.log.count("set off hook \"rare\"") == 1);
  CHECK(run.hooks.list().at(0).triggers == 6);
  CHECK(run.hooks.list().at(0).withheld == 4);
}

TEST_CASE_METHOD(hooked, "hooks come and go while another thread probes") {
  REQUIRE(hooks.add(hook("steady")).empty());
  std::thread prober([&] {
    for (int probe = 0; probe < 500; ++probe) {
      debug.activation("x", clean);
    }
  });
  int changes = 0;
  for (int round = 0; round < 500; ++round) {
    changes += hooks.add(hook("brief")).empty() && hooks.remove("brief") ? 1 : 0;
  }
  prober.join();
  CHECK(changes == 500);
  CHECK(hooks.list().at(0).triggers == 500);
}
