#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include <ggml.h>

#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::ggml {

inline input_kind role_of(const ggml_tensor& input) noexcept {
  if (is_weight(producer_of(input))) {
    return input_kind::weight;
  }
  return is_cache(input) ? input_kind::cache : input_kind::value;
}

/// Holds what the inputs of a node's `op_call` refer to.
class input_list {
public:
  input_list(const ggml_tensor& node, const walk& graph) {
    for (const ggml_tensor* input : inputs_of(node)) {
      if (input != nullptr) {
        add(*input, graph, overwrites(node, *input));
      }
    }
  }

  input_list(const input_list&) = delete;
  input_list& operator=(const input_list&) = delete;
  ~input_list() = default;

  [[nodiscard]] std::span<const op_input> inputs() const noexcept {
    return inputs_;
  }
  [[nodiscard]] const ggml_tensor& tensor(std::size_t position) const noexcept {
    return *tensors_[position];
  }

private:
  void add(const ggml_tensor& tensor, const walk& graph, bool overwritten) {
    op_input input{graph.name_of(tensor), std::nullopt, role_of(tensor), overwritten};
    if (input.kind == input_kind::cache) {
      input.name = tensor.view_src->name;
    }
    const source& blocks = sources_.emplace_back(&tensor);
    if (!overwritten && blocks.refusal() == view_error::none) {
      const std::optional<view> whole = blocks.whole();
      input.values = whole ? tensor_data(views_.emplace_back(*whole)) : tensor_data(blocks);
    }
    inputs_.push_back(input);
    tensors_.push_back(&tensor);
  }

  std::list<source> sources_;
  std::list<view> views_;
  std::vector<op_input> inputs_;
  std::vector<const ggml_tensor*> tensors_;
};

/// The settings of the usual ops by name, and those of any other as ggml stores them.
inline std::vector<op_attribute> attributes_of(const ggml_tensor& node) {
  std::vector<op_attribute> all;
  const auto floats = [&](std::initializer_list<const char*> names) {
    for (const char* const name : names) {
      const auto value = static_cast<double>(std::bit_cast<float>(node.op_params[all.size()]));
      all.push_back({name, text({number{bits_of(value), 9}})});
    }
  };
  if (node.op == GGML_OP_RMS_NORM || node.op == GGML_OP_NORM || node.op == GGML_OP_L2_NORM) {
    floats({"eps"});
  } else if (node.op == GGML_OP_SOFT_MAX) {
    floats({"scale", "max_bias"});
  } else if (node.op == GGML_OP_FLASH_ATTN_EXT) {
    floats({"scale", "max_bias", "logit_softcap"});
  } else if (node.op == GGML_OP_SCALE) {
    floats({"scale", "bias"});
  } else {
    std::string words = "[";
    for (const std::int32_t word : node.op_params) {
      append(words, {words.size() == 1 ? "" : ", ", word});
    }
    all.push_back({"op_params", words + "]"});
  }
  return all;
}

/// Holds what a node's `op_details` refer to.
class detail_list {
public:
  explicit detail_list(const ggml_tensor& node)
      : output_(outline(node)), attributes_(attributes_of(node)) {
    for (const ggml_tensor* input : inputs_of(node)) {
      if (input != nullptr) {
        inputs_.push_back(outline(*input));
        inputs_.back().written = !is_view(node.op) && inputs_.back().storage == output_.storage;
      }
    }
    details_ = {inputs_, {&output_, 1}, attributes_};
  }

  [[nodiscard]] const op_details& details() const noexcept {
    return details_;
  }

private:
  /// An input may lie where a node of the last graph did, so a leaf goes by its own address. The
  /// scheduler's copy of a tensor is known only by its name.
  static std::uintptr_t storage_of(const ggml_tensor& owner) noexcept {
    if (owner.op != GGML_OP_NONE) {
      return std::bit_cast<std::uintptr_t>(owner.data);
    }
    return original_name(owner) == owner.name ? std::bit_cast<std::uintptr_t>(&owner) : 0;
  }

  static op_tensor outline(const ggml_tensor& tensor) noexcept {
    const ggml_tensor& owner = tensor.view_src != nullptr ? *tensor.view_src : tensor;
    return {source(&tensor).layout(),
            storage_of(owner),
            tensor.view_offs,
            role_of(tensor),
            {tensor.nb[3], tensor.nb[2], tensor.nb[1], tensor.nb[0]},
            ggml_nbytes(&owner)};
  }

  std::vector<op_tensor> inputs_;
  op_tensor output_;
  std::vector<op_attribute> attributes_;
  op_details details_;
};

} // namespace tensorvigil::detail::ggml
