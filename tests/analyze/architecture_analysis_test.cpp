// Checkpoints are tested through the command, in tests/tools/test_architecture.py.
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/architecture_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using describer = tv::pipeline<tv::backend::raw, tv::architecture_analysis>;
using fixture::contains;

std::vector<float> distinct_values(std::size_t count) {
  std::vector<float> out(count);
  std::iota(out.begin(), out.end(), 2.0F);
  return out;
}

tv::architecture_result described(const describer& debug) {
  return debug.get<tv::architecture_analysis>().result();
}

/// Tells of an op as LibTorch does. A kernel becomes the shape of a weight.
void tell(describer& debug, std::string_view type, const std::vector<std::uintptr_t>& from,
          std::uintptr_t to, const std::vector<tv::op_attribute>& attributes = {},
          const tv::axes& weight = {}) {
  std::vector<tv::op_tensor> inputs(from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    inputs[i].storage = from[i];
  }
  if (!weight.empty()) {
    inputs.push_back({{tv::dtype::f32, weight}, 999, 0, tv::input_kind::weight});
  }
  const std::vector<std::string_view> names(inputs.size(), "input");
  const tv::op_tensor output{{}, to};
  const tv::op_details details{inputs, {&output, 1}, attributes};
  debug.op({.name = type, .type = type, .inputs = names, .details = &details});
}

/// Storage 1 holds the image, and then each block's output.
void tell_of_resnet18(describer& debug) {
  tell(debug, "conv2d", {1}, 2, {{"stride", "[2, 2]"}}, {64, 3, 7, 7});
  tell(debug, "max_pool2d", {2}, 1, {{"kernel_size", "[3, 3]"}, {"stride", "[2, 2]"}});
  for (int block = 0; block < 8; ++block) {
    const char* const stride = block != 0 && block % 2 == 0 ? "[2, 2]" : "[1, 1]";
    tell(debug, "conv2d", {1}, 2, {{"stride", stride}}, {8, 8, 3, 3});
    tell(debug, "relu_", {2}, 2);
    tell(debug, "conv2d", {2}, 3, {{"stride", "[1, 1]"}}, {8, 8, 3, 3});
    tell(debug, "conv2d", {1}, 4, {{"stride", stride}}, {8, 8, 1, 1});
    tell(debug, "add", {4, 3}, 1);
  }
  debug.end_step();
}

} // namespace

TEST_CASE("parameters count once, in their own dtypes, and apart from buffers", "[architecture]") {
  describer debug;
  const std::vector<float> table = distinct_values(40);
  const std::vector<float> copy = distinct_values(40);
  const std::vector<tv::bfloat16> gain(4, tv::bfloat16::nearest(1));
  for (int step = 0; step < 3; ++step) {
    debug.parameter("embed.weight", tv::view(table.data(), {10, 4}));
    debug.parameter("body.fc.weight", tv::view(copy.data(), {10, 4}));
    debug.parameter("body.norm.weight", tv::view(gain.data(), {4}), {.trainable = false});
    debug.parameter("body.norm.running_var", tv::view(gain.data(), {4}));
    debug.parameter("head.weight", tv::view(table.data(), {4, 10}, {1, 4}));
    debug.end_step();
  }
  const tv::architecture_result model = described(debug);
  const tv::module_size total = model.total.value_or(tv::module_size{});
  CHECK(total.parameters == 84);
  CHECK(total.bytes == 80U * 4 + 4 * 2);
  CHECK(total.frozen == 4);
  CHECK(total.buffer_values == 4);
  REQUIRE(model.ties.size() == 1); // equal values elsewhere in memory are no tie
  CHECK(model.ties[0].name == "head.weight");
  CHECK(model.ties[0].same_as == "embed.weight");
  CHECK(model.depth == 3U);
  CHECK(model.findings.empty());
  CHECK(model.to_analysis().rows.at(0).at(0) == tv::analysis::cell("body"));
}

TEST_CASE("a buffer that serves one weight after another is no tie", "[architecture]") {
  describer debug;
  std::vector<float> staging = distinct_values(16);
  debug.parameter("a.weight", tv::view(staging.data(), {4, 4}));
  staging[7] = -1;
  debug.parameter("b.weight", tv::view(staging.data(), {4, 4}));
  CHECK(described(debug).ties.empty());
}

TEST_CASE("identical units are listed until they part, and never raised", "[architecture]") {
  describer debug;
  std::vector<float> weight = {1, 2, 3, 4, 5, 6, 1, 2, 3};
  debug.parameter("fc.weight", tv::view(weight.data(), {3, 3}));
  const tv::architecture_result before = described(debug);
  REQUIRE(before.symmetry.size() == 1);
  CHECK(before.symmetry[0].copies == 1);
  CHECK(before.symmetry[0].second == 2);
  CHECK(before.findings.empty());
  debug.end_step();
  weight[8] = 3.0001F;
  debug.parameter("fc.weight", tv::view(weight.data(), {3, 3}));
  CHECK(described(debug).symmetry.empty());
}

TEST_CASE("the receptive field follows the widest path through the ops", "[architecture]") {
  describer debug;
  tell_of_resnet18(debug);
  const tv::receptive_field field = described(debug).field().value_or(tv::receptive_field{});
  CHECK(field.size == tv::axes{435, 435});
  CHECK(field.jump == tv::axes{32, 32});
  CHECK(field.depth == 18);
  CHECK(described(debug).notes.empty());

  tv::debug_config config;
  config.architecture_analysis_config.max_receptive_field_depth = 2;
  describer shallow{config};
  tell_of_resnet18(shallow);
  CHECK(described(shallow).fields.back().size == tv::axes{11, 11});
  CHECK(contains(described(shallow).notes.at(0), "lower bound"));
}

TEST_CASE("windows may be uneven, dilated, or out of reach", "[architecture]") {
  describer debug;
  tell(debug, "avg_pool2d", {1}, 2, {{"kernel_size", "[2]"}, {"stride", "[]"}});
  tell(debug, "conv2d", {2}, 3, {{"stride", "[1, 1]"}, {"dilation", "[1, 3]"}}, {8, 8, 1, 5});
  SECTION("an engine gives no stride") {
    tell(debug, "Conv", {3}, 4, {}, {8, 8, 3, 3});
  }
  SECTION("an op upsamples") {
    tell(debug, "upsample_nearest2d", {3}, 4);
  }
  tell(debug, "conv2d", {4}, 5, {{"stride", "[1, 1]"}}, {8, 8, 99, 99});
  const tv::architecture_result model = described(debug);
  CHECK(model.fields.back().size == tv::axes{2, 26});
  CHECK(model.fields.front().size == tv::axes{2});
  CHECK(contains(model.notes.at(0), "is not known from"));
}

TEST_CASE("a user's windows stand in for the ops", "[architecture]") {
  const tv::sliding_window windows[] = {{5, 2}, {3, 1, 2, "last"}, {3, 0}};
  const describer debug{tv::architecture_analysis{.windows = windows}};
  const tv::architecture_result model = described(debug);
  CHECK(model.fields.back().size == tv::axes{13});
  CHECK(model.fields.back().layer == "last");
  CHECK(contains(model.notes.at(0), "from window 3 on"));
}

TEST_CASE("rows of NaN are not taken for identical units", "[architecture]") {
  describer debug;
  const std::vector<float> lost(64, std::numeric_limits<float>::quiet_NaN());
  debug.parameter("fc.weight", tv::view(lost.data(), {8, 8}));
  const tv::architecture_result model = described(debug);
  CHECK(model.symmetry.empty());
  CHECK(contains(model.notes.at(0), "non-finite values"));
}
