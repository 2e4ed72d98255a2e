// Lets attribution_agreement.py run the attribution methods on a PyTorch model with one output.

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/attribution.hpp>

namespace tv = tensorvigil;

namespace {

using torch_call = void (*)(const float* inputs, std::size_t count, float* results);

/// Writes the values, and after them any standard errors.
bool hand_over(const tv::attribution_result& result, double* out) {
  std::ranges::copy(result.standard_errors, std::ranges::copy(result.values, out).out);
  std::printf("  %s Findings: %zu.\n", result.to_analysis().headline.c_str(),
              result.findings.size());
  std::fflush(stdout);
  return result.computed();
}

tv::attribution_result run(std::string_view method, const tv::attribution_task& task,
                           std::size_t samples) {
  if (method == "integrated_gradients") {
    return tv::integrated_gradients(task);
  }
  if (method == "gradient_times_input") {
    return tv::gradient_times_input(task);
  }
  if (method == "smooth_grad") {
    return tv::smooth_grad(task, {.samples = samples, .noise = 0.3});
  }
  if (method == "gradient_shap") {
    return tv::gradient_shap(task, {.samples = samples, .noise = 0.3});
  }
  if (method == "shapley_values") {
    return tv::shapley_values(task, samples);
  }
  return method == "windows" ? tv::occlusion(task, {.window = {2, 2}}) : tv::occlusion(task);
}

} // namespace

/// The input and the baseline are matrices. `groups` may be null.
extern "C" bool attribute(const char* method, torch_call forward, torch_call gradient,
                          const float* input, const float* baseline, std::size_t rows,
                          std::size_t columns, const std::size_t* groups, std::size_t samples,
                          double* out) {
  tv::attribution_task task{.input = tv::view(input, {rows, columns}),
                            .baseline = tv::view(baseline, {rows, columns})};
  task.model.forward = [&](const tv::input_batch& batch) {
    std::vector<float> outputs(batch.size());
    forward(batch.values.data(), batch.size(), outputs.data());
    return outputs;
  };
  task.model.gradient = [&](const tv::input_batch& batch, std::size_t /*target*/) {
    std::vector<float> gradients(batch.values.size());
    gradient(batch.values.data(), batch.size(), gradients.data());
    return gradients;
  };
  if (groups != nullptr) {
    task.groups.assign(groups, groups + rows * columns);
  }
  return hand_over(run(method, task, samples), out);
}

extern "C" bool rollout(const float* weights, std::size_t layers, std::size_t heads,
                        std::size_t tokens, double* out) {
  tv::attention_maps maps;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    maps.layers.emplace_back(weights + layer * heads * tokens * tokens,
                             tv::axes(heads, tokens, tokens));
  }
  return hand_over(tv::attention_rollout(maps), out);
}
