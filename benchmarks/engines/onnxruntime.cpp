// The cost of watching all-MiniLM-L6-v2, whose file is the argument.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/backend/onnxruntime.hpp>
#include <tensorvigil/pipeline/presets.hpp>

#include "interleave.hpp"

namespace tv = tensorvigil;

namespace {

constexpr std::array input_names = {"input_ids", "attention_mask", "token_type_ids"};
constexpr const char* output_name = "last_hidden_state";

std::vector<Ort::Value> sentences(std::int64_t batch, std::int64_t length) {
  const std::array shape = {batch, length};
  std::vector<Ort::Value> inputs;
  for (std::size_t input = 0; input < input_names.size(); ++input) {
    inputs.push_back(Ort::Value::CreateTensor<std::int64_t>(Ort::AllocatorWithDefaultOptions(),
                                                            shape.data(), shape.size()));
    auto* data = inputs.back().GetTensorMutableData<std::int64_t>();
    for (std::int64_t at = 0; at < batch * length; ++at) {
      data[at] = std::array<std::int64_t, 3>{2000 + at * 37 % 20000, 1, 0}[input];
    }
  }
  return inputs;
}

/// The model with the outputs that `attach` would add, all of which a run fetches and none reads.
class exposed_model {
public:
  exposed_model(const Ort::Env& env, const std::string& path, const Ort::SessionOptions& options,
                std::string_view nodes) {
    namespace onnx = tv::detail::onnx;
    namespace backend = tv::detail::onnxruntime;
    std::ostringstream file;
    file << std::ifstream(path, std::ios::binary).rdbuf();
    std::string bytes = file.str();
    onnx::graph graph;
    onnx::read_model(bytes, graph);
    plan_ = backend::planner(graph, backend::weight_survey(graph, "."), {nodes}).take();
    std::vector<std::string_view> added;
    for (const backend::planned_site& site : plan_.sites) {
      if (!site.is_input() && site.value != output_name) {
        added.emplace_back(site.value);
        names_.push_back(site.value.c_str());
      }
    }
    bytes += onnx::added_outputs(added);
    session_ = Ort::Session(env, bytes.data(), bytes.size(), options);
  }

  void run(const std::vector<Ort::Value>& inputs) {
    session_.Run(Ort::RunOptions{}, input_names.data(), inputs.data(), inputs.size(), names_.data(),
                 names_.size());
  }

private:
  tv::detail::onnxruntime::plan plan_;
  std::vector<const char*> names_ = {output_name};
  Ort::Session session_{nullptr};
};

void measure(const Ort::Env& env, const std::string& path, std::string_view nodes) {
  // One pool for all the sessions, or those that wait their turn would spin meanwhile.
  Ort::SessionOptions options;
  options.DisablePerSessionThreads();
  Ort::Session bare(env, path.c_str(), options);
  exposed_model exposed(env, path, options, nodes);
  const tv::pipeline<tv::backend::onnxruntime, tv::preset::guard> guard;
  auto guarded = tv::attach(guard, env, path, options, {.nodes = nodes});
  const tv::pipeline<tv::backend::onnxruntime, tv::preset::training> training;
  auto trained = tv::attach(training, env, path, options, {.nodes = nodes});
  const tv::pipeline<tv::backend::onnxruntime, tv::preset::root_cause> recording;
  auto recorded = tv::attach(recording, env, path, options, {.nodes = nodes});
  guard.watch_one_in(0);
  const auto passed_over = guard.scope("passed over");

  for (const auto [batch, length] : {std::array{1, 16}, std::array{8, 64}}) {
    const std::vector<Ort::Value> inputs = sentences(batch, length);
    const auto run = [&](auto& session, const auto&... request) {
      session.Run(request..., Ort::RunOptions{}, input_names.data(), inputs.data(), inputs.size(),
                  &output_name, 1);
    };
    interleave::compare("ONNX Runtime, MiniLM, " + std::to_string(batch) + " x " +
                            std::to_string(length) + " tokens, " +
                            (nodes.empty() ? "layer outputs" : "every node"),
                        {{"the bare model", [&] { run(bare); }},
                         {"those outputs exposed", [&] { exposed.run(inputs); }},
                         {"guard", [&] { run(guarded); }, 1, 1.10},
                         {"guard", [&] { run(guarded); }},
                         {"preset::root_cause", [&] { run(recorded); }, 1, 1.10},
                         {"preset::training", [&] { run(trained); }, 1, 1.10},
                         {"an unwatched request", [&] { run(guarded, passed_over); }}},
                        batch == 1 ? 300 : 40);
  }
}

} // namespace

int main(int count, char** words) {
  if (count != 2) {
    std::fputs("Usage: onnxruntime_benchmark MINILM.onnx\n", stderr);
    return 2;
  }
  Ort::ThreadingOptions threads;
  threads.SetGlobalIntraOpNumThreads(2).SetGlobalInterOpNumThreads(1);
  const Ort::Env env(threads, ORT_LOGGING_LEVEL_ERROR);
  measure(env, words[1], "");
  measure(env, words[1], "*");
}
