#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "stored_tensors.hpp"
#include "target.hpp"
#include "trace_seeds.hpp"

// The command, on a trace of either format or on named tensors. An input's first letter says what
// is done with it.
namespace fuzz::command {

namespace tool = tensorvigil::tool;

inline inputs seeds() {
  inputs all = {"W7/2", "W1x7/1/2x3",
                "Nembed.weight layers.0.attn.q_proj.weight layers.0.mlp.bias "
                "layers.1.attn.q_proj.weight layers.1.mlp.bias layers.1.experts.0.w norm.weight",
                R"(M{"schema":"tensorvigil/mapping/1","order":"entries","tensors":[{"run":"fc",)"
                R"("reference":{"name":"fc","join":0,"apply":[{"reshape":[-1,2]},{"tail":0},)"
                R"({"permute":[1,0]},{"slice":{"axis":-1,"start":1,"stop":5,"step":2}}]}}]})"};
  constexpr std::string_view letters = "sjrd01234";
  for (const inputs& traces : {trace_seeds(), candle_graph_seeds()}) {
    for (const std::string& each : traces) {
      for (const char letter : letters) {
        all.push_back(letter + each);
      }
    }
  }
  return all;
}

/// The trace, and its twin on another rank if it names its own.
inline tool::trace_options write_traces(std::string text) {
  tool::trace_options traces;
  traces.paths = {scratch_file("input.jsonl", text)};
  const std::size_t rank = text.find(R"("rank","value":"0")");
  const std::size_t run = text.find(R"("run":"r)");
  if (rank != std::string::npos && run != std::string::npos) {
    text[rank + 16] = '1';
    text[run + 7] = 't';
    traces.paths.push_back(scratch_file("twin.jsonl", text.substr(0, text.size() * 7 / 8)));
  }
  return traces;
}

inline void inspect_with(const std::string& window) {
  const std::string header = R"({"w":{"dtype":"U8","shape":[1,1,2,2],"data_offsets":[0,4]}})";
  tool::inspect_options options;
  options.paths = {scratch_file("model", little_endian(header.size(), 8) + header + "abcd")};
  options.windows = {window, window};
  tool::run_architecture(options);
}

/// A checkpoint with a tensor for each word, whose shape follows from the word's length.
inline void inspect_named(const std::string& words) {
  const nlohmann::json shapes = {{4}, {2, 2}, {4, 1}, {1, 1, 2, 2}};
  nlohmann::json header = nlohmann::json::object();
  std::istringstream names(words);
  for (std::string name; names >> name;) {
    const std::size_t start = 8 * header.size();
    header.emplace(name, nlohmann::json{{"dtype", "F16"},
                                        {"shape", shapes[name.size() % shapes.size()]},
                                        {"data_offsets", {start, start + 8}}});
  }
  const std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string model = scratch_file("model", little_endian(text.size(), 8) + text +
                                                      counting_bytes(8 * header.size()));
  tool::inspect_options options;
  options.paths = {model};
  options.json = words.size() % 2 == 0;
  options.threads = 1;
  tool::run_architecture(options);
  tool::run_inspect(options);
  tool::comparison_options against;
  against.reference = model;
  tool::run_diff({against, model, {}, options.json});
}

inline void perform(char letter, std::string_view rest, const std::string& output) {
  static const std::string recorded = scratch_file("1.jsonl", test_file("tools/trace_1.jsonl"));
  const tool::trace_options traces = write_traces(with_repeats(rest));
  tool::comparison_options against;
  if (letter == 'W') {
    inspect_with(std::string(rest));
  } else if (letter == 'N') {
    inspect_named(std::string(rest));
  } else if (letter == 'M') {
    against.reference = recorded;
    against.map_file = traces.paths.front();
    tool::run_diff({against, recorded, {}});
  } else if (letter == 'd') {
    against.reference = rest.size() % 2 == 0 ? recorded : traces.paths.back();
    tool::run_diff({against, traces.paths.front(), {}, rest.size() % 3 == 0});
  } else if (letter == 's' || letter == 'j') {
    tool::run_summary({traces, against, letter == 'j'});
  } else if (letter == 'r') {
    tool::run_report({traces, against, output});
  } else if (letter >= '0' && letter <= '4') {
    const auto format = static_cast<tool::export_format>(letter - '0');
    tool::run_export({traces, format, {}, output});
    require(format != tool::export_format::perfetto ||
                nlohmann::json::accept(std::ifstream(output)),
            "an export to Perfetto is JSON");
  }
}

inline void run(std::string_view input) {
  const std::string output = scratch_path("output");
  std::filesystem::remove_all(output);
  try {
    perform(input.empty() ? ' ' : input.front(), input.substr(input.empty() ? 0 : 1), output);
  } catch (const tool::refusal& refused) {
    require(*refused.what() != '\0', "a refusal has a reason");
  }
}

} // namespace fuzz::command
