// Why does a model score this loan as risky? It leans on a feature that it should not know about.
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <span>
#include <vector>

#include <tensorvigil/analyze/attribution.hpp>

namespace tv = tensorvigil;

namespace {

constexpr float weights[] = {-0.8F, 0.6F, 2.5F};

float risk(std::span<const float> x) {
  return 1 / (1 + std::exp(-(weights[0] * x[0] + weights[1] * x[1] + weights[2] * x[2])));
}

std::vector<float> forward(const tv::input_batch& batch) {
  std::vector<float> outputs(batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    outputs[i] = risk(batch[i]);
  }
  return outputs;
}

std::vector<float> gradient(const tv::input_batch& batch, std::size_t /*target*/) {
  std::vector<float> gradients(batch.values.size());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const float output = risk(batch[i / 3]);
    gradients[i] = output * (1 - output) * weights[i % 3];
  }
  return gradients;
}

} // namespace

int main() {
  const float applicant[] = {0.5F, 1.0F, 0.9F};
  const tv::attribution_task task{.model = {forward, gradient},
                                  .input = tv::view(applicant, {3}),
                                  .feature_names = {"income", "debt", "row_number"}};

  const tv::attribution_result integrated = tv::integrated_gradients(task);
  std::puts(integrated.to_analysis().headline.c_str());

  // Everything that a configuration asks for. `debug.record(all)` would put it in the report.
  const tv::interpretation_result all = tv::interpret(tv::interpretability_config{}, task);
  for (const auto& note : all.to_analysis().notes) {
    std::printf("  %s\n", note.c_str());
  }

  const std::vector<std::size_t> row_number = {2};
  const tv::attribution_result* shapley = all.find("shapley_values");
  const bool found = shapley != nullptr && shapley->top(1) == row_number;
  return found && integrated.top(1) == row_number ? 0 : 1;
}
