// Gradient descent on a bowl, with a learning rate that is far too low. The advice says by how
// much, and the sharpness shows that the new rate is stable.
#include <cstddef>
#include <cstdio>
#include <vector>

#include <tensorvigil/analyze/loss_landscape.hpp>
#include <tensorvigil/analyze/training_advice.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

int main() {
  std::vector<float> weight(64, 1.0F);
  const auto gradient = [&] { // the curvature is 1 along the first weight, and 64 along the last
    std::vector<float> slopes(weight.size());
    for (std::size_t i = 0; i < weight.size(); ++i) {
      slopes[i] = static_cast<float>(i + 1) * weight[i];
    }
    return slopes;
  };
  const auto loss = [&] {
    double sum = 0;
    for (std::size_t i = 0; i < weight.size(); ++i) {
      sum += static_cast<double>(i + 1) * static_cast<double>(weight[i] * weight[i]) / 2;
    }
    return sum;
  };

  tv::pipeline<tv::backend::raw, tv::training_advice> debug;
  const float rate = 1e-6F;
  for (int step = 0; step < 40; ++step) {
    const std::vector<float> slopes = gradient();
    debug.gradient("fc.weight", tv::view(slopes.data(), {8, 8}));
    for (std::size_t i = 0; i < weight.size(); ++i) {
      weight[i] -= rate * slopes[i];
    }
    debug.parameter("fc.weight", tv::view(weight.data(), {8, 8}));
    debug.end_step();
  }
  const tv::advice_result advice = debug.get<tv::training_advice>().result();
  std::puts(advice.headline.c_str());

  tv::loss_landscape<> around;
  around.add("fc.weight", tv::mutable_view(weight.data(), {8, 8}));
  const tv::landscape_result shape = around.run(loss, gradient);
  std::puts(shape.to_analysis().headline.c_str());

  const double factor = advice.parameters[0].rate_factor.value_or(1);
  return factor > 10 && factor * static_cast<double>(rate) < shape.max_stable_rate() ? 0 : 1;
}
