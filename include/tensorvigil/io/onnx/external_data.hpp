#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/io/onnx/model.hpp>
#include <tensorvigil/io/onnx/wire.hpp>

namespace tensorvigil::detail::onnx {

enum class message_kind : std::uint8_t {
  model,
  function,
  graph,
  node,
  attribute,
  sparse,
  tensor,
  entry
};

/// What a field holds, if the location of a tensor may lie within that.
inline std::optional<message_kind> leads_to(message_kind parent, const field& child) noexcept {
  using kind = message_kind;
  constexpr struct {
    kind parent;
    std::uint64_t number;
    kind child;
  } ways[] = {{kind::model, model_field::graph, kind::graph},
              {kind::model, model_field::functions, kind::function},
              {kind::function, function_field::node, kind::node},
              {kind::function, function_field::attribute, kind::attribute},
              {kind::graph, graph_field::node, kind::node},
              {kind::graph, graph_field::sparse_initializer, kind::sparse},
              {kind::graph, graph_field::initializer, kind::tensor},
              {kind::node, node_field::attribute, kind::attribute},
              {kind::attribute, attribute_field::t, kind::tensor},
              {kind::attribute, attribute_field::g, kind::graph},
              {kind::attribute, attribute_field::graphs, kind::graph},
              {kind::attribute, attribute_field::tensors, kind::tensor},
              {kind::attribute, attribute_field::sparse_tensor, kind::sparse},
              {kind::attribute, attribute_field::sparse_tensors, kind::sparse},
              {kind::sparse, sparse_field::values, kind::tensor},
              {kind::sparse, sparse_field::indices, kind::tensor},
              {kind::tensor, tensor_field::external_data, kind::entry}};
  for (const auto& way : ways) {
    if (way.parent == parent && child.holds(way.number)) {
      return way.child;
    }
  }
  return std::nullopt;
}

/// A copy of a sound model whose external data is in `folder`, in which each location is that of
/// the real file behind any links, and is relative to the root of the file system.
inline std::string with_real_locations(std::string_view message,
                                       const std::filesystem::path& folder,
                                       message_kind kind = message_kind::model) {
  wire_reader wire(message);
  if (kind == message_kind::entry && wire.text_in(message, entry_key) == "location") {
    std::error_code missing; // the engine will say so
    const auto real = weakly_canonical(folder / wire.text_in(message, entry_value), missing);
    return delimited_field(entry_key, "location") +
           delimited_field(entry_value, real.relative_path().string());
  }
  std::string out;
  for (std::string_view rest = message; const std::optional<field> each = wire.next(rest);
       message = rest) {
    if (const std::optional<message_kind> inner = leads_to(kind, *each)) {
      out += delimited_field(each->number, with_real_locations(each->bytes, folder, *inner));
    } else {
      out += message.substr(0, message.size() - rest.size());
    }
  }
  return out;
}

} // namespace tensorvigil::detail::onnx
