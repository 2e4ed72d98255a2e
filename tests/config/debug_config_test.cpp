#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/config/debug_config.hpp>

#include "support/poison.hpp"
#include "support/stopping_guard.hpp"

namespace tv = tensorvigil;
using namespace fixture;

namespace {

/// Notes the steps that got the costly statistics.
struct sampled_steps {
  static constexpr auto kind = tv::policy_kind::collector;
  static constexpr auto group = tv::feature_group::model_diagnostics;

  std::vector<std::uint64_t> steps;

  void on_step(const tv::step_event& event) {
    if (event.run.sampled) {
      steps.push_back(event.run.step);
    }
  }
};

using debugger = tv::pipeline<tv::backend::raw, tv::preset::guard, sampled_steps>;

std::vector<std::uint64_t> steps_sampled_with(const tv::debug_config& config) {
  debugger debug{config};
  for (int step = 0; step < 640; ++step) {
    debug.end_step();
  }
  return debug.get<sampled_steps>().steps;
}

} // namespace

TEST_CASE("a default that was given differs from one that was not") {
  const tv::debug_config given{.max_tracked_tensors = 1000};
  CHECK(given != tv::debug_config{});
  CHECK(given.max_tracked_tensors == 1000U);
  CHECK(tv::debug_config{}.max_tracked_tensors == 1000U);
}

TEST_CASE("a problem names the key, what it takes and what it has") {
  const auto problem = [](const tv::debug_config& config) { return config.problem(); };
  CHECK(problem({}).empty());
  CHECK(problem({.sampling_rate = 1.5}) == "sampling_rate must be a number from 0 to 1, not 1.5.");
  CHECK(contains(problem({.sampling_rate = as_double(poison::nan)}), "not NaN"));
  CHECK(contains(problem({.output_dir = "C:\temp"}), "output_dir must be a path"));
  CHECK(problem({.training_dynamics_config = {.moving_average_window = 0}}) ==
        "training_dynamics_config.moving_average_window must be a whole number, 1 or more, not 0.");
  CHECK(contains(problem({.hooks = {{}, {.condition = tv::trigger::on_value_range{2, 1}}}}),
                 "hooks[1].condition.OnValueRange must have a min that is at most its max"));
  CHECK(contains(problem({.hooks = {{.hook_id = "a"}, {.hook_id = "a"}}}), "hooks[1] must have"));
  CHECK(contains(problem({.hooks = {{.actions = {{.argument = "x"}}}}}), "takes no argument"));
}

TEST_CASE("a changed setting that no feature reads is named once") {
  const tv::debug_config config{.training_dynamics_config = {.moving_average_window = 5},
                                .distributed_debugging_config = tv::distributed_debug_config{
                                    .communication_timeout_secs = 5, .enable_consensus = false}};
  CHECK(tv::debug_config{}.without_effect().empty());
  CHECK(config.without_effect() ==
        std::vector<std::string>{"distributed_debugging_config.enable_consensus"});
  captured_log log;
  const debugger debug{config, log.sink()};
  CHECK(log.count("enable_consensus, which no feature reads") == 1);
}

TEST_CASE("a part leaves alone what it does not set, at any depth") {
  tv::transformer_debug_config settings{.enable_layer_analysis = false};
  settings.attention_config.max_heads_to_analyze = 3;
  tv::transformer_debug_config given{.max_layers_to_analyze = 5};
  given.attention_config.attention_threshold = 0.5;
  tv::detail::overlay(settings, given);
  CHECK(!settings.enable_layer_analysis);
  CHECK(settings.max_layers_to_analyze == 5);
  CHECK(settings.attention_config.max_heads_to_analyze == 3);
  CHECK(settings.attention_config.attention_threshold == 0.5);
}

TEST_CASE("settings for an analysis that is not compiled in name what to add") {
  captured_log log;
  const debugger debug{
      tv::debug_config{.graph_analysis_config = {.enable_flop_analysis = false},
                       .neural_network_debugging_config = tv::transformer_debug_config{}},
      log.sink()};
  CHECK(log.messages.size() == 2);
  CHECK(log.count("Add tv::graph_analysis") == 1);
  CHECK(log.count("Add tv::attention_analysis") == 1);
}

TEST_CASE("a flag switches off its own features and no others") {
  debugger without_inspection{tv::debug_config{.enable_tensor_inspection = false}};
  CHECK_FALSE(without_inspection.activation("x", poisoned()).alarm);
  without_inspection.end_step();
  CHECK(without_inspection.get<sampled_steps>().steps.size() == 1);

  captured_log log;
  debugger without_diagnostics{tv::debug_config{.enable_model_diagnostics = false}, log.sink()};
  CHECK(without_diagnostics.activation("x", poisoned()).alarm);
  without_diagnostics.end_step();
  CHECK(without_diagnostics.get<sampled_steps>().steps.empty());
}

TEST_CASE("only what was asked for, and compiled out, is named") {
  captured_log log;
  const debugger quiet{tv::debug_config{}, log.sink()};
  CHECK(log.messages.empty());
  const debugger asked{tv::debug_config{.enable_tensor_inspection = true,
                                        .enable_gradient_debugging = true,
                                        .enable_visualization = false,
                                        .hooks = {{.hook_id = "a"}}},
                       log.sink()};
  CHECK(log.count("asks for enable_gradient_debugging, which is not compiled") == 1);
  CHECK(log.count("asks for hooks, which is not compiled") == 1);
  CHECK(log.messages.size() == 2);
}

TEST_CASE("max_tracked_tensors overrides the limits if it is given, and the check goes on") {
  for (const bool given : {false, true}) {
    captured_log log;
    debugger debug{given ? tv::debug_config{.max_tracked_tensors = 2} : tv::debug_config{},
                   tv::limits{.max_sites = 4}, log.sink()};
    for (int site = 0; site < 6; ++site) {
      debug.activation(std::to_string(site), clean);
    }
    CHECK(debug.activation("late", poisoned()).alarm);
    CHECK(debug.snapshot().sites.size() == (given ? 2U : 4U));
    CHECK(debug.snapshot().untracked_probes == (given ? 5U : 3U));
  }
}

TEST_CASE("sampling_rate picks that share of the steps, and the same ones in every run") {
  const std::vector<std::uint64_t> quarter = steps_sampled_with({.sampling_rate = 0.25});
  CHECK(quarter.size() == 160);
  CHECK(quarter == steps_sampled_with({.sampling_rate = 0.25}));
  CHECK(steps_sampled_with({}).size() == 640);
  CHECK(steps_sampled_with({.sampling_rate = 0}).empty());

  captured_log log;
  debugger never{tv::debug_config{.sampling_rate = 0}, log.sink()};
  CHECK(never.activation("x", poisoned()).alarm);
}

TEST_CASE("a configuration with a problem is logged, and switches nothing off") {
  captured_log log;
  debugger debug{tv::debug_config{.enable_tensor_inspection = false, .sampling_rate = 2},
                 log.sink()};
  CHECK(log.count("not used: sampling_rate must be") == 1);
  CHECK(debug.activation("x", poisoned()).alarm);
}
