#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>

#include <tensorvigil/analyze/behavior_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using Catch::Matchers::WithinAbs;
using fixture::contains;
using floats = std::vector<float>;
using debugger = tv::pipeline<tv::backend::raw, tv::behavior_analysis>;
using enum tv::unit_state;

double wave(std::size_t i, double rate) {
  return static_cast<float>(std::sin(rate * static_cast<double>(i * i)));
}

void show(const debugger& debug, std::size_t rows, std::size_t units,
          const std::function<double(std::size_t, std::size_t)>& value,
          const tv::hints& hints = {}) {
  floats values(rows * units);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(value(i / units, i % units));
  }
  debug.activation("layer", tv::view(values.data(), {rows, units}), hints);
}

tv::behavior_result result_of(const debugger& debug) {
  return debug.get<tv::behavior_analysis>().result();
}

std::vector<tv::unit_state> states(const debugger& debug) {
  const tv::behavior_result result = result_of(debug);
  std::vector<tv::unit_state> all(result.layers.at(0).units.size());
  std::ranges::transform(result.layers[0].units, all.begin(), &tv::unit_behavior::state);
  return all;
}

/// Units 1 to 3 are all but 0, a scaled mirror of unit 0, and large.
double mixed(std::size_t row, std::size_t unit) {
  const double sizes[] = {2, 1e-7, -3, 100, 2, 2};
  return sizes[unit] * wave(row * 6 + (unit == 2 ? 0 : unit), 0.37);
}

/// y = (3 x0 + x1, 4 x0), of three inputs.
floats linear(const tv::input_batch& batch) {
  floats out;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    out.insert(out.end(), {3 * batch[i][0] + batch[i][1], 4 * batch[i][0]});
  }
  return out;
}

constexpr float point[] = {2, -2, 2};

} // namespace

TEST_CASE("a unit's figures are NumPy's, over several probes and on any axis") {
  // wave = lambda n, a: np.sin(a * np.arange(n) ** 2.0).astype("f4").astype("f8")
  // x = np.maximum(wave(240, .37).reshape(48, 5) + wave(48, .11)[:, None] / 2, 0)
  // r, rms = np.corrcoef(x.T) - np.eye(5), np.sqrt((x * x).mean(0))
  // j = abs(r).argmax(1)
  // np.c_[x.mean(0), x.std(0), (x > 0).mean(0), rms / np.median(rms), r[range(5), j], j]
  constexpr double numpy[5][6] = {
      {0.352660853, 0.419757600, 0.562500000, 1.004901426, 0.263606479, 4},
      {0.352781476, 0.402253474, 0.562500000, 0.980699098, 0.132915685, 4},
      {0.383868440, 0.426233989, 0.583333333, 1.051408437, 0.330822289, 3},
      {0.243435789, 0.376280613, 0.416666667, 0.821461655, 0.330822289, 2},
      {0.306703503, 0.451191974, 0.500000000, 1.000000000, 0.263606479, 0}};
  floats x(240);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<float>(std::max(wave(i, 0.37) + wave(i / 5, 0.11) / 2, 0.0));
  }
  const debugger debug{tv::behavior_analysis{.config = {.correlation_threshold = 0.2}}};
  for (const float* const first : {x.data(), x.data() + 120}) {
    debug.activation("last", tv::view(first, {24, 5}));
    debug.activation("middle", tv::view(first, {4, 5, 6}, {30, 1, 5}), {.channel_axis = 1});
  }
  const tv::behavior_result result = result_of(debug);
  REQUIRE(result.layers.size() == 2);
  for (const tv::layer_behavior& layer : result.layers) {
    CHECK(layer.correlated_pairs == 2); // (abs(r) > .2).sum() // 2
    for (std::size_t i = 0; i < 5; ++i) {
      CAPTURE(layer.site, i);
      const tv::unit_behavior& unit = layer.units.at(i);
      CHECK_THAT(unit.mean.value_or(-1), WithinAbs(numpy[i][0], 1e-6));
      CHECK_THAT(unit.stddev.value_or(-1), WithinAbs(numpy[i][1], 1e-6));
      CHECK_THAT(unit.active_share.value_or(-1), WithinAbs(numpy[i][2], 1e-6));
      CHECK_THAT(unit.rms_ratio.value_or(-1), WithinAbs(numpy[i][3], 1e-6));
      CHECK_THAT(unit.correlation.value_or(-1), WithinAbs(numpy[i][4], 1e-6));
      CHECK(unit.partner == static_cast<std::size_t>(numpy[i][5]));
      CHECK(unit.state == ordinary);
    }
  }
}

TEST_CASE("dead, duplicate, outlier and saturated units are named, and raise nothing") {
  const debugger debug;
  show(debug, 1000, 6, mixed);
  CHECK(states(debug) == std::vector{ordinary, dead, duplicate, outlier, ordinary, ordinary});
  CHECK(result_of(debug).layers[0].units[2].partner == 0);
  const tv::analysis table = result_of(debug).to_analysis();
  CHECK(table.headline == "In 1 layer: 6 units, 1 dead, 1 duplicate, 1 outlier.");
  CHECK(table.rows.size() == 4);
  CHECK(table.rows.back().size() == table.columns.size());
  CHECK(debug.snapshot().findings.empty());

  const debugger bounded;
  show(bounded, 64, 3, [](std::size_t row, std::size_t unit) {
    return std::tanh((unit == 1 ? 500 : 1) * wave(3 * row + unit, 0.37));
  });
  CHECK(states(bounded) == std::vector{ordinary, saturated, ordinary});
}

TEST_CASE("units that share one rare large value are no copies") {
  const debugger debug;
  show(debug, 64, 2, [](std::size_t row, std::size_t unit) {
    return row == 0 ? 1e5 : wave(2 * row + unit, 0.37);
  });
  CHECK(states(debug) == std::vector{ordinary, ordinary});
}

TEST_CASE("a unit is dead once it has been idle for the whole window") {
  const debugger debug{tv::behavior_analysis{.window = 4}};
  for (std::size_t probe = 0; probe < 9; ++probe) {
    const auto value = [&](std::size_t row, std::size_t unit) {
      return unit == 1 && probe > 0 ? -0.1 : 2 + wave(2 * row + unit, 0.37);
    };
    show(debug, 16, 2, value, {.kind = tv::activation_kind::relu});
    CHECK((states(debug)[1] == dead) == (probe == 8));
  }
}

TEST_CASE("what was left out is noted") {
  fixture::captured_log log;
  const debugger debug{log.sink(),
                       tv::behavior_analysis{.max_layers = 1, .max_correlated_units = 2}};
  show(debug, 40, 5, mixed);
  show(debug, 4, 6, mixed);
  show(debug, 4, 6, mixed, {.channel_axis = 5});
  show(debug, 4, 6,
       [](std::size_t, std::size_t) { return std::numeric_limits<double>::infinity(); });
  debug.activation("other", floats{1, 2});
  const std::vector<std::string> notes = result_of(debug).notes;
  for (const char* const part : {"max_correlated_units", "began anew", "channel axis", "non-finite",
                                 "max_layers", "fewer than 32"}) {
    CAPTURE(part);
    CHECK(
        std::ranges::any_of(notes, [&](const std::string& note) { return contains(note, part); }));
  }
  CHECK(states(debug) == std::vector(6, ordinary));
}

TEST_CASE("each field of the behaviour's configuration has its effect") {
  const auto run = [](const tv::behavior_analysis_config& config, bool statistics_only = false) {
    const debugger debug{
        tv::debug_config{.behavior_analysis_config = config, .statistics_only = statistics_only}};
    show(debug, 64, 6, mixed);
    return result_of(debug).layers.at(0);
  };
  CHECK(run({.enable_dead_neuron_detection = false}).count(dead) == 0);
  CHECK(run({.dead_neuron_threshold = 1e-9}).count(dead) == 0);
  CHECK(run({.enable_activation_patterns = false}).count(outlier) == 0);
  CHECK(run({.enable_correlation_analysis = false}).count(duplicate) == 0);
  CHECK_FALSE(run({}, true).correlated_pairs);
  CHECK(run({}, true).units[0].mean == tv::blurred(run({}).units[0].mean, 64));

  const auto moved = [](const tv::behavior_analysis_config& config) {
    const debugger debug{tv::debug_config{.behavior_analysis_config = config}};
    return debug.get<tv::behavior_analysis>().sensitivity({linear}, tv::view(point, {3}));
  };
  CHECK_FALSE(moved({.enable_input_sensitivity = false}).gain);
  CHECK(moved({.enable_feature_importance = false}).features.empty());
  CHECK(moved({.sensitivity_samples = 2}).evaluations == 2 + 4 + 4);
  CHECK(moved({.sensitivity_samples = 2}).notes.size() == 1);
  CHECK_THAT(moved({.perturbation_magnitude = 0.25}).step.value_or(0), WithinAbs(0.5, 1e-12));
}

TEST_CASE("the sensitivity of a linear map is its matrix's, for any seed and batch size") {
  const tv::view input(point, {3});
  const tv::sensitivity_result result = tv::input_sensitivity({linear}, input);
  REQUIRE(result.features.size() == 3);
  for (const auto& [rank, column_norm] : {std::pair(0U, 5.0), {1U, 1.0}, {2U, 0.0}}) {
    CHECK(result.features[rank].index == tv::axes(rank));
    CHECK_THAT(result.features[rank].gain, WithinAbs(column_norm, 1e-4));
  }
  // The squared gain is 32 / 3 or 20 / 3, as the first two signs agree or not.
  const double error = 2 / std::sqrt(100.0) / (2 * std::sqrt(26.0 / 3));
  CHECK_THAT(result.standard_error.value_or(0), WithinAbs(error, error / 10));
  CHECK_THAT(result.gain.value_or(0), WithinAbs(std::sqrt(26.0 / 3), 3 * error));
  CHECK_THAT(result.max_gain.value_or(0), WithinAbs(std::sqrt(32.0 / 3), 1e-4));
  CHECK(result.nonlinearity.value_or(1) < 1e-4);
  CHECK(tv::input_sensitivity({.forward = linear, .batch_size = 3}, input).gain == result.gain);
  CHECK(tv::input_sensitivity({linear}, input, {}, 1).gain != result.gain);
}

TEST_CASE("the nonlinearity of a square is half its step over its input") {
  const auto square = [](const tv::input_batch& batch) {
    floats out(batch.values.begin(), batch.values.end());
    std::ranges::transform(out, out.begin(), [](float x) { return x * x; });
    return out;
  };
  const tv::sensitivity_result result =
      tv::input_sensitivity({square}, tv::view(point, {1}), {.perturbation_magnitude = 0.25});
  CHECK(result.gain == 4);
  CHECK(result.nonlinearity == 0.125);
}

TEST_CASE("a sensitivity that cannot be measured has an error, and no figures") {
  const tv::view input(point, {3});
  const auto fails = [](const tv::sensitivity_result& result, const char* why) {
    CAPTURE(result.error);
    CHECK(contains(result.to_analysis().headline, why));
    CHECK((!result.gain && result.features.empty()));
  };
  const auto spoiled = [&](const std::function<tv::model_values(floats)>& spoil) {
    int calls = 0;
    return tv::input_sensitivity({[&](const tv::input_batch& batch) {
                                   return ++calls < 6 ? linear(batch) : spoil(linear(batch));
                                 }},
                                 input);
  };
  static constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  fails(spoiled([](const floats&) { return tv::model_failure{"no memory"}; }), "no memory");
  fails(spoiled([](const floats&) -> floats { throw std::runtime_error("lost"); }), "lost");
  fails(spoiled([](const floats& out) { return floats(out.size() + 1); }), "13 values");
  fails(spoiled([](const floats& out) { return floats(out.size(), nan); }), "NaN");
  fails(tv::input_sensitivity({}, input), "no forward callback");
  fails(tv::input_sensitivity({linear}, tv::view(&nan, {1})), "The input has NaN at [0]");
  fails(tv::input_sensitivity({linear}, input, {.perturbation_magnitude = 1e-12}), "does not fit");
  fails(tv::input_sensitivity({linear}, input, {.perturbation_magnitude = -1}), "must be");
  fails(tv::input_sensitivity({linear}, input, {.sensitivity_samples = 0}), "must be above 0");
  const auto with_dropout = [](const tv::input_batch& batch) {
    floats out = linear(batch);
    out[0] = 0;
    return out;
  };
  fails(tv::input_sensitivity({with_dropout}, input), "Switch off dropout");
}

TEST_CASE("the table begins with the units that stand out") {
  const tv::behavior_result result{.layers = {{.site = "plain", .units = {{}}},
                                              {.site = "odd", .units = {{}, {.state = dead}}}}};
  const tv::analysis table = result.to_analysis();
  REQUIRE(table.rows.size() == 3);
  CHECK(table.rows[0][0] == tv::analysis::cell("odd"));
  CHECK(table.rows[1][2] == tv::analysis::cell("dead"));
  CHECK(table.rows[2][0] == tv::analysis::cell("plain"));
}
