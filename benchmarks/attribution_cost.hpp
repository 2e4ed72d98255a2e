#pragma once

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <vector>

#include <Eigen/Core>

#include <tensorvigil/analyze/attribution.hpp>

#include "engines/interleave.hpp"

// What each attribution method adds to the time that is spent inside the model's callbacks.
namespace attribution_cost {

namespace tv = tensorvigil;
using matrix = Eigen::MatrixXf;
using clock = std::chrono::steady_clock;

/// LeNet-300-100, the classic perceptron for 28 x 28 digits, with random weights. It times itself.
struct perceptron {
  matrix first = matrix::Random(300, 784) / 16;
  matrix second = matrix::Random(100, 300) / 10;
  matrix third = matrix::Random(10, 100) / 6;
  clock::duration busy{};

  std::vector<float> run(const tv::input_batch& batch, const std::size_t* gradient_of) {
    const clock::time_point start = clock::now();
    std::vector<float> results = compute(batch, gradient_of);
    busy += clock::now() - start;
    return results;
  }

  std::vector<float> compute(const tv::input_batch& batch, const std::size_t* gradient_of) const {
    const Eigen::Map<const matrix> inputs(batch.values.data(), 784, batch.shape[0]);
    const matrix lower = (first * inputs).cwiseMax(0);
    const matrix upper = (second * lower).cwiseMax(0);
    std::vector<float> results(batch.size() * (gradient_of != nullptr ? 784 : 10));
    Eigen::Map<matrix> out(results.data(), gradient_of != nullptr ? 784 : 10, inputs.cols());
    if (gradient_of == nullptr) {
      out.noalias() = third * upper;
    } else {
      const Eigen::VectorXf readout = third.row(static_cast<Eigen::Index>(*gradient_of));
      const matrix at_upper = readout.asDiagonal() * upper.cwiseSign();
      const matrix at_lower = (second.transpose() * at_upper).cwiseProduct(lower.cwiseSign());
      out.noalias() = first.transpose() * at_lower;
    }
    return results;
  }
};

inline void measure(const char* name, perceptron& model,
                    const std::function<tv::attribution_result()>& method) {
  std::vector<double> shares;
  std::vector<double> microseconds;
  for (int round = 0; round < 15; ++round) {
    model.busy = {};
    const clock::time_point start = clock::now();
    const tv::attribution_result result = method();
    const std::chrono::duration<double, std::micro> added = clock::now() - start - model.busy;
    if (!result.computed()) {
      std::printf("  %-28s not measured. %s\n", name, result.reason.c_str());
      return;
    }
    shares.push_back(added / model.busy);
    microseconds.push_back(added.count() / static_cast<double>(result.evaluations));
  }
  const double share = interleave::quantile(shares, 0.5);
  std::printf("  %-28s %5.1f%% (%.2f us an evaluation), target 10%%: %s\n", name, 100 * share,
              interleave::quantile(microseconds, 0.5), share <= 0.1 ? "met" : "MISSED");
}

inline void report() {
  perceptron model;
  const matrix images = matrix::Random(784, 101).cwiseAbs();
  const tv::model_callbacks callbacks{
      [&](const tv::input_batch& batch) { return model.run(batch, nullptr); },
      [&](const tv::input_batch& batch, std::size_t target) { return model.run(batch, &target); }};
  const tv::attribution_task task{.model = callbacks,
                                  .input = tv::view(images.data(), {28, 28}),
                                  .background = tv::view(images.data() + 784, {100, 28, 28})};
  std::printf("\nAttribution on LeNet-300-100, over the time in its callbacks:\n");
  measure("integrated gradients", model, [&] { return tv::integrated_gradients(task); });
  measure("gradient times input", model, [&] { return tv::gradient_times_input(task); });
  measure("SmoothGrad", model, [&] { return tv::smooth_grad(task); });
  measure("GradientShap with noise", model,
          [&] { return tv::gradient_shap(task, {.noise = 0.1}); });
  measure("expected gradients", model, [&] { return tv::expected_gradients(task); });
  measure("occlusion, 4 x 4 windows", model,
          [&] { return tv::occlusion(task, {.window = {4, 4}}); });
  measure("Shapley values", model, [&] { return tv::shapley_values(task, 4); });
}

} // namespace attribution_cost
