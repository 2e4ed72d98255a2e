#include <array>
#include <type_traits>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"
#include "support/poison.hpp"

namespace tv = tensorvigil;
using namespace fixture;

namespace {

constexpr tv::debug_flags no_flags{false, false, false, false, false, false};

constexpr tv::debug_flags only(bool tv::debug_flags::* flag, tv::debug_flags flags = no_flags) {
  flags.*flag = true;
  return flags;
}

/// Whether the flags select just these policies. It reads the plan, as running it would take a
/// minute to compile for each flag.
template <tv::debug_flags Flags, class... Policies>
constexpr bool selects_just() {
  using found = typename tv::detail::composition<tv::preset::select<Flags>>::type::policies;
  return found::size == sizeof...(Policies) && (found::template contains<Policies> && ...);
}

using tv::act::log_tensor;
using tv::act::log_warning;
namespace detect = tv::detect;

} // namespace

TEST_CASE("each flag selects the documented features") {
  using flags = tv::debug_flags;
  STATIC_CHECK(std::is_empty_v<tv::pipeline<tv::backend::raw, tv::preset::select<no_flags>>>);
  STATIC_CHECK(selects_just<only(&flags::enable_tensor_inspection), log_warning, log_tensor,
                            detect::non_finite, detect::shape_conflict, detect::numeric_instability,
                            tv::collect::flight_recorder, tv::collect::debug_info>());
  STATIC_CHECK(selects_just<only(&flags::enable_gradient_debugging), log_warning, log_tensor,
                            detect::exploding_gradient, detect::vanishing_gradient,
                            detect::missing_gradient, detect::accumulating_gradient,
                            detect::loss_scaler, tv::collect::gradient_flow>());
  STATIC_CHECK(selects_just<only(&flags::enable_model_diagnostics), log_warning, log_tensor,
                            detect::dead_units, detect::saturated_units, detect::duplicate_units,
                            detect::parameter_updates, detect::training_dynamics,
                            detect::overfitting, detect::slowdown, detect::failed_check>());
  STATIC_CHECK(selects_just<only(&flags::enable_memory_profiling), log_warning, log_tensor,
                            detect::memory_leak>());
  STATIC_CHECK(
      selects_just<only(&flags::enable_visualization, only(&flags::enable_memory_profiling)),
                   log_warning, log_tensor, tv::act::visualize_tensor, detect::memory_leak>());
  STATIC_CHECK(selects_just<only(&flags::enable_computation_graph_analysis)>());
}

TEST_CASE("past the rate limit, findings are recorded and stop, but are not logged") {
  captured_log log;
  const tv::pipeline<tv::backend::raw, tv::preset::guard,
                     tv::on<detect::non_finite, tv::act::stop_execution>>
      debug{log.sink(), tv::limits{.max_actions_per_minute = 3}};
  for (int id = 0; id < 10; ++id) {
    CHECK(debug.scope(id).activation("fc", poisoned(poison::nan)).stop);
  }
  CHECK(log.count("NaN among") == 3);
  CHECK(log.count("max_actions_per_minute") == 1);
  CHECK(debug.snapshot().findings.size() == 10);
  CHECK(debug.snapshot().actions_withheld == 7);
}

TEST_CASE("the rate limit begins anew each minute, and when the clock is set back") {
  using answer = tv::detail::rate_limiter::answer;
  tv::detail::rate_limiter limiter;
  CHECK(limiter.ask(1, 1000) == answer::allowed);
  CHECK(limiter.ask(1, 1001) == answer::first_refusal);
  CHECK(limiter.ask(1, 1059) == answer::refused);
  CHECK(limiter.ask(1, 1060) == answer::allowed);
  CHECK(limiter.ask(1, 5) == answer::allowed);
}

TEST_CASE("a consequence folds into its cause, unless its detector can stop the run") {
  const auto spike = [](const auto& debug) {
    for (int step = 0; step <= 50; ++step) {
      debug.loss(step < 50 ? 1 : 20);
      debug.gradient("w", std::array{step < 50 ? 1.F : 500.F});
      debug.end_step();
    }
    return debug.snapshot();
  };
  using both = tv::features<detect::training_dynamics, detect::exploding_gradient>;
  CHECK(spike(tv::pipeline<tv::backend::raw, both>{}).findings.size() == 1);
  const tv::run_snapshot stopping =
      spike(tv::pipeline<tv::backend::raw, both,
                         tv::on<detect::exploding_gradient, tv::act::stop_execution>>{});
  CHECK(stopping.findings.size() == 2);
  CHECK(stopping.stopped);
}

TEST_CASE("whole numbers among a run's facts keep their digits") {
  const tv::pipeline<tv::backend::raw, tv::preset::guard> debug;
  debug.run_info("seed", 12345678901234567891U);
  debug.run_info("offset", -100000);
  debug.run_info("resumed", true);
  const auto facts = debug.snapshot().run_info;
  CHECK(facts.at(0).value == "12345678901234567891");
  CHECK(facts.at(1).value == "-100000");
  CHECK(facts.at(2).value == "true");
}
