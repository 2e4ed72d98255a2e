#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include <tensorvigil/backend/onnxruntime/op_types.hpp>
#include <tensorvigil/io/onnx/graph.hpp>

namespace tensorvigil::detail::onnxruntime {

/// An ONNX graph has no layers, and its names need not show any. Here a layer ends where the next
/// weights begin: at the input of a linear op, after the bias, normalisation and activation, which
/// the engine can therefore still fuse. A residual sum that feeds the next one ends a layer too.
inline std::unordered_set<std::string_view> layer_outputs(const onnx::graph& model) {
  std::unordered_set<std::string_view> fixed; // the same in every run
  for (const onnx::tensor& each : model.initializers) {
    fixed.insert(each.name);
  }
  std::unordered_map<std::string_view, const onnx::node*> makers; // of the others
  std::unordered_map<std::string_view, std::size_t> readers;
  const auto is_fixed = [&](std::string_view value) { return fixed.contains(value); };
  for (const onnx::node& each : model.nodes) {
    const bool constant = std::ranges::all_of(each.inputs, is_fixed);
    for (const std::string_view output : each.outputs) {
      constant ? void(fixed.insert(output)) : void(makers.emplace(output, &each));
    }
    for (const std::string_view input : each.inputs) {
      ++readers[input];
    }
  }

  const auto made_by = [&](std::string_view value, const auto& condition) {
    const auto maker = makers.find(value);
    return maker != makers.end() && condition(*maker->second);
  };
  const auto prepares = [](const onnx::node& op) { return is_preparation(op.type); };
  const auto gives_floats = [](const onnx::node& op) { return !is_quantized(op.type); };
  const auto is_residual = [&](const onnx::node& op) {
    return op.type == "Add" && std::ranges::none_of(op.inputs, is_fixed);
  };

  std::unordered_set<std::string_view> found;
  for (const onnx::node& each : model.nodes) {
    if (is_linear(each.type) && std::ranges::any_of(each.inputs, is_fixed)) {
      const auto data = std::ranges::find_if_not(each.inputs, is_fixed);
      std::string_view value = data != each.inputs.end() ? *data : "";
      while (made_by(value, prepares)) {
        value = makers[value]->inputs.front();
      }
      if (made_by(value, gives_floats)) {
        found.insert(value);
      }
    } else if (is_residual(each)) {
      for (const std::string_view input : each.inputs) {
        if (readers[input] > 1 && made_by(input, is_residual)) {
          found.insert(input);
        }
      }
    }
  }
  return found;
}

} // namespace tensorvigil::detail::onnxruntime
