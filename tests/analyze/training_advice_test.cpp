#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/loss_landscape.hpp>
#include <tensorvigil/analyze/training_advice.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using adviser = tv::pipeline<tv::backend::raw, tv::training_advice>;
using numbers = std::vector<double>;
using fixture::contains;

numbers drawn(std::size_t count, double deviation, std::mt19937& random) {
  numbers out(count);
  for (double& value : out) {
    value = deviation * std::numbers::sqrt3 * (static_cast<double>(random()) * 0x1p-31 - 1);
  }
  return out;
}

bool is_near(std::optional<double> figure, double expected, double share) {
  UNSCOPED_INFO(figure.value_or(-1) << " against " << expected);
  return figure && std::abs(*figure - expected) <= share * std::abs(expected);
}

tv::advice_result advice_of(const adviser& debug) {
  return debug.get<tv::training_advice>().result();
}

/// Gradient descent on |w|^2 / 2, which multiplies w by 1 - rate.
void descend(adviser& debug, numbers& w, double rate, int steps) {
  for (int step = 0; step < steps; ++step) {
    debug.learning_rate(rate);
    debug.gradient("w", tv::view(w.data(), {16, 16}));
    for (double& value : w) {
      value -= rate * value;
    }
    debug.parameter("w", tv::view(w.data(), {16, 16}));
    debug.end_step();
  }
}

/// A tanh network that learns to copy another, by Adam with a learning rate for each layer.
class student {
public:
  explicit student(unsigned seed) : random_(seed) {
    for (numbers* const pair : {teacher_, weights_}) {
      pair[0] = drawn(sizes[0], 0.4, random_);
      pair[1] = drawn(sizes[1], 0.4, random_);
    }
  }

  void train(const double (&rates)[2], int steps, adviser* debug = nullptr) {
    numbers mean[2] = {numbers(sizes[0]), numbers(sizes[1])};
    numbers square[2] = {mean[0], mean[1]};
    for (int step = 1; step <= steps; ++step) {
      loss(4);
      const double debias = std::sqrt(1 - std::pow(0.99, step)) / (1 - std::pow(0.9, step));
      for (std::size_t layer = 0; layer < 2; ++layer) {
        for (std::size_t i = 0; i < sizes[layer]; ++i) {
          const double slope = gradients_[layer][i];
          mean[layer][i] += 0.1 * (slope - mean[layer][i]);
          square[layer][i] += 0.01 * (slope * slope - square[layer][i]);
          weights_[layer][i] -=
              rates[layer] * debias * mean[layer][i] / (std::sqrt(square[layer][i]) + 1e-12);
        }
        if (debug != nullptr) {
          const tv::axes shape = {sizes[layer] / width, width};
          debug->gradient(names[layer], tv::view(gradients_[layer].data(), shape));
          debug->parameter(names[layer], tv::view(weights_[layer].data(), shape));
        }
      }
      if (debug != nullptr) {
        debug->end_step();
      }
    }
  }

  /// On fresh examples. It sets the gradients.
  double loss(int batch) {
    double total = 0;
    gradients_[0].assign(sizes[0], 0);
    gradients_[1].assign(sizes[1], 0);
    for (int example = 0; example < batch; ++example) {
      const numbers x = drawn(width, 1, random_);
      const numbers wanted = times(teacher_[1], squashed(times(teacher_[0], x)));
      const numbers hidden = squashed(times(weights_[0], x));
      const numbers given = times(weights_[1], hidden);
      for (std::size_t i = 0; i < sizes[1]; ++i) {
        const std::size_t unit = i % width;
        const double error = (given[i / width] - wanted[i / width]) / batch;
        total += unit == 0 ? error * error * batch : 0;
        gradients_[1][i] += error * hidden[unit];
        const double back = error * weights_[1][i] * (1 - hidden[unit] * hidden[unit]);
        for (std::size_t k = 0; k < width; ++k) {
          gradients_[0][unit * width + k] += back * x[k];
        }
      }
    }
    return total;
  }

  static constexpr const char* names[] = {"fc1.weight", "fc2.weight"};

private:
  static constexpr std::size_t width = 8;
  static constexpr std::size_t sizes[] = {width * width, 3 * width};

  static numbers times(const numbers& matrix, const numbers& x) {
    numbers out(matrix.size() / width);
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      out[i / width] += matrix[i] * x[i % width];
    }
    return out;
  }

  static numbers squashed(numbers values) {
    std::ranges::transform(values, values.begin(), [](double value) { return std::tanh(value); });
    return values;
  }

  std::mt19937 random_;
  numbers teacher_[2];
  numbers weights_[2];
  numbers gradients_[2];
};

/// Half the squared differences of neighbours in a chain with fixed ends, less `shift` |w|^2 / 2.
/// Its Hessian has the eigenvalues 2 - 2 cos(k pi / (size + 1)) - shift.
struct chain {
  static constexpr std::size_t size = 30;
  std::vector<float> w = std::vector<float>(size);
  double shift = 0;
  tv::loss_landscape<> around;

  chain() {
    std::mt19937 random(1);
    std::ranges::transform(drawn(size, 1, random), w.begin(),
                           [](double value) { return static_cast<float>(value); });
    around.add("a", tv::mutable_view(w.data(), {4, 5})).add("b", tv::mutable_view(&w[20], {10}));
  }

  [[nodiscard]] std::vector<float> gradient() const {
    std::vector<float> out(size);
    for (std::size_t i = 0; i < size; ++i) {
      out[i] = static_cast<float>(2 - shift) * w[i] - (i > 0 ? w[i - 1] : 0) -
               (i + 1 < size ? w[i + 1] : 0);
    }
    return out;
  }

  [[nodiscard]] double loss() const {
    double sum = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double value = w[i];
      sum += (1 - shift / 2) * value * value - (i > 0 ? value * static_cast<double>(w[i - 1]) : 0);
    }
    return sum;
  }

  [[nodiscard]] tv::landscape_result survey(const tv::landscape_options& options = {}) const {
    return around.run([&] { return loss(); }, [&] { return gradient(); }, options);
  }
};

} // namespace

TEST_CASE("descent on a quadratic has known ratios, cosines and drift", "[advice]") {
  std::mt19937 random(1);
  numbers w = drawn(256, 1, random);
  adviser debug;
  for (const double rate : {1e-5, 1.9}) {
    adviser fresh;
    descend(fresh, w, rate, 41);
    const tv::parameter_advice found = advice_of(fresh).parameters.at(0);
    const double ratio = rate / std::abs(1 - rate);
    CHECK(is_near(found.update_ratio, ratio, 0.25));
    CHECK(is_near(found.rate_factor, 3e-3 / ratio, 0.25));
    CHECK(is_near(found.gradient_cosine, rate < 1 ? 1 : -1, 1e-9));
    CHECK(is_near(found.growth, std::pow(1 - rate, 40), 1e-6));
    CHECK(is_near(found.drift, 1 - std::pow(1 - rate, 40), 0.25));
    // The larger ratio is for parameter_updates to raise.
    CHECK(advice_of(fresh).findings.size() == (rate < 1 ? 1 : 0));
  }
  SECTION("a run that has kept pace may settle") {
    descend(debug, w, 3e-3, 40);
    descend(debug, w, 1e-6, 80);
  }
  SECTION("a warm-up may be slow") {
    descend(debug, w, 1e-6, 40);
    descend(debug, w, 2e-6, 10);
  }
  CHECK(advice_of(debug).parameters.at(0).rate_factor == 1);
  CHECK(advice_of(debug).findings.empty());
}

TEST_CASE("calm after huge first updates is no sign of a good rate", "[advice]") {
  std::mt19937 random(1);
  numbers w = drawn(256, 1, random);
  adviser debug;
  descend(debug, w, 0.5, 3);
  descend(debug, w, 1e-3, 70);
  CHECK(is_near(advice_of(debug).parameters.at(0).thrown_by, 1, 0.25));
  CHECK(is_near(advice_of(debug).parameters.at(0).rate_factor, 3e-3, 0.25));
  CHECK(contains(advice_of(debug).headline, "warm-up"));

  w.assign(256, 0);
  descend(debug, w, 1e-3, 20);
  CHECK(contains(advice_of(debug).notes.back(), "now has no gradient"));
}

TEST_CASE("a weight that grows from zero is not too fast", "[advice]") {
  std::mt19937 random(1);
  const numbers slope = drawn(256, 1, random);
  numbers w(256);
  adviser debug;
  for (int step = 0; step < 40; ++step) {
    std::ranges::transform(w, slope, w.begin(), [](double a, double b) { return a - 1e-3 * b; });
    debug.gradient("w", tv::view(slope.data(), {16, 16}));
    debug.parameter("w", tv::view(w.data(), {16, 16}));
    debug.end_step();
  }
  CHECK(advice_of(debug).parameters.at(0).update_ratio > 0.03);
  CHECK(advice_of(debug).parameters.at(0).rate_factor == 1);
}

TEST_CASE("the noise scale is the gradient's variance over its squared mean", "[advice]") {
  for (const bool accumulated : {true, false}) {
    adviser debug{tv::training_advice{.window = 100, .accumulated = accumulated}};
    std::mt19937 random(2);
    const numbers mean = drawn(48, 1, random); // so few that the sketch is exact
    double signal = 0;
    for (const double value : mean) {
      signal += value * value;
    }
    for (int step = 0; step < 100; ++step) {
      const double scale = step % 2 == 0 ? 1 : 1024;
      debug.loss_scale(scale);
      numbers gradient(48);
      for (int micro_batch = 0; micro_batch < 4; ++micro_batch) {
        const numbers noise = drawn(48, 2, random);
        for (std::size_t i = 0; i < 48; ++i) {
          gradient[i] = (accumulated ? gradient[i] : 0) + scale * (mean[i] + noise[i]);
        }
        debug.gradient("w", tv::view(gradient.data(), {48}));
      }
      debug.end_step();
    }
    const tv::noise_scale found = advice_of(debug).noise.value_or(tv::noise_scale{});
    CHECK(is_near(found.micro_batches, 48 * 4 / signal, 0.1));
    CHECK(std::abs(found.micro_batches - 48 * 4 / signal) < 3 * found.standard_error);
  }
}

TEST_CASE("advice says what it lacks, and which settings did nothing", "[advice]") {
  tv::debug_config config;
  config.advanced_ml_debugging_config.enable_weight_distribution_analysis = false;
  config.advanced_ml_debugging_config.enable_activation_pattern_analysis = false;
  adviser debug{config};
  numbers w(256, 1.0);
  descend(debug, w, 1e-5, 10);
  const tv::advice_result found = advice_of(debug);
  CHECK(contains(found.headline, "for a window of updates"));
  CHECK(contains(found.notes.at(0), "several micro-batches"));
  CHECK(contains(found.notes.at(1), "enable_activation_pattern_analysis has no effect"));
  CHECK(!found.noise);
  CHECK(!found.parameters.at(0).drift);
  CHECK(found.parameters.at(0).update_ratio);
}

TEST_CASE("following the advice improves a mis-tuned run", "[advice]") {
  const double starts[][2] = {{1e-5, 1e-5}, {1e-5, 3e-3}, {0.3, 0.3}, {3e-3, 3e-3}};
  for (const auto& rates : starts) {
    for (unsigned seed = 0; seed < 3; ++seed) {
      adviser debug;
      student(seed).train(rates, 40, &debug);
      const tv::advice_result advice = advice_of(debug);
      double advised[2];
      for (std::size_t layer = 0; layer < 2; ++layer) {
        advised[layer] = rates[layer] * advice.find(student::names[layer])->rate_factor.value_or(0);
      }
      if (rates[0] == 3e-3) { // a usual rate for Adam
        CHECK(std::ranges::equal(rates, advised));
        CHECK(advice.findings.empty());
        continue;
      }
      student before(seed);
      student after(seed);
      before.train(rates, 800);
      after.train(advised, 800);
      CAPTURE(rates[0], rates[1], advised[0], advised[1], seed);
      CHECK(after.loss(200) < before.loss(200) / 2);
    }
  }
}

TEST_CASE("a quadratic has a known sharpness, trace and slices", "[landscape]") {
  chain problem;
  const std::vector<float> original = problem.w;
  const double top = 2 + 2 * std::cos(std::numbers::pi / 31);
  const tv::landscape_result found = problem.survey();
  CHECK(problem.w == original);
  CHECK(is_near(found.sharpness, top, 0.01));
  CHECK(is_near(found.max_stable_rate(), 2 / top, 0.01));
  CHECK(std::abs(found.hessian_trace.value_or(0) - 60) < 3 * found.trace_error.value_or(0));
  CHECK(found.trace_error < 3.5);

  REQUIRE(found.slices.size() == 11);
  const std::vector<float> gradient = problem.gradient();
  double squares[2] = {};
  for (std::size_t i = 0; i < chain::size; ++i) {
    squares[0] += static_cast<double>(original[i] * original[i]);
    squares[1] += static_cast<double>(gradient[i] * gradient[i]);
  }
  for (std::size_t i = 0; i < chain::size; ++i) {
    problem.w[i] -= static_cast<float>(0.1 * std::sqrt(squares[0] / squares[1])) * gradient[i];
  }
  CHECK(is_near(found.slices.back().downhill, problem.loss(), 1e-5));

  problem.shift = 3; // a saddle, whose eigenvalue of the largest magnitude is negative
  CHECK(is_near(problem.survey().sharpness, top - 3, 0.03));
  CHECK(problem.survey().slices[0].random == problem.survey().slices[0].random);
  CHECK(problem.survey().slices[0].random != problem.survey({.seed = 5}).slices[0].random);
  CHECK(contains(problem.survey({.max_iterations = 2}).notes.at(0), "lower bound"));
}

TEST_CASE("a random slice moves each tensor by a share of its own norm", "[landscape]") {
  numbers w = {3, 4, 500, 1200};
  tv::loss_landscape<> around;
  around.add("a", tv::mutable_view(w.data(), {2})).add("b", tv::mutable_view(&w[2], {2}));
  const tv::landscape_result found = around.run([&] { return std::hypot(w[0] - 3, w[1] - 4); });
  CHECK(is_near(found.slices.at(0).random, 0.5, 1e-9));
  CHECK(!found.slices.at(0).downhill);
  CHECK(!found.sharpness);
  CHECK(contains(found.notes.at(0), "needs a gradient callback"));
}

TEST_CASE("a callback that fails gives an error, and the parameters back", "[landscape]") {
  chain problem;
  const std::vector<float> original = problem.w;
  const auto loss = [&] { return problem.loss(); };
  const auto refused = [&](const tv::landscape_result& found, const char* words) {
    UNSCOPED_INFO(found.error);
    return contains(found.error, words) && !found.loss && problem.w == original;
  };
  const auto nan_if_moved = [&] {
    return problem.w == original ? 1 : std::numeric_limits<double>::quiet_NaN();
  };
  const auto throws_if_moved = [&] {
    return problem.w == original ? 1.0 : throw std::runtime_error("no memory");
  };
  const auto infinite = [] { return std::vector(30, std::numeric_limits<float>::infinity()); };
  double calls = 0;
  tv::loss_landscape<>& around = problem.around;
  CHECK(refused(around.run(nan_if_moved), "loss callback returned NaN, at -0.1 along a slice"));
  CHECK(refused(around.run(throws_if_moved), "threw \"no memory\""));
  CHECK(refused(around.run([&] { return ++calls; }), "does not repeat"));
  CHECK(refused(around.run(loss, infinite), "gradient callback returned +Inf as value 0"));
  CHECK(refused(around.run(loss, [] { return std::vector<float>(3); }), "3 values for 30"));
  CHECK(refused(around.run(loss, [] { return tv::model_failure{"lost"}; }), "failed: \"lost\""));
  CHECK(refused(around.run(loss, {}, {.radius = 0}), "`radius`"));
  CHECK(refused(tv::loss_landscape<>().run(loss), "No parameter"));
  around.add("again", tv::mutable_view(problem.w.data(), {20}));
  CHECK(refused(around.run(loss), "\"again\" cannot be moved"));
}

TEST_CASE("neither evaluation nor a NaN is taken for dead units", "[advice]") {
  adviser debug;
  numbers w(256, 1.0);
  descend(debug, w, 0.003, 40);
  const auto notes = [&](const char* part) {
    return std::ranges::any_of(advice_of(debug).notes,
                               [&](const std::string& note) { return contains(note, part); });
  };
  debug.phase(tv::phase::evaluation);
  for (int step = 0; step < 20; ++step) {
    debug.end_step();
  }
  CHECK_FALSE(notes("now has no gradient"));
  CHECK_FALSE(notes("non-finite"));

  debug.phase(tv::phase::training);
  w[0] = std::numeric_limits<double>::quiet_NaN();
  descend(debug, w, 0.003, 20);
  CHECK_FALSE(notes("now has no gradient"));
  CHECK(notes(R"(non-finite values have no recent figures, first "w")"));
}
