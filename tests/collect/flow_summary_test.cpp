#include <array>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/gradient_flow.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/poison.hpp"

namespace tv = tensorvigil;
using namespace fixture;
using Catch::Matchers::ContainsSubstring;
using enum tv::gradient_health;

namespace {

using flow_pipeline = tv::pipeline<tv::backend::raw, tv::collect::gradient_flow>;
using names = std::vector<std::string>;

/// Steps in which the layers "l9", "l10", ... have these norms.
void run(flow_pipeline& debug, int steps, std::initializer_list<double> norms) {
  for (int step = 0; step < steps; ++step) {
    int layer = 9;
    for (const double norm : norms) {
      debug.gradient("l" + std::to_string(layer++) + ".weight", std::array{norm});
    }
    debug.end_step();
  }
}

tv::gradient_flow_summary summary_of(flow_pipeline& debug) {
  return debug.get<tv::collect::gradient_flow>().result();
}

} // namespace

TEST_CASE("a converging run is healthy whatever the scale of its loss") {
  for (const double scale : {1e-12, 1.0, 1e9}) {
    flow_pipeline debug;
    run(debug, 1, {0, 0, scale}); // behind a layer that starts at zero
    run(debug, 5, {1e-8 * scale, 1e-8 * scale, scale});
    for (int step = 0; step < 200; ++step) {
      const double size = scale * std::pow(0.92, step);
      debug.gradient("before_norm.bias", std::array{1e-9 * size});
      run(debug, 1, {0.01 * size, 0.3 * size, size});
    }
    CHECK(summary_of(debug).overall_health == healthy);
    CHECK(summary_of(debug).recommendations.size() == 1);
  }
}

TEST_CASE("layers far below the others vanish, and are listed in model order") {
  flow_pipeline debug;
  run(debug, 4, {1e-9, 1e-6, 1e-3, 1});
  const auto summary = summary_of(debug);
  CHECK(summary.layers_with_vanishing_grads == names{"l9", "l10"});
  CHECK(summary.layers_with_exploding_grads.empty());
  CHECK(summary.overall_health == problems_detected);
  REQUIRE(summary.recommendations.size() == 3);
  CHECK_THAT(summary.recommendations[0], ContainsSubstring(R"("l10" (norm 1e-06 at step 0)"));
}

TEST_CASE("a model whose gradients all collapse vanishes from the third step") {
  flow_pipeline debug;
  run(debug, 20, {1, 1});
  run(debug, 3, {1e-8, 0});
  CHECK(summary_of(debug).flagged_steps == 1);
  CHECK(summary_of(debug).layers_with_vanishing_grads == names{"l9", "l10"});
  CHECK(summary_of(debug).overall_health == minor_issues);
}

TEST_CASE("an explosion is remembered after its frame is evicted, and blames no other layer") {
  flow_pipeline debug{tv::debug_config{.max_gradient_history = 2}};
  run(debug, 5, {1, 1});
  run(debug, 1, {1, 1e8});
  run(debug, 5, {1, 1});
  const auto summary = summary_of(debug);
  CHECK(debug.get<tv::collect::gradient_flow>().frames().size() == 2);
  CHECK(summary.total_steps == 11);
  CHECK(summary.layers_with_exploding_grads == names{"l10"});
  CHECK(summary.layers_with_vanishing_grads.empty());
  CHECK(summary.overall_health == problems_detected);
  CHECK_THAT(summary.recommendations.at(0), ContainsSubstring("norm 1e+08 at step 5"));
}

TEST_CASE("a layer that is huge from the start explodes") {
  flow_pipeline debug;
  run(debug, 3, {1, 1e7, 2});
  CHECK(summary_of(debug).layers_with_exploding_grads == names{"l10"});
  CHECK(summary_of(debug).layers_with_vanishing_grads.empty());
  CHECK(summary_of(debug).overall_health == critical);
}

TEST_CASE("a non-finite gradient is critical unless a loss scaler skipped its step") {
  for (const bool skipped : {false, true}) {
    flow_pipeline debug;
    debug.loss_scale(1024);
    run(debug, 9, {1});
    debug.gradient("l9.weight", poisoned());
    debug.end_step({.skipped = skipped});
    CHECK(debug.get<tv::collect::gradient_flow>().frames().back().layers.at(0).is_exploding);
    CHECK(summary_of(debug).overall_health == (skipped ? healthy : critical));
    CHECK(summary_of(debug).scaler_overflows == (skipped ? 1 : 0));
  }
}

TEST_CASE("fixed thresholds are strict, and replace the relative rules") {
  flow_pipeline debug{
      tv::collect::gradient_flow{.vanishing_threshold = 0.25, .exploding_threshold = 1e9}};
  run(debug, 1, {0.125, 0.25, 1e9, 2e9});
  CHECK(summary_of(debug).layers_with_vanishing_grads == names{"l9"});
  CHECK(summary_of(debug).layers_with_exploding_grads == names{"l12"});
  CHECK(summary_of(debug).recommendations.size() == 5);
  CHECK_FALSE(tv::collect::gradient_flow{.exploding_threshold = -1}.problem().empty());
}

TEST_CASE("with statistics only, a frame holds no gradient's value") {
  flow_pipeline debug{tv::limits{.statistics_only = true}};
  debug.gradient("wide", std::array{0.0, 0.0, 0.0, 1234.5});
  debug.gradient("tiny", std::array{1234.5});
  debug.end_step();
  const auto& layers = debug.get<tv::collect::gradient_flow>().frames().at(0).layers;
  CHECK(layers.at(0).max_abs_grad == 1216);
  CHECK(layers.at(0).grad_norm == 1216);
  CHECK(layers.at(1).finite_count == 0);
  CHECK(summary_of(debug).overall_health == healthy);
}
