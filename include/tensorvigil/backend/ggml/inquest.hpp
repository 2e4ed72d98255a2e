#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <ggml.h>

#include <tensorvigil/backend/ggml/masks.hpp>
#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/backend/ops/blame.hpp>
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
    overwritten_.clear();
    for (const ggml_tensor* input : inputs_of(node)) {
      if (input != nullptr && overwrites(node, *input)) {
        const visited* known = graph_.find(producer_of(*input));
        if (known == nullptr || known->spoiled) {
          overwritten_.push_back(measure(*input));
        }
      }
    }
  }

  [[nodiscard]] explanation explain(const non_finite_counts& found) const override {
    entry_->spoiled = true;
    const evidence seen = gather();
    const bool masked = !entry_->layer && may_hold_mask(*node_);
    explanation out = ops::blame(ggml_op_desc(node_), masked, seen.inputs);
    if (makes_mask(*node_) || (masked && seen.lost)) {
      out.expected = expect::infinity;
    }
    if (found.without(out.expected).total() != 0) {
      out.note = qualify(out.note, seen);
    }
    return out;
  }

private:
  struct evidence {
    std::vector<ops::operand> inputs;
    const ggml_tensor* unreadable = nullptr;
    bool unwatched = false; ///< an input came from a node that was not probed
    bool lost = false;      ///< and the op wrote over it
  };

  [[nodiscard]] ops::operand measure(const ggml_tensor& input) const {
    const source values(&input);
    const auto whole = values.whole();
    const statistics found =
        whole ? scan<ops::operand_needs>(*whole) : scan<ops::operand_needs>(values);
    tensor_layout layout = values.layout();
    const bool weight = is_weight(producer_of(input));
    if (weight) { // as `tensorvigil inspect` shows it
      layout.shape = std::span(values.layout().shape.begin(), GGML_MAX_DIMS)
                         .last(static_cast<std::size_t>(ggml_n_dims(&input)));
    }
    return ops::make_operand(std::string(graph_.name_of(input)),
                             weight ? ops::operand_kind::weight : ops::operand_kind::value, layout,
                             found);
  }

  [[nodiscard]] evidence gather() const {
    evidence seen{overwritten_};
    for (const ggml_tensor* input : inputs_of(*node_)) {
      if (input == nullptr || !holds_floats(*input)) {
        continue;
      }
      const visited* known = graph_.find(producer_of(*input));
      const bool unwatched = known != nullptr && !known->read;
      seen.unwatched = seen.unwatched || unwatched;
      if (overwrites(*node_, *input)) {
        seen.lost = seen.lost || unwatched;
      } else if (source(input).refusal() != view_error::none) {
        seen.unreadable = input;
      } else {
        seen.inputs.push_back(measure(*input));
      }
    }
    return seen;
  }

  /// Takes back what the evidence is too thin for.
  [[nodiscard]] std::string qualify(const std::string& note, const evidence& seen) const {
    const auto any_bad = [&](ops::operand_kind kind) {
      return std::any_of(seen.inputs.begin(), seen.inputs.end(), [&](const ops::operand& input) {
        return input.kind == kind && input.bad.total() != 0;
      });
    };
    if (any_bad(ops::operand_kind::weight)) {
      return note;
    }
    const bool inherited = any_bad(ops::operand_kind::value);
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
    return note;
  }

  const walk& graph_;
  const ggml_tensor* node_ = nullptr;
  visited* entry_ = nullptr;
  std::vector<ops::operand> overwritten_;
};

} // namespace tensorvigil::detail::ggml
