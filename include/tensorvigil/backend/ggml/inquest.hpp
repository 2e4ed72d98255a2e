#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ggml.h>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/backend/ggml/arguments.hpp>
#include <tensorvigil/backend/ggml/masks.hpp>
#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::ggml {

/// Says where a node's non-finite values came from.
class inquest final : public explainer {
public:
  explicit inquest(const walk& graph) noexcept : graph_(graph) {}

  /// Call this before the op runs. It measures an input that the op is about to write over, unless
  /// that is known to be finite or may not have been computed yet.
  void open(const ggml_tensor& node, visited& entry) {
    node_ = &node;
    entry_ = &entry;
    overwritten_.reset();
    if (normalises_rows(node) && overwrites(node, *node.src[0])) {
      keep_if_huge(*node.src[0]);
    } else {
      saved_.clear();
    }
    for (const ggml_tensor* input : inputs_of(node)) {
      if (input != nullptr && overwrites(node, *input)) {
        const visited* known = graph_.find(producer_of(*input));
        if (known == nullptr || known->spoiled) {
          const source values(input);
          overwritten_ = ops::examine({graph_.name_of(*input), values});
          overwritten_->values = nullptr;
        }
      }
    }
  }

  /// Whether it comes from a node of this graph that was seen not to be finite.
  [[nodiscard]] bool is_spoiled(const ggml_tensor& tensor) const noexcept {
    const visited* known = graph_.find(producer_of(tensor));
    return known != nullptr && known->spoiled;
  }

  [[nodiscard]] explanation explain(const op_output& output) const override {
    const input_list given(*node_, graph_);
    const char* const type = ggml_op_desc(node_);
    if (output.bad.total() == 0) {
      if (!saved_.empty()) {
        const view before(saved_.data(), output.values.layout().shape);
        const op_input input{given.inputs()[0].name, before};
        return ops::collapsed_row({type, {&input, 1}}, output);
      }
      const auto op = node_->op == GGML_OP_UNARY ? ops::family::saturating : ops::family::row_norm;
      return overwritten_ ? ops::saturated(type, {&*overwritten_, 1})
                          : ops::absorbed(op, {type, given.inputs()}, output);
    }
    entry_->spoiled = true;
    const evidence seen = gather(given);
    const bool masked = !entry_->layer && may_hold_mask(*node_);
    explanation out = ops::blame(type, masked, seen.inputs, output);
    if (makes_mask(*node_) || (masked && seen.lost)) {
      out.expected = expect::infinity;
    }
    if (const std::optional<std::string> doubt = qualify(seen)) {
      out.note = *doubt;
      out.cause.reset();
    }
    return out;
  }

  void show_call(op_sink sink) const override {
    sink({ggml_op_desc(node_), input_list(*node_, graph_).inputs(), attributes_of(*node_)});
  }

private:
  struct evidence {
    std::vector<ops::operand> inputs;
    const ggml_tensor* unreadable = nullptr;
    bool unwatched = false; ///< an input came from a node that was not probed
    bool lost = false;      ///< and the op wrote over it
  };

  /// A norm that works in place destroys the proof that its squares overflowed f32.
  void keep_if_huge(const ggml_tensor& input) {
    saved_.clear();
    const visited* known = graph_.find(producer_of(input));
    const source values(&input);
    if ((known == nullptr || known->read) && values.device().empty() &&
        ops::examine({{}, values}).abs_max() >=
            0x1p64 / std::sqrt(static_cast<double>(input.ne[0]))) {
      saved_ = ops::read_values(values, 0, static_cast<std::uint64_t>(ggml_nelements(&input)));
    }
  }

  [[nodiscard]] evidence gather(const input_list& given) const {
    evidence seen{ops::examine(given.inputs())};
    for (std::size_t i = 0; i < seen.inputs.size(); ++i) {
      const ggml_tensor& input = given.tensor(i);
      if (!holds_floats(input)) {
        continue;
      }
      const visited* known = graph_.find(producer_of(input));
      const bool unwatched = known != nullptr && !known->read && !is_cache(input);
      seen.unwatched = seen.unwatched || unwatched;
      ops::operand& each = seen.inputs[i];
      if (given.inputs()[i].overwritten) {
        seen.lost = seen.lost || unwatched;
        each = overwritten_.value_or(each);
      } else if (each.values == nullptr) {
        seen.unreadable = &input;
      } else if (each.kind == input_kind::weight && each.bad.total() != 0) {
        // As `tensorvigil inspect` shows it.
        const axes all = each.layout.shape;
        each.layout.shape =
            std::span(all.begin(), all.end()).last(static_cast<std::size_t>(ggml_n_dims(&input)));
      }
    }
    return seen;
  }

  /// Takes back what the evidence is too thin for.
  [[nodiscard]] std::optional<std::string> qualify(const evidence& seen) const {
    const auto any_bad = [&](input_kind kind) {
      return std::any_of(seen.inputs.begin(), seen.inputs.end(), [&](const ops::operand& input) {
        return input.kind == kind && input.bad.total() != 0;
      });
    };
    if (any_bad(input_kind::weight)) {
      return std::nullopt;
    }
    const bool inherited = any_bad(input_kind::value) || any_bad(input_kind::cache);
    if (seen.unwatched && (inherited || seen.lost)) {
      return text({"It arose ", entry_->layer ? "in this layer" : "since the last watched node",
                   R"(. Watch every node, with {.nodes = "*"}, to find the op and the weight.)"});
    }
    if (seen.unreadable != nullptr && !inherited) {
      return text({"The op ", ggml_op_desc(node_), " read finite values and ",
                   quoted{graph_.name_of(*seen.unreadable)},
                   ", which ggml cannot give back. Check that one in the model's file, with "
                   "`tensorvigil inspect`."});
    }
    return std::nullopt;
  }

  const walk& graph_;
  const ggml_tensor* node_ = nullptr;
  visited* entry_ = nullptr;
  std::optional<ops::operand> overwritten_;
  std::vector<double> saved_;
};

} // namespace tensorvigil::detail::ggml
