#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/attribution.hpp>
#include <tensorvigil/core/private_analysis.hpp>

namespace tv = tensorvigil;

namespace {

using status = tv::attribution_status;
using point = std::span<const float>;
using figures = std::vector<double>;
using method = std::function<tv::attribution_result(const tv::attribution_task&)>;

constexpr float input[] = {0.5F, -1, 1.5F, 0.25F, 2, -0.75F};
constexpr float baseline[] = {0.1F, 0.2F, -0.3F, 0, 0.5F, 0.25F};
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// The network of benchmarks/attribution_agreement.py: 6 inputs, 8 tanh units and 2 outputs.
double weight(int layer, std::size_t to, std::size_t from) {
  const auto row = static_cast<double>(to);
  return std::sin(layer + 1.7 * row + 0.9 * static_cast<double>(from) * (row + 1));
}

double unit(point x, std::size_t row) {
  double sum = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    sum += weight(1, row, i) * x[i];
  }
  return std::tanh(sum);
}

double network(point x, std::size_t output) {
  double sum = 0;
  for (std::size_t row = 0; row < 8; ++row) {
    sum += weight(2, output, row) * unit(x, row);
  }
  return sum;
}

std::vector<float> forward(const tv::input_batch& batch) {
  std::vector<float> outputs(2 * batch.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = static_cast<float>(network(batch[i / 2], i % 2));
  }
  return outputs;
}

std::vector<float> gradient(const tv::input_batch& batch, std::size_t target) {
  std::vector<float> out(batch.values.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    for (std::size_t row = 0; row < 8; ++row) {
      const double slope = weight(2, target, row) * (1 - std::pow(unit(batch[i], row), 2));
      for (std::size_t column = 0; column < 6; ++column) {
        out[6 * i + column] += static_cast<float>(slope * weight(1, row, column));
      }
    }
  }
  return out;
}

tv::attribution_task network_task() {
  return {.model = {forward, gradient},
          .input = tv::view(input, {2, 3}),
          .target = 1,
          .baseline = tv::view(baseline, {2, 3})};
}

/// For the model that sums `term(x)` over the elements.
tv::attribution_task sum_task(float (*term)(float), float (*slope)(float)) {
  tv::attribution_task task = network_task();
  task.target = 0;
  task.model.forward = [term](const tv::input_batch& batch) {
    std::vector<float> sums(batch.size());
    for (std::size_t i = 0; i < batch.values.size(); ++i) {
      sums[i / 6] += term(batch.values[i]);
    }
    return sums;
  };
  task.model.gradient = [slope](const tv::input_batch& batch, std::size_t /*target*/) {
    std::vector<float> slopes(batch.values.size());
    std::ranges::transform(batch.values, slopes.begin(), slope);
    return slopes;
  };
  return task;
}

tv::attribution_task cubes_task() {
  return sum_task([](float x) { return x * x * x; }, [](float x) { return 3 * x * x; });
}

figures for_each_element(const std::function<double(std::size_t)>& formula) {
  return {formula(0), formula(1), formula(2), formula(3), formula(4), formula(5)};
}

/// By the definition: a weighted sum over all coalitions.
figures exact_shapley(point absent) {
  const auto worth = [&](unsigned coalition) {
    std::array<float, 6> x{};
    for (std::size_t i = 0; i < 6; ++i) {
      x[i] = (coalition >> i & 1U) != 0 ? input[i] : absent[i];
    }
    return network(x, 1);
  };
  return for_each_element([&](std::size_t i) {
    double sum = 0;
    for (unsigned others = 0; others < 64; ++others) {
      const int size = std::popcount(others & ~(1U << i));
      sum += std::tgamma(size + 1) * std::tgamma(6 - size) / 720 *
             (worth(others | 1U << i) - worth(others));
    }
    return sum;
  });
}

/// To rounding, and 4 standard errors if there are any. Those must be small enough to tell.
void check_values(const tv::attribution_result& result, const figures& expected) {
  INFO(result.method << " " << result.reason);
  REQUIRE(result.values.size() == expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = result.standard_errors.empty() ? 0 : result.standard_errors[i];
    CAPTURE(i, result.values[i], expected[i], error);
    CHECK(std::abs(result.values[i] - expected[i]) <= 1e-5 + 4 * error);
    CHECK(error <= 0.02 + 0.03 * std::abs(expected[i]));
  }
}

void check_reason(const tv::attribution_result& result, const std::string& words,
                  status expected = status::failed) {
  CAPTURE(result.method, result.reason, words);
  CHECK(result.status == expected);
  CHECK(result.values.empty());
  CHECK(result.to_analysis().headline.find(words) != std::string::npos);
}

std::vector<method> every_method() {
  return {[](const auto& task) { return tv::integrated_gradients(task); },
          [](const auto& task) { return tv::gradient_times_input(task); },
          [](const auto& task) { return tv::smooth_grad(task, {.samples = 20}); },
          [](const auto& task) { return tv::gradient_shap(task, {.samples = 20, .noise = 0.1}); },
          [](const auto& task) { return tv::occlusion(task); },
          [](const auto& task) { return tv::occlusion(task, {.window = {1, 2}}); },
          [](const auto& task) { return tv::shapley_values(task, 8); }};
}

} // namespace

TEST_CASE("attribution agrees with Captum 0.9.0", "[attribution]") {
  const tv::attribution_task task = network_task();
  check_values(tv::integrated_gradients(task),
               {-0.824872, -0.608511, -0.655336, -0.255392, 1.173457, -0.384699});
  check_values(tv::gradient_times_input(task),
               {-0.665362, -0.347700, -0.838018, -0.098160, 1.634290, -0.110947});
  // NOLINTBEGIN(modernize-use-std-numbers): two figures happen to be near constants
  check_values(tv::occlusion(task),
               {-0.573942, -0.563670, -1.015369, -0.115179, 0.913903, -0.433741});
  // NOLINTEND(modernize-use-std-numbers)
  check_values(tv::occlusion(task, {.window = {2, 2}}),
               {-0.611917, -0.371304, -0.130692, -0.611917, -0.371304, -0.130692});
  check_values(tv::shapley_values(task, 400),
               {-0.758050, -0.367980, -0.537953, -0.253876, 0.684365, -0.321861});
  // Captum's are means of 100,000 samples.
  check_values(tv::smooth_grad(task, {.samples = 3000, .noise = 0.3}),
               {-1.340854, 0.325863, -0.429417, -0.478473, 0.668811, 0.242712});
  check_values(tv::gradient_shap(task, {.samples = 3000, .noise = 0.3}),
               {-0.796529, -0.542391, -0.584474, -0.235712, 1.075724, -0.389994});
}

TEST_CASE("attribution of a sum of cubes has closed forms", "[attribution]") {
  tv::attribution_task task = cubes_task();
  const figures change = for_each_element(
      [](std::size_t i) { return std::pow(input[i], 3) - std::pow(baseline[i], 3); });
  for (const std::size_t steps : {2U, 3U, 501U}) { // two nodes are exact for a cubic
    check_values(tv::integrated_gradients(task, {.steps = steps}), change);
  }
  check_values(tv::occlusion(task), change);
  check_values(tv::shapley_values(task, 4), change);
  check_values(tv::gradient_times_input(task),
               for_each_element([](std::size_t i) { return 3 * std::pow(input[i], 3); }));
  check_values(tv::smooth_grad(task, {.samples = 2000, .noise = 0.5}),
               for_each_element([](std::size_t i) { return 3 * (input[i] * input[i] + 0.25); }));

  const double left = change[0] + change[1];
  const double lower_left = change[3] + change[4];
  check_values(tv::occlusion(task, {.window = {1, 2}, .strides = {1, 2}}), // the last overhangs
               {left, left, change[2], lower_left, lower_left, change[5]});

  task.groups = {1, 1, 0, 2, 2, 0};
  const figures grouped = {change[2] + change[5], left, lower_left};
  check_values(tv::integrated_gradients(task), grouped);
  check_values(tv::occlusion(task), grouped);
  check_values(tv::shapley_values(task, 4), grouped);
  check_values(tv::gradient_shap(task, {.samples = 4000}), grouped);
}

TEST_CASE("attribution averages over a background of any dtype and strides", "[attribution]") {
  const double levels[] = {0, 9, 1, 9};
  tv::attribution_task task = cubes_task();
  task.background = tv::view(levels, {4, 2, 3}, {1, 0, 0});
  task.background_size = 2; // the first and the third
  const figures change =
      for_each_element([](std::size_t i) { return std::pow(input[i], 3) - 0.5; });
  check_values(tv::expected_gradients(task, 4000), change);
  check_values(tv::shapley_values(task, 2000), change);
}

TEST_CASE("the standard errors of Shapley values cover the exact ones", "[attribution]") {
  const figures exact = exact_shapley(baseline);
  tv::attribution_task task = network_task();
  double covered = 0;
  double squares = 0;
  for (task.seed = 0; task.seed < 100; ++task.seed) {
    const tv::attribution_result result = tv::shapley_values(task, 80);
    for (std::size_t i = 0; i < 6; ++i) {
      const double score = (result.values.at(i) - exact[i]) / result.standard_errors.at(i);
      covered += std::abs(score) <= 1.96 ? 1 : 0;
      squares += score * score;
    }
    const double sum = std::accumulate(result.values.begin(), result.values.end(), 0.0);
    REQUIRE(std::abs(sum - (*result.output - *result.baseline_output)) < 1e-9);
  }
  CHECK(covered / 600 > 0.91);
  CHECK(std::abs(std::sqrt(squares / 600) - 1) < 0.15);
}

TEST_CASE("the noise of attribution is normal, tails and all", "[attribution]") {
  std::vector<float> noise(400'000);
  tv::detail::attributing::random_source(1).add_normal_noise(noise, 1);
  for (const double bound : {-3.7, -2.0, -0.1, 0.0, 0.3, 1.0, 3.0, 3.7}) {
    const double share = std::erfc(bound / std::numbers::sqrt2) / 2;
    const auto above = std::ranges::count_if(noise, [&](float x) { return x > bound; });
    CHECK(std::abs(static_cast<double>(above) - 4e5 * share) <
          4 * std::sqrt(4e5 * share * (1 - share)));
  }
}

TEST_CASE("the completeness error shows a gradient that does not match", "[attribution]") {
  const tv::attribution_result sound = tv::integrated_gradients(network_task());
  CHECK(std::abs(sound.completeness_error.value()) < 1e-5);
  CHECK(sound.findings.empty());

  tv::attribution_task task = sum_task([](float x) { return x; }, [](float) { return 2.0F; });
  const tv::attribution_result doubled = tv::integrated_gradients(task);
  CHECK(std::abs(doubled.completeness_error.value() - 1.75) < 1e-5);
  CHECK(doubled.to_analysis().findings.at(0).kind == "incomplete_attribution");
  CHECK(tv::integrated_gradients(task, {.tolerance = 1.5}).findings.empty());

  task.model.forward = {};
  CHECK(tv::integrated_gradients(task).computed());
  CHECK_FALSE(tv::integrated_gradients(task).completeness_error);
}

TEST_CASE("attribution depends on the seed, and not on the batch size", "[attribution]") {
  for (const method& run : every_method()) {
    tv::attribution_task task = network_task();
    const tv::attribution_result whole = run(task);
    std::size_t largest = 0;
    std::size_t total = 0;
    const auto count = [&](const tv::input_batch& batch) {
      largest = std::max(largest, batch.size());
      total += batch.size();
      return batch;
    };
    task.model = {[&](const auto& batch) { return forward(count(batch)); },
                  [&](const auto& batch, auto target) { return gradient(count(batch), target); },
                  3};
    CAPTURE(whole.method);
    REQUIRE(whole.computed());
    CHECK(run(task).values == whole.values);
    CHECK(total == whole.evaluations);
    CHECK(largest == (whole.method == "gradient_times_input" ? 1 : 3));
    task.seed = 1;
    CHECK((run(task).values == whole.values) == whole.standard_errors.empty());
  }
}

TEST_CASE("attribution explains the largest output by default", "[attribution]") {
  tv::attribution_task task = network_task();
  task.target = {};
  for (const std::size_t largest : {0U, 1U}) {
    const float outputs[] = {0.5F, static_cast<float>(largest)};
    task.model.forward = [&](const auto&) { return tv::model_values(tv::view(outputs, {1, 2})); };
    CHECK(tv::gradient_times_input(task).target == largest);
  }
}

TEST_CASE("the output that was explained keeps its number in private", "[attribution]") {
  tv::attribution_task task = sum_task([](float x) { return x; }, [](float) { return 1.0F; });
  task.model.forward = {};
  task.target = 611;
  tv::analysis shown = tv::gradient_times_input(task).to_analysis();
  tv::detail::blur(shown);
  CHECK(shown.notes.at(0).starts_with("Output [611] "));
}

TEST_CASE("a faulty callback gives an error, and is not called again", "[attribution]") {
  using batch = const tv::input_batch&;
  const std::vector<float> zeros(1000);
  const std::pair<tv::forward_callback, const char*> faults[] = {
      {[](batch) { return tv::model_failure{"no\nmemory"}; }, R"(failed: "no\x0amemory")"},
      {[](batch) -> tv::model_values { throw std::runtime_error("lost"); }, R"(threw "lost")"},
      {[](batch) -> tv::model_values { throw 1; }, "not a std::exception"},
      {[](batch) { return std::vector<float>(5); }, "returned 5 values for a batch of"},
      {[&](batch given) { return tv::view(zeros.data(), {7, given.size()}); }, "the shape [7, "},
      {[&](batch) { return tv::view(zeros.data(), {-1}); }, "an extent is negative"}};
  for (const method& run : every_method()) {
    for (const auto& fault : faults) {
      int calls = 0; // the first finds the output at the input
      tv::attribution_task task = network_task();
      task.model = {[&](batch given) { return ++calls == 1 ? forward(given) : fault.first(given); },
                    [&](batch given, std::size_t) { return task.model.forward(given); }, 3};
      check_reason(run(task), fault.second);
      CHECK(calls == 2);
    }
  }
  const auto roots = sum_task([](float x) { return x; }, [](float x) { return std::sqrt(x); });
  check_reason(tv::gradient_times_input(roots), "gradient callback returned NaN at [0, 1]");
  const auto poles = sum_task([](float x) { return 1 / x; }, nullptr);
  check_reason(tv::occlusion(poles), "forward callback returned +Inf at [0] for input 3");
}

TEST_CASE("attribution names what is wrong with a task", "[attribution]") {
  using task = tv::attribution_task;
  static constexpr float spoilt[] = {0, 0, 0, 0, not_a_number, 0};
  const std::pair<void (*)(task&), const char*> mistakes[] = {
      {[](task& t) { t.input = tv::view(spoilt, {2, 3}); }, "The input has NaN at [1, 1]"},
      {[](task& t) { t.input = tv::view(input, {0}); }, "The input is empty"},
      {[](task& t) { t.input = tv::view(input, {-1}); }, "The input cannot be read"},
      {[](task& t) { t.baseline = tv::view(input, {6}); }, "The baseline has the shape [6]"},
      {[](task& t) { t.background = t.input; }, "The background has the shape [2, 3]"},
      {[](task& t) { t.background = tv::view(spoilt, {1, 2, 3}); }, "the background has NaN"},
      {[](task& t) { t.target = 2; }, "`target` is 2"},
      {[](task& t) { t.groups = {0, 1}; }, "`groups` has 2 entries"},
      {[](task& t) { t.groups = {0, 0, 1, 1, 99, 99}; }, "No element is in group 2"},
      {[](task& t) { t.feature_names = {"one"}; }, "1 entries for 6 features"},
      {[](task& t) { t.model.batch_size = 0; }, "`batch_size`"}};
  for (const auto& [spoil, words] : mistakes) {
    task given = network_task();
    spoil(given);
    check_reason(tv::shapley_values(given), words);
    check_reason(tv::gradient_shap(given), words);
  }
  const task sound = network_task();
  check_reason(tv::integrated_gradients(sound, {.steps = 0}), "`steps`");
  check_reason(tv::smooth_grad(sound, {.samples = 1}), "at least 2 samples");
  check_reason(tv::smooth_grad(sound, {.noise = -1}), "`noise`");
  check_reason(tv::shapley_values(sound, 5), "must be even");
  check_reason(tv::occlusion(sound, {.window = {3, 1}}), "does not fit");
  check_reason(tv::occlusion(sound, {.window = {1, 1}, .strides = {1, 2}}), "The strides");
  check_reason(tv::expected_gradients(sound), "`background`", status::unavailable);
  check_reason(tv::occlusion({}), "forward callback", status::unavailable);
  check_reason(tv::smooth_grad({}), "gradient callback", status::unavailable);
}

TEST_CASE("attention rollout multiplies the layers in order", "[attribution]") {
  const float first[] = {1, 0, 1, 0, /* the second head */ 0, 1, 0, 1};
  const float second[] = {1, 0, 0.8F, 0.2F};
  // With the identity: [[.75, .25], [.25, .75]], then [[1, 0], [.4, .6]].
  tv::attention_maps maps{{tv::view(first, {1, 2, 2, 2}), tv::view(second, {2, 2})}};
  check_values(tv::attention_rollout(maps), {0.45, 0.55});
  maps.query = 0;
  check_values(tv::attention_rollout(maps), {0.75, 0.25});
  maps.residual = 0;
  check_values(tv::attention_rollout(maps), {0.5, 0.5});

  maps.query = 2;
  check_reason(tv::attention_rollout(maps), "`query` is 2");
  check_reason(tv::attention_rollout({{tv::view(input, {2, 2})}}), "after the softmax");
  check_reason(tv::attention_rollout({{tv::view(first, {2, 1, 2, 2})}}), "of one sequence");
  check_reason(tv::attention_rollout({{tv::view(&not_a_number, {1, 1})}}),
               "Layer 0, head 0, query 0 has NaN");
}

TEST_CASE("interpret runs what a config asks for, and substitutes nothing", "[attribution]") {
  tv::interpretability_config config{.shap_samples = 60, .shap_background_size = 1};
  config.attribution_methods.clear();
  for (int i = 0; i <= static_cast<int>(tv::attribution_method::path_integrated_gradients); ++i) {
    config.attribution_methods.push_back(static_cast<tv::attribution_method>(i));
  }
  const float identity[] = {1, 0, 0, 1};
  const tv::attention_maps maps{{tv::view(identity, {2, 2})}};
  tv::attribution_task task = network_task();
  task.background = tv::view(identity, {2, 2, 3}, {1, 0, 0});
  const tv::interpretation_result all = tv::interpret(config, task, maps);

  task.background_size = 1;
  for (const tv::attribution_result& alone :
       {tv::integrated_gradients(task), tv::gradient_times_input(task), tv::smooth_grad(task),
        tv::gradient_shap(task, {.samples = 60}), tv::expected_gradients(task, 60),
        tv::shapley_values(task, 10), tv::attention_rollout(maps)}) {
    REQUIRE(all.find(alone.method) != nullptr);
    CHECK(all.find(alone.method)->values == alone.values);
  }
  check_reason(*all.find("deep_lift"), "backward rule", status::unavailable);
  check_reason(*all.find("grad_cam"), "feature maps", status::unavailable);
  check_reason(*all.find("lime"), "`lime_perturbations`", status::unavailable);

  const tv::analysis shown = all.to_analysis();
  CHECK(shown.headline.ends_with("7 of 16 methods were computed."));
  CHECK(shown.rows.size() == 6 * 6 + 2);
  CHECK(shown.rows.front().size() == shown.columns.size());
  CHECK(std::get<std::string>(shown.rows.front()[1]) == "[1, 1]");

  config.shap_samples = 23;
  config.max_attention_seq_length = 1;
  config.enable_feature_attribution = config.enable_lime = false;
  config.enable_counterfactual_generation = false;
  const tv::interpretation_result limited = tv::interpret(config, task, maps);
  REQUIRE(limited.results.size() == 2);
  check_reason(limited.results[0], "`max_attention_seq_length` is 1", status::unavailable);
  check_reason(limited.results[1], "at least 24", status::unavailable);

  config.enable_shap = config.enable_attention_analysis = false;
  CHECK(tv::interpret(config, task, maps).results.empty());
}
