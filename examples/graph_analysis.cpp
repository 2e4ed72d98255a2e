// An engine tells the pipeline of each op, and learns where its time, its memory and a NaN come
// from. With LibTorch, ggml or ONNX Runtime, `tv::attach` does the telling.

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/graph_analysis.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

namespace tv = tensorvigil;

namespace {

using debugger = tv::pipeline<tv::backend::raw, tv::graph_analysis>;

struct tensor {
  std::string_view name;
  std::vector<float> values;

  [[nodiscard]] tv::op_tensor outline() const {
    return {{tv::dtype::f32, {values.size()}}, reinterpret_cast<std::uintptr_t>(values.data())};
  }
};

tensor apply(const debugger& debug, std::string_view name, std::string_view type,
             float (*function)(float), const tensor& input) {
  const auto began = std::chrono::steady_clock::now();
  tensor output{name, input.values};
  for (float& value : output.values) {
    value = function(value);
  }
  const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - began;
  const std::array inputs{input.outline()};
  const std::array outputs{output.outline()};
  const tv::op_details details{inputs, outputs};
  debug.op({.name = name,
            .type = type,
            .inputs = {&input.name, 1},
            .nanoseconds = static_cast<std::uint64_t>(took.count()),
            .details = &details});
  debug.activation(name, output.values);
  return output;
}

} // namespace

int main() {
  const debugger debug;
  const tensor x{"x", std::vector<float>(4096, -0.5F)};
  const tensor hidden = apply(debug, "hidden", "tanh", [](float v) { return std::tanh(v); }, x);
  const tensor gate = apply(debug, "gate", "exp", [](float v) { return std::exp(v); }, hidden);
  const tensor again = apply(debug, "again", "exp", [](float v) { return std::exp(v); }, hidden);
  const tensor score = apply(debug, "score", "log", [](float v) { return std::log(v); }, hidden);
  debug.end_step();

  const tv::graph_result graph = debug.get<tv::graph_analysis>().result();
  std::puts(graph.to_analysis().headline.c_str());
  std::puts(graph.to_dot().c_str()); // for `dot -Tsvg`
  const bool placed = graph.fault && graph.ops[graph.fault->op].name == score.name;
  return placed && graph.duplicates.size() == 1 ? 0 : 1;
}
