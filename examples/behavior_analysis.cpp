// A layer of four ReLU units, of which one is dead and one repeats another. None reads input 2.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <vector>

#include <tensorvigil/analyze/behavior_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

namespace {

std::vector<float> layer(const tv::input_batch& batch) {
  constexpr float units[4][3] = {
      {1, 0.5F, 0}, {-1, 2, 0}, {1, 1, -9}, {1, 0.5F, 0}}; // w0, w1, bias
  std::vector<float> out;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    for (const auto& [w0, w1, bias] : units) {
      out.push_back(std::max(w0 * batch[i][0] + w1 * batch[i][1] + bias, 0.F));
    }
  }
  return out;
}

} // namespace

int main() {
  tv::pipeline<tv::backend::raw, tv::behavior_analysis> debug;

  constexpr std::size_t rows = 64;
  std::vector<float> inputs(rows * 3);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = std::sin(static_cast<float>(i * i));
  }
  const std::vector<float> hidden = layer({inputs, {rows, 3}});
  debug.activation("hidden", tv::view(hidden.data(), {rows, 4}),
                   {.kind = tv::activation_kind::relu});

  const tv::behavior_result units = debug.get<tv::behavior_analysis>().result();
  std::cout << units.to_analysis().headline << '\n';

  const float input[] = {1, 2, 3};
  const tv::sensitivity_result moved = tv::input_sensitivity({layer}, tv::view(input, {3}));
  std::cout << moved.to_analysis().headline << '\n';

  const bool found = units.layers.at(0).units.at(2).state == tv::unit_state::dead &&
                     units.layers.at(0).units.at(3).state == tv::unit_state::duplicate &&
                     moved.features.at(2).gain == 0;
  return found ? 0 : 1;
}
