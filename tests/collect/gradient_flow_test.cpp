#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/gradient_flow.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/poison.hpp"

namespace tv = tensorvigil;
using namespace fixture;
using Catch::Approx;

namespace {

using flow_pipeline = tv::pipeline<tv::backend::raw, tv::collect::gradient_flow>;

struct flowing {
  flow_pipeline debug;
  const tv::collect::gradient_flow::state& flow = debug.get<tv::collect::gradient_flow>();

  std::vector<tv::layer_gradient_info> end_step() {
    debug.end_step();
    REQUIRE_FALSE(flow.frames().empty());
    return flow.frames().back().layers;
  }
};

} // namespace

TEST_CASE_METHOD(flowing, "gradient_flow pools a layer's weight and bias") {
  debug.gradient("fc1.weight", std::array{3.0F, -4.0F, 0.0F});
  debug.gradient("fc1.bias", std::array{-12.0F});
  debug.gradient("fc2.weight", std::array{26.0});
  const auto layers = end_step();

  REQUIRE(layers.size() == 2);
  CHECK(layers[0].name == "fc1");
  CHECK(layers[0].grad_norm == Approx(13));
  CHECK(layers[0].mean_abs_grad.value() == Approx(19.0 / 4));
  CHECK(layers[0].max_abs_grad == 12);
  CHECK(layers[0].finite_count == 4);
  CHECK(layers[0].flow_intensity == Approx(0.5));
  CHECK(layers[1].flow_intensity == 1);
}

TEST_CASE_METHOD(flowing, "gradient_flow measures vanishing and exploding magnitudes") {
  for (const float size : {1e-30F, 1e30F}) {
    debug.gradient("w", std::vector<float>(400, -size));
    const tv::layer_gradient_info layer = end_step().at(0);
    CHECK(layer.grad_norm / size == Approx(20));
    CHECK(layer.mean_abs_grad.value() / size == Approx(1));
  }
}

TEST_CASE_METHOD(flowing, "gradient_flow lists layers in the order of the forward pass") {
  for (const char* name : {"stem", "blocks.0", "head"}) {
    debug.activation(name, clean);
  }
  for (const char* name : {"unseen.weight", "head.weight", "blocks.0.weight", "stem.weight"}) {
    debug.gradient(name, clean);
  }
  std::vector<std::string> names;
  for (const auto& layer : end_step()) {
    names.push_back(layer.name);
  }
  CHECK(names == std::vector<std::string>{"stem", "blocks.0", "head", "unseen"});
}

TEST_CASE_METHOD(flowing, "gradient_flow keeps the last micro-batch, without the loss scale") {
  debug.loss_scale(1024);
  debug.gradient("w", std::array{1e6F});
  debug.gradient("w", std::array{3072.0F, -4096.0F});
  const tv::layer_gradient_info layer = end_step().at(0);
  CHECK(layer.grad_norm == Approx(5));
  CHECK(layer.mean_abs_grad.value() == Approx(3.5));
  CHECK(layer.max_abs_grad == 4);
}

TEST_CASE_METHOD(flowing, "gradient_flow covers the finite values and counts the others") {
  debug.gradient("w", poisoned(poison::nan, 5));
  debug.end_step({.skipped = true});
  const tv::gradient_frame& frame = flow.frames().at(0);
  CHECK(frame.skipped);
  CHECK(frame.layers.at(0).grad_norm == Approx(std::sqrt(55.0)));
  CHECK(frame.layers.at(0).mean_abs_grad.value() == Approx(3));
  CHECK(frame.layers.at(0).non_finite_count == 1);
}

TEST_CASE_METHOD(flowing, "gradient_flow gives zero gradients no intensity") {
  debug.gradient("w", six_floats{});
  CHECK(end_step().at(0).flow_intensity == 0);
}

TEST_CASE_METHOD(flowing, "gradient_flow has no frame for a step with no gradients") {
  debug.gradient("w", clean);
  debug.end_step();
  debug.parameter("w", clean);
  debug.end_step();
  CHECK(flow.frames().size() == 1);
}

TEST_CASE("gradient_flow keeps the latest frames, or all") {
  for (const unsigned max_frames : {3U, 0U}) {
    flow_pipeline debug{tv::collect::gradient_flow{max_frames}};
    for (int step = 0; step < 300; ++step) {
      debug.gradient("w", clean);
      debug.end_step();
    }
    const auto& flow = debug.get<tv::collect::gradient_flow>();
    CHECK(flow.total_steps() == 300);
    CHECK(flow.frames().size() == (max_frames == 0 ? 300 : 3));
    CHECK(flow.frames().back().step == 299);
  }
}
