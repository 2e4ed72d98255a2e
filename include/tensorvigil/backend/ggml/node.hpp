#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <ggml-backend.h>
#include <ggml.h>

#include <tensorvigil/backend/ggml/tensor.hpp>

// What can be told of a node from its op, its name and its sources.
namespace tensorvigil::detail::ggml {

constexpr bool is_view(ggml_op op) noexcept {
  return op == GGML_OP_VIEW || op == GGML_OP_RESHAPE || op == GGML_OP_PERMUTE ||
         op == GGML_OP_TRANSPOSE;
}

/// The node or leaf whose values a view shows.
inline const ggml_tensor& producer_of(const ggml_tensor& tensor) noexcept {
  const ggml_tensor* at = &tensor;
  while (is_view(at->op) && at->src[0] != nullptr) {
    at = at->src[0];
  }
  return *at;
}

/// The sources that an op reads, some of them null. A copy lists its destination last.
inline std::span<const ggml_tensor* const> inputs_of(const ggml_tensor& node) noexcept {
  const std::span<const ggml_tensor* const> all(node.src, GGML_MAX_SRC);
  if (node.op == GGML_OP_CPY) {
    return all.first(1);
  }
  return node.op == GGML_OP_SET_ROWS ? all.first(2) : all;
}

enum class node_kind : std::uint8_t {
  idle,     ///< a view, a parameter, or a branch that is not taken
  computed, ///< all its values are the op's work
  patch,    ///< it writes a part of a cache, and stands for the whole, written or not
  alias     ///< a view of a computed node, with a name of its own
};

inline node_kind kind_of(const ggml_tensor& node) noexcept {
  if (node.op == GGML_OP_NONE || (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0) {
    return node_kind::idle;
  }
  if (!is_view(node.op)) {
    const bool patch = node.op == GGML_OP_SET_ROWS || node.op == GGML_OP_SET;
    return patch ? node_kind::patch : node_kind::computed;
  }
  // ggml calls a view "x (reshaped)", and llama.cpp often gives it the name of its source.
  const std::string_view name = node.name;
  const ggml_tensor& producer = producer_of(node);
  const bool own_name = !name.ends_with(')') && name != producer.name;
  const bool output = (node.flags & GGML_TENSOR_FLAG_OUTPUT) != 0;
  return (own_name || output) && &producer != &node && kind_of(producer) == node_kind::computed
             ? node_kind::alias
             : node_kind::idle;
}

/// A recurrent op puts snapshots of its state after its output, and writes at most one for each
/// token. If it has room for more, this leaves them all out.
inline ggml_tensor written_part(const ggml_tensor& node) noexcept {
  ggml_tensor part = node;
  if (node.op == GGML_OP_GATED_DELTA_NET) {
    const auto& values = node.src[2]->ne; // the width of a head, heads, tokens and sequences
    const std::int64_t rows = values[2] * values[3];
    part.ne[1] = node.ne[1] > rows + rows * values[0] ? rows : node.ne[1];
  } else if (node.op == GGML_OP_SSM_SCAN) {
    const std::int64_t count = ggml_nelements(node.src[1]);
    part.ne[0] = node.ne[0] > count + count * node.src[0]->ne[0] ? count : node.ne[0];
  }
  return part;
}

/// A name that ggml made up. Its number shifts whenever the graph changes.
constexpr bool is_generic(std::string_view name) noexcept {
  const bool numbered = (name.starts_with("node_") || name.starts_with("leaf_")) &&
                        name.find_first_of("0123456789") == 5;
  return numbered || name.empty() || name.starts_with(" (");
}

/// Whether llama.cpp gives this name to the output of a layer, such as `l_out-7`.
constexpr bool ends_a_layer(std::string_view name) noexcept {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem == "l_out-" || stem == "layer_out-";
}

/// Whether it gives this name to what enters the first layer, or to what the model puts out.
/// Qwen3.5 renames its last `l_out` to `h_pre_norm`. Chameleon's `result_output` is a patch, which
/// is not read, of `result_output_with_img_logits`.
constexpr bool bounds_the_model(std::string_view name) noexcept {
  return name == "embd" || name == "result_output" || name == "result_embd" ||
         name == "result_embd_pooled" || name == "h_pre_norm" ||
         name == "result_output_with_img_logits";
}

/// The scheduler calls its copy of `x` on another device `DEVICE#x#0`.
inline std::string_view original_name(const ggml_tensor& leaf) noexcept {
  const std::string_view name = leaf.name;
  const std::size_t first = name.find('#');
  const std::size_t last = name.rfind('#');
  return first == last ? name : name.substr(first + 1, last - first - 1);
}

inline bool is_weight(const ggml_tensor& leaf) noexcept {
  ggml_backend_buffer_t buffer = buffer_of(leaf);
  return leaf.op == GGML_OP_NONE && ((leaf.flags & GGML_TENSOR_FLAG_PARAM) != 0 ||
                                     (buffer != nullptr && ggml_backend_buffer_get_usage(buffer) ==
                                                               GGML_BACKEND_BUFFER_USAGE_WEIGHTS));
}

/// A leaf that is neither a weight nor set anew for each graph, or a patch of one.
inline bool is_cache(const ggml_tensor& tensor) noexcept {
  const ggml_tensor& stored = tensor.view_src != nullptr ? *tensor.view_src : tensor;
  return stored.op == GGML_OP_NONE && !is_weight(stored) &&
         (stored.flags & GGML_TENSOR_FLAG_INPUT) == 0 && &stored != &tensor &&
         original_name(stored) == stored.name;
}

inline bool holds_floats(const ggml_tensor& tensor) noexcept {
  return is_floating(plain_dtype(tensor.type).value_or(dtype::f32));
}

/// The allocator lets many ops write over an input that nothing else reads.
inline bool overwrites(const ggml_tensor& node, const ggml_tensor& input) noexcept {
  return node.data == input.data && buffer_of(node) == buffer_of(input) && !is_view(node.op);
}

} // namespace tensorvigil::detail::ggml
