#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <string>

#include <tensorvigil/analyze/training_advice/result.hpp>

namespace tensorvigil::detail::advising {

/// Unbiased estimates from one step's micro-batches, which add up over parameters.
struct gradient_split {
  double noise = 0;  ///< the total variance of one micro-batch's gradient
  double signal = 0; ///< the squared norm of its expectation
};

/// The noise scale is the mean noise over the mean signal, as a single step's ratio is wild.
class noise_meter {
public:
  void add(gradient_split step, std::size_t window) {
    steps_.push_back(step);
    if (steps_.size() > window) {
      steps_.pop_front();
    }
  }

  void report(advice_result& out) const {
    if (steps_.size() < 5) {
      out.notes.emplace_back("The gradient noise scale is not known: it needs 5 sampled steps in "
                             "which the gradients are probed after each of several micro-batches.");
      return;
    }
    const auto count = static_cast<double>(steps_.size());
    gradient_split mean;
    for (const gradient_split& each : steps_) {
      mean = {mean.noise + each.noise / count, mean.signal + each.signal / count};
    }
    const auto error_of = [&](const auto& deviation) {
      double squares = 0;
      for (const gradient_split& each : steps_) {
        squares += deviation(each) * deviation(each);
      }
      return std::sqrt(squares / (count * (count - 1)));
    };
    if (mean.signal <= 2 * error_of([&](gradient_split at) { return at.signal - mean.signal; })) {
      out.notes.emplace_back("The gradient noise scale is too large to measure: the mean gradient "
                             "cannot be told from 0. Use more micro-batches or a longer window.");
      return;
    }
    const double scale = mean.noise / mean.signal;
    const double error = error_of([&](gradient_split at) { return at.noise - scale * at.signal; });
    out.noise = {scale, error / mean.signal, steps_.size()};
  }

private:
  std::deque<gradient_split> steps_;
};

} // namespace tensorvigil::detail::advising
