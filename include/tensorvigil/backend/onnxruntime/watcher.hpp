#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include <tensorvigil/backend/onnxruntime/extended_session.hpp>
#include <tensorvigil/backend/onnxruntime/options.hpp>
#include <tensorvigil/backend/onnxruntime/plan.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/onnx/external_data.hpp>
#include <tensorvigil/io/onnx/model.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::onnxruntime {

/// A model in a file, or in the caller's memory.
struct model_source {
  std::optional<std::string> path = {};
  std::string_view bytes = {};

  [[nodiscard]] Ort::Session open(const Ort::Env& env, const Ort::SessionOptions& options) const {
    return path ? Ort::Session(env, path->c_str(), options)
                : Ort::Session(env, bytes.data(), bytes.size(), options);
  }
};

/// Fails as the engine's own calls do: by `Ort::Exception`, or as ORT_NO_EXCEPTIONS has it.
inline void refuse(const failure& why, OrtErrorCode code) {
  Ort::ThrowOnError(Ort::GetApi().CreateStatus(code, why.message().c_str()));
}

inline std::string bytes_of(const model_source& model) {
  if (!model.path) {
    return std::string(model.bytes);
  }
  input_file file(*model.path);
  constexpr std::uint64_t protobuf_limit = std::uint64_t{1} << 31U;
  if (file.found().size >= protobuf_limit) {
    refuse({.file = *model.path, .reason = "is 2 GiB or more, which no ONNX model is."},
           ORT_INVALID_PROTOBUF);
  }
  std::string bytes = file.text_at(0, protobuf_limit);
  if (const std::optional<failure>& error = file.error()) {
    refuse(*error, ORT_NO_SUCHFILE);
  }
  return bytes;
}

/// Two sessions of one model, the bare and the extended, and the choice between them for each run.
class watcher {
public:
  watcher(probe pipeline, const Ort::Env& env, const model_source& model,
          const Ort::SessionOptions& session_options, const onnxruntime_options& options)
      : pipeline_(pipeline), ends_step_(options.ends_step) {
    const std::string file = model.path.value_or("");
    std::string bytes = bytes_of(model);
    onnx::graph graph;
    if (const std::optional<failure> error = onnx::read_model(bytes, graph)) {
      refuse({file, error->place, error->reason}, ORT_INVALID_PROTOBUF);
    }
    bare_ = model.open(env, session_options); // first, so that the engine has vetted the model
    outputs_.assign(graph.outputs.begin(), graph.outputs.end());

    const std::string folder = data_folder(model, session_options);
    plan watched = planner(graph, weight_survey(graph, folder), options).take();
    if (!options.nodes.empty() && !watched.pattern_matched) {
      refuse({.file = file,
              .reason = text({"no node's name or op type fits ", quoted{options.nodes}, "."})},
             ORT_INVALID_ARGUMENT);
    }
    bytes += onnx::added_outputs(hidden_values(watched));

    // The files that a session writes are the bare one's to write.
    Ort::SessionOptions own_options = session_options.Clone();
    own_options.SetOptimizedModelFilePath("").DisableProfiling();
    for (const auto& [key, off] : {std::pair("ep.context_enable", "0"),
                                   std::pair("session.collect_node_memory_stats_to_file", "")}) {
      if (own_options.HasConfigEntry(key)) {
        own_options.AddConfigEntry(key, off);
      }
    }
    if (std::error_code ignored; model.path && std::filesystem::is_symlink(file, ignored)) {
      // The engine follows links to data only into the folder of the real model file, which a
      // model in memory has not. The bare session has checked that these lead nowhere else.
      bytes = onnx::with_real_locations(bytes, std::filesystem::absolute(folder, ignored));
      own_options.AddConfigEntry(data_folder_key, "/");
    } else if (model.path) {
      own_options.AddConfigEntry(data_folder_key, folder.c_str());
    }
    extended_.emplace(Ort::Session(env, bytes.data(), bytes.size(), own_options),
                      std::move(watched));
  }

  [[nodiscard]] Ort::Session& bare() noexcept {
    return bare_;
  }

  /// For the pipeline itself if there is no request.
  verdict run(const probe* request, const run_call& call) {
    const probe& to = request != nullptr ? *request : pipeline_;
    // A name that only the extended model has must fail as it would without us.
    const bool watched = to.interest().tensors && asks_only_for_outputs(call);
    run_values values;
    if (watched) {
      values = extended_->run(call);
    } else {
      call.make_on(bare_);
    }

    // Runs that share the pipeline's own steps take turns, or one's end would cut another in two.
    const auto turn =
        request != nullptr ? std::unique_lock<std::mutex>() : std::unique_lock(turns_);
    const bool alarm = watched && extended_->report(to, values);
    const verdict last = ends_step_ ? to.end_step() : to.status();
    return {last.stop, last.alarm || alarm};
  }

private:
  static constexpr const char* data_folder_key =
      "session.model_external_initializers_file_folder_path";

  static std::string data_folder(const model_source& model, const Ort::SessionOptions& options) {
    if (!model.path) {
      return options.HasConfigEntry(data_folder_key) ? options.GetConfigEntry(data_folder_key)
                                                     : ".";
    }
    const std::string parent = std::filesystem::path(*model.path).parent_path().string();
    return parent.empty() ? "." : parent;
  }

  [[nodiscard]] bool is_output(std::string_view value) const {
    return std::ranges::find(outputs_, value) != outputs_.end();
  }

  [[nodiscard]] bool asks_only_for_outputs(const run_call& call) const {
    const auto known = [&](const char* name) { return name != nullptr && is_output(name); };
    return !call.output_names.empty() && std::ranges::all_of(call.output_names, known);
  }

  [[nodiscard]] std::vector<std::string_view> hidden_values(const plan& watched) const {
    std::vector<std::string_view> values;
    for (const planned_site& site : watched.sites) {
      if (!site.is_input() && !is_output(site.value)) {
        values.emplace_back(site.value);
      }
    }
    return values;
  }

  probe pipeline_;
  bool ends_step_;
  std::vector<std::string> outputs_;
  Ort::Session bare_{nullptr};
  std::optional<extended_session> extended_;
  std::mutex turns_;
};

/// What stands in for a watcher if nothing is enabled.
class bystander {
public:
  bystander(probe /*pipeline*/, const Ort::Env& env, const model_source& model,
            const Ort::SessionOptions& session_options, const onnxruntime_options& /*options*/)
      : bare_(model.open(env, session_options)) {}

  [[nodiscard]] Ort::Session& bare() noexcept {
    return bare_;
  }

  verdict run(const probe* /*request*/, const run_call& call) {
    call.make_on(bare_);
    return {};
  }

private:
  Ort::Session bare_;
};

} // namespace tensorvigil::detail::onnxruntime
