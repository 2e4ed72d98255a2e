#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/onnx/graph.hpp>
#include <tensorvigil/io/onnx/wire.hpp>

// Reads a model's graph, and adds outputs to it. The field numbers are those of onnx.proto.
namespace tensorvigil::detail::onnx {

namespace model_field {
inline constexpr std::uint64_t graph = 7, functions = 25;
}
namespace function_field {
inline constexpr std::uint64_t node = 7, attribute = 11;
}
namespace graph_field {
inline constexpr std::uint64_t node = 1, initializer = 5, input = 11, output = 12,
                               sparse_initializer = 15;
}
namespace node_field {
inline constexpr std::uint64_t input = 1, output = 2, name = 3, op_type = 4, attribute = 5;
}
namespace attribute_field {
inline constexpr std::uint64_t name = 1, f = 2, i = 3, t = 5, g = 6, floats = 7, ints = 8,
                               tensors = 10, graphs = 11, sparse_tensor = 22, sparse_tensors = 23;
}
namespace tensor_field {
inline constexpr std::uint64_t dims = 1, data_type = 2, float_data = 4, int32_data = 5,
                               int64_data = 7, name = 8, raw_data = 9, double_data = 10,
                               uint64_data = 11, external_data = 13, data_location = 14;
}
namespace sparse_field {
inline constexpr std::uint64_t values = 1, indices = 2;
}
inline constexpr std::uint64_t value_info_name = 1, entry_key = 1, entry_value = 2;

class graph_parser {
public:
  explicit graph_parser(wire_reader& wire) noexcept : wire_(wire) {}

  void read_graph(std::string_view message, graph& out) {
    while (std::optional<field> each = wire_.next(message)) {
      if (each->holds(graph_field::node)) {
        out.nodes.push_back(read_node(each->bytes));
      } else if (each->holds(graph_field::initializer)) {
        out.initializers.push_back(read_tensor(each->bytes));
      } else if (each->holds(graph_field::sparse_initializer)) {
        out.initializers.push_back(read_sparse(each->bytes));
      } else if (each->holds(graph_field::input)) {
        out.inputs.push_back(wire_.text_in(each->bytes, value_info_name));
      } else if (each->holds(graph_field::output)) {
        out.outputs.push_back(wire_.text_in(each->bytes, value_info_name));
      }
    }
  }

private:
  static constexpr int max_depth = 32; // protobuf stops at 100 messages, three to a subgraph

  node read_node(std::string_view message) {
    node out;
    while (std::optional<field> each = wire_.next(message)) {
      if (each->holds(node_field::input) && !each->bytes.empty()) {
        out.inputs.push_back(each->bytes);
      } else if (each->holds(node_field::output)) {
        out.outputs.push_back(each->bytes);
      } else if (each->holds(node_field::name)) {
        out.name = each->bytes;
      } else if (each->holds(node_field::op_type)) {
        out.type = each->bytes;
      } else if (each->holds(node_field::attribute)) {
        read_attribute(each->bytes, out);
      }
    }
    return out;
  }

  void read_attribute(std::string_view message, node& owner) {
    const std::string_view name = wire_.text_in(message, attribute_field::name);
    tensor numbers{.type = dtype::f32, .shape = {0}};
    // Only a Constant's integers are values. Those of other ops are settings.
    const bool is_value = name == "value_int" || name == "value_ints";
    tensor integers{.type = dtype::i64, .shape = {0}};
    while (std::optional<field> each = wire_.next(message)) {
      if (each->holds(attribute_field::t)) {
        owner.held.push_back(read_tensor(each->bytes));
      } else if (each->holds(attribute_field::sparse_tensor)) {
        owner.held.push_back(read_sparse(each->bytes));
      } else if (each->holds(attribute_field::g) || each->holds(attribute_field::graphs)) {
        owner.subgraphs.push_back(name);
        absorb_subgraph(each->bytes, owner);
      } else if (each->number == attribute_field::f) {
        owner.held.push_back({.type = dtype::f32, .raw = {each->bytes}});
      } else if (each->number == attribute_field::floats) {
        numbers.raw.push_back(each->bytes);
        numbers.shape[0] += each->bytes.size() / sizeof(float);
      } else if (is_value && each->number == attribute_field::i) {
        owner.held.push_back({.type = dtype::i64, .varints = {each->bytes}});
      } else if (is_value && each->number == attribute_field::ints) {
        integers.varints.push_back(each->bytes);
        while (take_varint(each->bytes)) {
          ++integers.shape[0];
        }
      }
    }
    if (!numbers.raw.empty()) {
      owner.held.push_back(std::move(numbers));
    }
    if (!integers.varints.empty()) {
      owner.held.push_back(std::move(integers));
    }
  }

  /// From outside, a subgraph is the values that it reads there and the tensors that it holds.
  void absorb_subgraph(std::string_view message, node& owner) {
    if (++depth_ > max_depth) {
      wire_.fail(message, text({"subgraphs are nested more than ", max_depth, " deep."}));
    }
    graph inner;
    read_graph(message, inner);
    --depth_;
    std::unordered_set<std::string_view> known(inner.inputs.begin(), inner.inputs.end());
    for (const tensor& each : inner.initializers) {
      known.insert(each.name);
      owner.held.push_back(each);
    }
    for (const node& each : inner.nodes) {
      known.insert(each.outputs.begin(), each.outputs.end());
      owner.held.insert(owner.held.end(), each.held.begin(), each.held.end());
    }
    for (const node& each : inner.nodes) {
      for (const std::string_view input : each.inputs) {
        if (known.insert(input).second) {
          owner.inputs.push_back(input);
        }
      }
    }
  }

  /// Only its name is taken, so it counts as a tensor that cannot be read.
  tensor read_sparse(std::string_view message) {
    return {.name =
                wire_.text_in(wire_.text_in(message, sparse_field::values), tensor_field::name)};
  }

  /// A tool that moves the values may leave the old ones behind. As in the engine, `data_location`
  /// decides, and then `raw_data` goes before the typed fields.
  tensor read_tensor(std::string_view message) {
    tensor out;
    std::optional<std::string_view> raw_data;
    bool external = false;
    while (std::optional<field> each = wire_.next(message)) {
      switch (each->number) {
      case tensor_field::dims:
        while (const std::optional<std::uint64_t> extent = take_varint(each->bytes)) {
          out.shape.push_back(*extent);
        }
        break;
      case tensor_field::data_type:
        out.type = dtype_of_code(take_varint(each->bytes).value_or(0));
        break;
      case tensor_field::float_data:
      case tensor_field::double_data:
        out.raw.push_back(each->bytes);
        break;
      case tensor_field::raw_data:
        raw_data = each->bytes;
        break;
      case tensor_field::data_location:
        external = take_varint(each->bytes) == 1U;
        break;
      case tensor_field::int32_data:
      case tensor_field::int64_data:
      case tensor_field::uint64_data:
        out.varints.push_back(each->bytes);
        break;
      case tensor_field::name:
        out.name = each->bytes;
        break;
      case tensor_field::external_data:
        read_external_entry(each->bytes, out);
        break;
      default:
        break;
      }
    }
    if (external || raw_data) {
      out.raw.assign(external ? 0 : 1, raw_data.value_or(""));
      out.varints.clear();
    }
    out.location = external ? out.location : "";
    return out;
  }

  void read_external_entry(std::string_view entry, tensor& out) {
    const std::string_view key = wire_.text_in(entry, entry_key);
    const std::string_view value = wire_.text_in(entry, entry_value);
    if (key == "location") {
      out.location = value;
    } else if (key == "offset") {
      std::from_chars(value.data(), value.data() + value.size(), out.offset);
    }
  }

  wire_reader& wire_;
  int depth_ = 0;
};

/// Fills `out` with the main graph, its nodes in topological order. The failure names no file.
inline std::optional<failure> read_model(std::string_view model, graph& out) {
  if (model.size() >= 8 && model.substr(4, 4) == "ORTM") {
    return failure{.reason = "this is in the ORT format, which cannot be extended. Attach to the "
                             ".onnx file that it was made from."};
  }
  if (model.starts_with("version https://git-lfs")) {
    return failure{.reason = "this is a Git LFS pointer. Fetch the model with git lfs pull."};
  }
  wire_reader wire(model);
  graph_parser parser(wire);
  while (const std::optional<field> each = wire.next(model)) {
    if (each->holds(model_field::graph)) {
      parser.read_graph(each->bytes, out);
    }
  }
  if (wire.error()) {
    return wire.error();
  }
  if (out.outputs.empty()) {
    return failure{.reason = "there is no graph with an output: this is not a whole ONNX model."};
  }
  // A walk from a value to its maker could otherwise go round for ever.
  std::unordered_set<std::string_view> made;
  for (const node& each : out.nodes) {
    for (const std::string_view value : each.outputs) {
      if (!value.empty() && !made.insert(value).second) {
        return failure{.reason =
                           text({"the value ", quoted{value.substr(0, 200)}, " is made twice."})};
      }
    }
  }
  if (!sort_topologically(out.nodes)) {
    return failure{.reason = "the nodes of the graph form a cycle."};
  }
  return std::nullopt;
}

/// Bytes that, appended to a model, make these values outputs of it. Protobuf merges a second
/// `graph` into the first, so nothing has to be rewritten. The engine infers their types.
inline std::string added_outputs(std::span<const std::string_view> names) {
  std::string outputs;
  for (const std::string_view name : names) {
    outputs += delimited_field(graph_field::output, delimited_field(value_info_name, name));
  }
  return delimited_field(model_field::graph, outputs);
}

} // namespace tensorvigil::detail::onnx
