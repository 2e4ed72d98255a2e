#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include <tensorvigil/backend/onnxruntime/options.hpp>
#include <tensorvigil/backend/onnxruntime/value.hpp>
#include <tensorvigil/backend/onnxruntime/watcher.hpp>
#include <tensorvigil/core/verdict.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil {

/// What `Ort::Session::Run` gives, with the verdict beside it.
struct onnxruntime_outputs : std::vector<Ort::Value> {
  tensorvigil::verdict verdict;
};

/// Stands in for an `Ort::Session`. Any thread may call `Run`. The pipeline must outlive it.
template <bool Enabled = true>
class onnxruntime_watch {
  using runner =
      std::conditional_t<Enabled, detail::onnxruntime::watcher, detail::onnxruntime::bystander>;

public:
  onnxruntime_watch(probe pipeline, const Ort::Env& env,
                    const detail::onnxruntime::model_source& model,
                    const Ort::SessionOptions& session_options, const onnxruntime_options& options)
      : runner_(std::make_unique<runner>(pipeline, env, model, session_options, options)) {}

  // NOLINTBEGIN(readability-identifier-naming): as in Ort::Session
  onnxruntime_outputs Run(const Ort::RunOptions& options, const char* const* input_names,
                          const Ort::Value* inputs, std::size_t input_count,
                          const char* const* output_names, std::size_t output_count) {
    return run(nullptr, options, input_names, inputs, input_count, output_names, output_count);
  }

  /// Into `outputs`, each of which is null or preallocated.
  verdict Run(const Ort::RunOptions& options, const char* const* input_names,
              const Ort::Value* inputs, std::size_t input_count, const char* const* output_names,
              Ort::Value* outputs, std::size_t output_count) {
    return run(nullptr, options, input_names, inputs, input_count, output_names, outputs,
               output_count);
  }

  /// The same two for a request, from `debug.scope(id)`.
  onnxruntime_outputs Run(probe request, const Ort::RunOptions& options,
                          const char* const* input_names, const Ort::Value* inputs,
                          std::size_t input_count, const char* const* output_names,
                          std::size_t output_count) {
    return run(&request, options, input_names, inputs, input_count, output_names, output_count);
  }

  verdict Run(probe request, const Ort::RunOptions& options, const char* const* input_names,
              const Ort::Value* inputs, std::size_t input_count, const char* const* output_names,
              Ort::Value* outputs, std::size_t output_count) {
    return run(&request, options, input_names, inputs, input_count, output_names, outputs,
               output_count);
  }
  // NOLINTEND(readability-identifier-naming)

  /// The session of the model as it is, for its signature and metadata. Its runs are not watched.
  [[nodiscard]] Ort::Session& bare() noexcept {
    return runner_->bare();
  }

private:
  verdict run(const probe* request, const Ort::RunOptions& options, const char* const* input_names,
              const Ort::Value* inputs, std::size_t input_count, const char* const* output_names,
              Ort::Value* outputs, std::size_t output_count) {
    return runner_->run(request, {options,
                                  {input_names, input_count},
                                  {inputs, input_count},
                                  {output_names, output_count},
                                  {outputs, output_count}});
  }

  onnxruntime_outputs run(const probe* request, const Ort::RunOptions& options,
                          const char* const* input_names, const Ort::Value* inputs,
                          std::size_t input_count, const char* const* output_names,
                          std::size_t output_count) {
    onnxruntime_outputs outputs;
    outputs.reserve(output_count);
    while (outputs.size() < output_count) {
      outputs.emplace_back(nullptr);
    }
    outputs.verdict = run(request, options, input_names, inputs, input_count, output_names,
                          outputs.data(), output_count);
    return outputs;
  }

  std::unique_ptr<runner> runner_;
};

/// Opens a model as `Ort::Session` does, and fails as it does. The file is not changed.
template <class Front>
[[nodiscard]] auto attach(const Front& debug, const Ort::Env& env, const std::string& path,
                          const Ort::SessionOptions& session_options,
                          const onnxruntime_options& options = {}) {
  return onnxruntime_watch<Front::enabled()>(debug, env, {.path = path}, session_options, options);
}

/// The same for a model in memory, which need not outlive the call.
template <class Front>
[[nodiscard]] auto attach(const Front& debug, const Ort::Env& env, const void* model,
                          std::size_t size, const Ort::SessionOptions& session_options,
                          const onnxruntime_options& options = {}) {
  return onnxruntime_watch<Front::enabled()>(
      debug, env, {.bytes = {static_cast<const char*>(model), size}}, session_options, options);
}

} // namespace tensorvigil
