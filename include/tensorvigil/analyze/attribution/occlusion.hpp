#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/analyze/attribution/job.hpp>

namespace tensorvigil {

struct occlusion_options {
  axes window = {};  ///< an extent for each axis of the input; without it, a feature at a time
  axes strides = {}; ///< 1 on each axis by default
};

namespace detail::attributing {

inline std::string objection_to(const occlusion_options& options, const attribution_task& task) {
  const axes& shape = task.input->shape();
  if (!task.groups.empty()) {
    return "Give a `window` or `groups`, not both.";
  }
  const auto within = [](const axes& values, const axes& limits) {
    return std::equal(values.begin(), values.end(), limits.begin(), limits.end(),
                      [](auto value, auto limit) { return value >= 1 && value <= limit; });
  };
  if (!within(options.window, shape)) {
    return text({"The window ", options.window, " does not fit the input ", shape, "."});
  }
  if (!options.strides.empty() && !within(options.strides, options.window)) {
    return text({"The strides ", options.strides, " must be from 1 to the window ", options.window,
                 ", so that every element is covered."});
  }
  return {};
}

/// The places of a window. The last along an axis is cut short if it overhangs.
class window_grid {
public:
  window_grid(const axes& shape, const occlusion_options& options) noexcept
      : shape_(shape), window_(options.window) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t stride = options.strides.empty() ? 1 : options.strides[axis];
      strides_.push_back(stride);
      places_.push_back((shape[axis] - window_[axis] + stride - 1) / stride + 1);
      size_ *= static_cast<std::size_t>(places_[axis]);
    }
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return size_;
  }

  /// Calls `visit(position)` for each element under the window at a place.
  void for_each_element(std::size_t place, const auto& visit) const {
    descend(unravel(place, places_), 0, 0, visit);
  }

private:
  void descend(const axes& place, std::size_t axis, std::int64_t outer, const auto& visit) const {
    const std::int64_t first = place[axis] * strides_[axis];
    const std::int64_t end = std::min(first + window_[axis], shape_[axis]);
    const std::int64_t row = outer * shape_[axis];
    for (std::int64_t position = row + first; position < row + end; ++position) {
      if (axis + 1 == shape_.size()) {
        visit(static_cast<std::size_t>(position));
      } else {
        descend(place, axis + 1, position, visit);
      }
    }
  }

  axes shape_;
  axes window_;
  axes strides_;
  axes places_;
  std::size_t size_ = 1;
};

inline void occlude_windows(job& running, const occlusion_options& options) {
  running.model.fail(objection_to(options, running.task));
  if (!running.use_baseline()) {
    return;
  }
  const window_grid grid(running.task.input->shape(), options);
  std::vector<double> drops(running.input.size());
  std::vector<double> covers(running.input.size());
  running.model.forward(
      grid.size(),
      [&](std::size_t place, std::span<float> point) {
        std::copy(running.input.begin(), running.input.end(), point.begin());
        grid.for_each_element(place, [&](std::size_t i) { point[i] = running.baseline[i]; });
      },
      [&](std::size_t place, floats /*point*/, floats outputs) {
        const double drop = *running.result.output - outputs[running.target];
        grid.for_each_element(place, [&](std::size_t i) {
          drops[i] += drop;
          covers[i] += 1;
        });
      });
  if (running.sound()) {
    running.features.gather(running.result.values,
                            [&](std::size_t i) { return drops[i] / covers[i]; });
  }
}

inline void occlude_features(job& running) {
  if (!running.use_baseline()) {
    return;
  }
  running.model.forward(
      running.features.size(),
      [&](std::size_t feature, std::span<float> point) {
        std::copy(running.input.begin(), running.input.end(), point.begin());
        running.features.copy(feature, running.baseline, point);
      },
      [&](std::size_t /*feature*/, floats /*point*/, floats outputs) {
        running.result.values.push_back(*running.result.output - outputs[running.target]);
      });
}

} // namespace detail::attributing

/// How far the output drops when a feature is set to the baseline. With a window, each element
/// gets the mean drop of the windows that cover it.
[[nodiscard]] inline attribution_result occlusion(const attribution_task& task,
                                                  const occlusion_options& options = {}) {
  using namespace detail::attributing;
  if (options.window.empty() && !options.strides.empty()) {
    return failed("occlusion", "`strides` needs a `window`.");
  }
  return attribute("occlusion", callback::forward, task, [&](job& running) {
    if (options.window.empty()) {
      occlude_features(running);
    } else {
      occlude_windows(running, options);
    }
  });
}

} // namespace tensorvigil
