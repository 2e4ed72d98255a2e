#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include <tensorvigil/analyze/attribution/features.hpp>
#include <tensorvigil/analyze/attribution/result.hpp>

namespace tensorvigil::detail::attributing {

/// The mean of independent samples of every feature, and its standard error, by Welford's method.
class sample_mean {
public:
  explicit sample_mean(std::size_t features) : means_(features), squares_(features) {}

  /// Adds a sample whose features are sums of `of_element(position)`.
  void add(const feature_map& features, const auto& of_element) noexcept {
    const double weight = 1 / ++count_;
    features.for_each_sum(of_element, [this, weight](std::size_t feature, double value) {
      const double gap = value - means_[feature];
      means_[feature] += gap * weight;
      squares_[feature] += gap * gap * (1 - weight);
    });
  }

  void add(const std::vector<double>& sample) {
    add(feature_map({}, sample.size()), [&](std::size_t feature) { return sample[feature]; });
  }

  void write_to(attribution_result& result) const {
    if (count_ < 2) {
      return;
    }
    result.values = means_;
    result.standard_errors = squares_;
    for (double& each : result.standard_errors) {
      each = std::sqrt(each / (count_ * (count_ - 1)));
    }
    if (count_ < 30) {
      result.notes.push_back(
          text({"The standard errors are rough, from only ", count_, " independent samples."}));
    }
  }

private:
  std::vector<double> means_;
  std::vector<double> squares_;
  double count_ = 0;
};

} // namespace tensorvigil::detail::attributing
