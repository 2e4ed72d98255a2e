#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include <tensorvigil/analyze/attribution/job.hpp>
#include <tensorvigil/analyze/attribution/sample_mean.hpp>

namespace tensorvigil {

namespace detail::attributing {

inline constexpr std::size_t fewest_permutations = 4; // two pairs give a standard error

/// Walks from a baseline to the input a feature at a time, and credits each feature with the change
/// that it makes. A random order and its reverse make one sample, which is exact where features
/// interact only in twos. Evaluation `i` is the point just before a step; a walk's end is known.
class permutation_walks {
public:
  permutation_walks(job& running, std::size_t evaluations)
      : job_(running), order_(running.features.size()),
        next_features_(std::min(evaluations, running.task.model.batch_size)),
        credits_(order_.size()), mean_(order_.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
  }

  void fill(std::size_t evaluation, std::span<float> point) {
    const std::size_t step = evaluation % order_.size();
    if (step == 0) {
      if (goes_back(evaluation)) {
        std::reverse(order_.begin(), order_.end());
      } else {
        job_.random.shuffle(order_);
        job_.draw_baseline();
      }
      reached_ = job_.baseline;
    }
    std::copy(reached_.begin(), reached_.end(), point.begin());
    job_.features.copy(order_[step], job_.input, reached_);
    next_features_[evaluation % next_features_.size()] = order_[step];
  }

  void use(std::size_t evaluation, double output) {
    const std::size_t step = evaluation % order_.size();
    if (step == 0) {
      starts_ += output;
    } else {
      credits_[last_feature_] += (output - last_output_) / 2;
    }
    last_feature_ = next_features_[evaluation % next_features_.size()];
    last_output_ = output;
    if (step + 1 == order_.size()) {
      credits_[last_feature_] += (*job_.result.output - output) / 2;
      if (goes_back(evaluation)) {
        mean_.add(credits_);
        std::fill(credits_.begin(), credits_.end(), 0);
      }
    }
  }

  void write_to(attribution_result& result, std::size_t walks) const {
    result.baseline_output = starts_ / static_cast<double>(walks);
    result.notes.push_back(text({walks, " permutations, half of them the others reversed."}));
    mean_.write_to(result);
  }

private:
  [[nodiscard]] bool goes_back(std::size_t evaluation) const noexcept {
    return evaluation / order_.size() % 2 == 1;
  }

  job& job_;
  std::vector<std::size_t> order_;
  std::vector<float> reached_;
  std::vector<std::size_t> next_features_; ///< for each point of the batch
  std::vector<double> credits_;
  sample_mean mean_;
  std::size_t last_feature_ = 0;
  double last_output_ = 0;
  double starts_ = 0;
};

inline void sample_permutations(job& running, std::size_t permutations) {
  const std::size_t features = running.features.size();
  if (permutations < fewest_permutations || permutations % 2 != 0) {
    running.model.fail("`permutations` must be even, and at least 4.");
  } else if (permutations > std::numeric_limits<std::size_t>::max() / features) {
    running.model.fail("`permutations` is too large to count the evaluations.");
  }
  if (!running.use_background()) {
    return;
  }
  permutation_walks walks(running, permutations * features);
  running.model.forward(
      permutations * features, [&](std::size_t i, std::span<float> point) { walks.fill(i, point); },
      [&](std::size_t i, floats /*point*/, floats outputs) {
        walks.use(i, outputs[running.target]);
      });
  walks.write_to(running.result, permutations);
}

} // namespace detail::attributing

/// Shapley values from random permutations, each of which costs an evaluation for each feature.
/// Absent features come from a random input of the background, or else from the baseline.
[[nodiscard]] inline attribution_result shapley_values(const attribution_task& task,
                                                       std::size_t permutations = 100) {
  using namespace detail::attributing;
  return attribute("shapley_values", callback::forward, task,
                   [&](job& running) { sample_permutations(running, permutations); });
}

} // namespace tensorvigil
