#pragma once

#include <string_view>

namespace tensorvigil {

/// What `attach` watches of an ONNX model, beside its inputs and outputs.
struct onnxruntime_options {
  /// A pattern of the nodes to watch, by name or op type: "*" is every node. If it is empty, the
  /// outputs of the layers are watched.
  std::string_view nodes = {};
  /// Goes before each site's name, to keep two models in one pipeline apart.
  std::string_view prefix = {};
  /// Whether each `Run` calls `end_step`.
  bool ends_step = true;
};

} // namespace tensorvigil
