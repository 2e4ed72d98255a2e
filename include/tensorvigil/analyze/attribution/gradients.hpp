#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attribution/job.hpp>

namespace tensorvigil {

struct integrated_gradients_options {
  std::size_t steps = 50;
  double tolerance = 0.05; ///< of the completeness error, as a share of the change in the output
};

namespace detail::attributing {

struct quadrature_node {
  double place;
  double weight;
};

/// The Gauss-Legendre rule on [0, 1]: the roots of a Legendre polynomial, by Newton's method.
inline std::vector<quadrature_node> gauss_legendre(std::size_t count) {
  std::vector<quadrature_node> nodes(count);
  const auto degree = static_cast<double>(count);
  for (std::size_t i = 0; 2 * i < count; ++i) {
    double x = std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (degree + 0.5));
    double slope = 1;
    for (double move = 1; std::abs(move) > 1e-14; x -= move) {
      double value = 1;
      double lower = 0;
      for (std::size_t k = 1; k <= count; ++k) {
        const double inverse = 1 / static_cast<double>(k);
        lower = std::exchange(value, (2 - inverse) * x * value - (1 - inverse) * lower);
      }
      slope = degree * (x * value - lower) / (x * x - 1);
      move = value / slope;
    }
    const double weight = 1 / ((1 - x * x) * slope * slope);
    nodes[i] = {(1 - x) / 2, weight};
    nodes[count - 1 - i] = {(1 + x) / 2, weight};
  }
  return nodes;
}

/// Exact attributions would add up to the change in the output.
inline void check_completeness(job& running, const integrated_gradients_options& options) {
  attribution_result& result = running.result;
  result.baseline_output = running.output_at(running.baseline);
  if (!result.baseline_output) {
    result.notes.emplace_back("The completeness error needs a forward callback.");
    return;
  }
  const double change = *result.output - *result.baseline_output;
  const double sum = std::accumulate(result.values.begin(), result.values.end(), 0.0);
  result.completeness_error = sum - change;
  // The change alone is no measure when large attributions cancel, or the outputs round it away.
  const double scale = std::abs(change) + 0.02 * sum_of_magnitudes(result.values);
  const double rounding = 8 * std::numeric_limits<float>::epsilon() * std::abs(*result.output);
  if (std::abs(sum - change) > options.tolerance * scale + rounding) {
    result.findings.push_back(
        {.kind = "incomplete_attribution",
         .severity = severity::low,
         .site = running.task.name,
         .message = text({"has integrated gradients that add up to ", sum, ", though output ",
                          axes(running.target), " changes by ", change, " from the baseline"}),
         .advice = "Raise `steps`. If the error stays, the gradient callback does not match the "
                   "forward one, or the model jumps on the way, as a norm does at zeros.",
         .evidence = {{"completeness_error", sum - change},
                      {"output_change", change},
                      {"steps", static_cast<double>(options.steps)}}});
  }
}

inline void integrate(job& running, const integrated_gradients_options& options) {
  if (options.steps == 0 || options.steps > 10'000) { // finding the nodes takes quadratic time
    running.model.fail("`steps` must be from 1 to 10000.");
  } else if (!is_finite(options.tolerance) || options.tolerance < 0) {
    running.model.fail("`tolerance` must be finite and not negative.");
  }
  if (!running.use_baseline()) {
    return;
  }
  const floats from = running.baseline;
  const floats to = running.input;
  const std::vector<quadrature_node> nodes = gauss_legendre(options.steps);
  std::vector<double> mean_gradient(to.size());
  running.model.gradient(
      running.target, nodes.size(),
      [&](std::size_t step, std::span<float> point) {
        const auto place = static_cast<float>(nodes[step].place);
        for (std::size_t i = 0; i < point.size(); ++i) {
          point[i] = from[i] + place * (to[i] - from[i]);
        }
      },
      [&](std::size_t step, floats /*point*/, floats gradient) {
        const double weight = nodes[step].weight;
        for (std::size_t i = 0; i < gradient.size(); ++i) {
          mean_gradient[i] += weight * gradient[i];
        }
      });
  running.features.gather(running.result.values,
                          [&](std::size_t i) { return mean_gradient[i] * (to[i] - from[i]); });
  check_completeness(running, options);
}

} // namespace detail::attributing

/// The gradient, averaged along the straight line from the baseline to the input, times their
/// difference.
[[nodiscard]] inline attribution_result
integrated_gradients(const attribution_task& task,
                     const integrated_gradients_options& options = {}) {
  using namespace detail::attributing;
  return attribute("integrated_gradients", callback::gradient, task,
                   [&](job& running) { integrate(running, options); });
}

/// The gradient at the input, times the input.
[[nodiscard]] inline attribution_result gradient_times_input(const attribution_task& task) {
  using namespace detail::attributing;
  return attribute("gradient_times_input", callback::gradient, task, [](job& running) {
    const auto multiply = [&](std::size_t /*index*/, floats input, floats gradient) {
      running.features.gather(running.result.values,
                              [&](std::size_t i) { return double{gradient[i]} * input[i]; });
    };
    running.model.gradient(running.target, 1, job::copy_of{running.input}, multiply);
  });
}

} // namespace tensorvigil
