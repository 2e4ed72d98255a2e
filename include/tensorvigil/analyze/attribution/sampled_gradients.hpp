#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include <tensorvigil/analyze/attribution/job.hpp>
#include <tensorvigil/analyze/attribution/sample_mean.hpp>

namespace tensorvigil {

struct sampled_gradient_options {
  std::size_t samples = 200;
  std::optional<double> noise = {}; ///< the deviation of normal noise on the input
};

namespace detail::attributing {

inline void check_sampling(job& running, std::size_t samples, double noise) {
  if (samples < 2) {
    running.model.fail("A standard error needs at least 2 samples.");
  } else if (!is_finite(noise) || noise < 0) {
    running.model.fail("`noise` must be finite and not negative.");
  }
  running.result.notes.push_back(
      text({samples, " samples, with noise of deviation ", noise, " on the input."}));
}

inline void smooth(job& running, const sampled_gradient_options& options) {
  const auto [least, most] = std::minmax_element(running.input.begin(), running.input.end());
  const double noise = options.noise.value_or(0.15 * (double{*most} - *least));
  check_sampling(running, options.samples, noise);
  if (!options.noise && noise == 0) {
    running.model.fail("The input is constant, so its range gives no scale. Set `noise`.");
  }
  sample_mean mean(running.features.size());
  running.model.gradient(
      running.target, options.samples,
      [&](std::size_t /*index*/, std::span<float> point) {
        std::copy(running.input.begin(), running.input.end(), point.begin());
        running.random.add_normal_noise(point, noise);
      },
      [&](std::size_t /*index*/, floats /*point*/, floats gradient) {
        mean.add(running.features, [&](std::size_t i) { return double{gradient[i]}; });
      });
  mean.write_to(running.result);
}

/// Each sample is the gradient at a random place on the way from a random baseline, times the way.
inline void sample_paths(job& running, std::size_t samples, double noise) {
  check_sampling(running, samples, noise);
  if (!running.use_background()) {
    return;
  }
  const std::size_t width = running.input.size();
  const std::size_t in_flight = std::min(samples, running.task.model.batch_size);
  std::vector<float> ways(in_flight * width);
  const auto way_of = [&](std::size_t index) {
    return std::span<float>(ways).subspan(index % in_flight * width, width);
  };
  sample_mean mean(running.features.size());
  running.model.gradient(
      running.target, samples,
      [&](std::size_t index, std::span<float> point) {
        running.draw_baseline();
        const floats from = running.baseline;
        const std::span<float> way = way_of(index);
        std::copy(running.input.begin(), running.input.end(), way.begin());
        if (noise != 0) {
          running.random.add_normal_noise(way, noise);
        }
        const auto place = static_cast<float>(running.random.uniform());
        for (std::size_t i = 0; i < width; ++i) {
          way[i] -= from[i];
          point[i] = from[i] + place * way[i];
        }
      },
      [&](std::size_t index, floats /*point*/, floats gradient) {
        const floats way = way_of(index);
        mean.add(running.features, [&](std::size_t i) { return double{gradient[i]} * way[i]; });
      });
  mean.write_to(running.result);
}

} // namespace detail::attributing

/// The mean gradient around the input. The noise is 15% of the input's range by default.
[[nodiscard]] inline attribution_result smooth_grad(const attribution_task& task,
                                                    const sampled_gradient_options& options = {}) {
  using namespace detail::attributing;
  return attribute("smooth_grad", callback::gradient, task,
                   [&](job& running) { smooth(running, options); });
}

/// Integrated gradients, averaged by sampling over the background (or else from the baseline) and
/// over noise on the input, of which there is none by default.
[[nodiscard]] inline attribution_result
gradient_shap(const attribution_task& task, const sampled_gradient_options& options = {}) {
  using namespace detail::attributing;
  return attribute("gradient_shap", callback::gradient, task, [&](job& running) {
    sample_paths(running, options.samples, options.noise.value_or(0));
  });
}

/// Integrated gradients, averaged by sampling over the background.
[[nodiscard]] inline attribution_result expected_gradients(const attribution_task& task,
                                                           std::size_t samples = 200) {
  using namespace detail::attributing;
  if (!task.background) {
    return unavailable("expected_gradients", "It needs a `background`.");
  }
  return attribute("expected_gradients", callback::gradient, task,
                   [&](job& running) { sample_paths(running, samples, 0); });
}

} // namespace tensorvigil
