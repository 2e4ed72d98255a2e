#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <set>
#include <string>
#include <string_view>

#include <tensorvigil/backend/onnxruntime/plan.hpp>
#include <tensorvigil/io/onnx/external_data.hpp>
#include <tensorvigil/io/onnx/model.hpp>

#include "backend/onnxruntime/model_writer.hpp"
#include "target.hpp"

// An ONNX model, and all that `attach` does with it before the engine sees it.
namespace fuzz::onnx {

namespace format = tensorvigil::detail::onnx;
namespace backend = tensorvigil::detail::onnxruntime;

inline inputs seeds() {
  using namespace onnx_writer;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::string layers =
      input("x") + weight("w", {2, 2}, {1, 2, infinity, 4}) + weight("m", {2}, {0, -infinity}) +
      node("fc2", "Gemm", {"t", "w", ""}, {"y"}) + node("fc1", "MatMul", {"x", "w"}, {"a"}) +
      node("", "Add", {"a", "x"}, {"b"}) + node("sum", "Add", {"b", "m"}, {"c"}) +
      node("sum", "Add", {"b", "c"}, {"d"}) + node("", "Transpose", {"d"}, {"t", ""}) + output("y");
  const std::string stored =
      initializer(tensor("h", f16, {2}, nested(5, varint(0x3c00) + varint(0x7e00)))) +
      initializer(tensor("i", i64, {1}, nested(9, std::string(8, '\1')))) +
      initializer(tensor("e", f32, {2, 3}, external("data", 4, 24))) +
      node("", "Constant", {}, {"k"}, tensor_attribute("value", tensor("", f32, {}, raw({1})))) +
      node("", "Constant", {}, {"f"},
           nested(5, nested(1, "value_floats") + nested(7, "12345678"))) +
      node("n", "Concat", {"h", "i", "e", "k", "f"}, {"y"}) + output("y");
  const std::string branch = weight("w", {1}, {1}) + node("", "Mul", {"x", "w"}, {"z"});
  const std::string choice =
      input("x") + node("if", "If", {"x"}, {"y"}, graph_attribute("then", branch)) + output("y");
  return {model(layers), model(stored), model(choice)};
}

inline void require_order(const format::graph& graph) {
  std::set<std::string_view> awaited; // read, and not made before
  std::set<std::string_view> made;
  for (const format::node& op : graph.nodes) {
    for (const std::string_view input : op.inputs) {
      if (!made.contains(input)) {
        awaited.insert(input);
      }
    }
    for (const std::string_view output : op.outputs) {
      require(!awaited.contains(output), "a value is made before it is read");
      require(made.insert(output).second || output.empty(), "a value is made once");
    }
  }
}

/// The fuzzer is to open no file but its own.
inline bool stays_in_folder(const format::graph& graph) {
  const auto stays = [](const format::tensor& each) {
    return each.location.find('/') == std::string_view::npos;
  };
  return std::ranges::all_of(graph.initializers, stays) &&
         std::ranges::all_of(graph.nodes, [&](const format::node& op) {
           return std::ranges::all_of(op.held, stays);
         });
}

inline void run(std::string_view input) {
  [[maybe_unused]] static const std::string data = scratch_file("data", std::string(64, '\x7f'));
  static const std::string folder = scratch_path(".");
  format::graph graph;
  if (format::read_model(input, graph) || !stays_in_folder(graph)) {
    return;
  }
  require_order(graph);
  const backend::weight_survey weights(graph, folder);
  const tensorvigil::onnxruntime_options options{.nodes = input.size() % 2 == 0 ? "" : "*a*"};
  std::set<std::string> names;
  for (const backend::planned_site& site : backend::planner(graph, weights, options).take().sites) {
    require(names.insert(site.name).second, "each site has a name of its own");
  }

  const std::string_view added[] = {"added"};
  const std::string extended =
      format::with_real_locations(std::string(input) + format::added_outputs(added), folder);
  format::graph again;
  require(!format::read_model(extended, again), "an extended model is sound");
  graph.outputs.push_back(added[0]);
  require(again.outputs == graph.outputs && again.nodes.size() == graph.nodes.size(),
          "an extended model differs by its new output");
}

} // namespace fuzz::onnx
