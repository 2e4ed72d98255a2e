#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/backend/libtorch/arguments.hpp>

namespace tensorvigil::detail::libtorch {

/// What is left of a tensor once an op has written over it.
inline ops::operand examine(const session& watch, const at::Tensor& tensor, std::string_view name) {
  input_list one(watch, std::nullopt, true);
  one.add(tensor, name);
  ops::operand found = ops::examine(one.inputs().front());
  found.values = nullptr;
  return found;
}

/// Looks into an op whose output is not finite, or that may have absorbed an infinity.
class inquest final : public explainer {
public:
  struct facts {
    std::string_view type;
    bool carries = false;
    std::span<const c10::IValue> arguments;         ///< none in place of those that it wrote
    const op_traits* op = nullptr;                  ///< null for a node of the backward pass
    const ops::operand* overwritten = nullptr;      ///< as it was, if not finite
    std::optional<std::size_t> overwritten_at = {}; ///< the argument that it read and wrote over
    std::string_view forward_op = {};               ///< for a node of the backward pass
  };

  /// Is given a value that was at fault before the op read it.
  using bad_input_handler =
      c10::function_ref<void(const at::Tensor&, const inquest&, const explanation&)>;

  inquest(const session& watch, const facts& op, bad_input_handler on_bad_input) noexcept
      : watch_(watch), op_(op), on_bad_input_(on_bad_input) {}

  /// The output that is asked about next is one request's part.
  void narrow_to(const batch_row& row) noexcept {
    row_ = row;
  }

  [[nodiscard]] bool found_fault() const noexcept {
    return found_fault_;
  }

  [[nodiscard]] explanation explain(const op_output& output) const override {
    input_list given(watch_, row_, output.bad.total() != 0);
    gather(given);
    if (output.bad.total() == 0) {
      return op_.overwritten != nullptr
                 ? ops::saturated(op_.type, {op_.overwritten, 1})
                 : ops::absorbed(op_.op->family, {op_.type, given.inputs()}, output);
    }
    const std::vector<ops::operand> inputs = operands(given);
    explanation why = ops::blame(op_.type, op_.carries, inputs, output);
    if (why.expected == expect::infinity && !is_positive_mask(inputs)) {
      why.expected = expect::negative_infinity;
    }
    if (output.bad.without(why.expected).total() == 0) {
      watch_.has_masks = true;
      return why;
    }
    found_fault_ = true;
    if (const ops::operand* const culprit = ops::culprit_among(inputs)) {
      const at::Tensor& tensor = given.tensor(static_cast<std::size_t>(culprit - inputs.data()));
      if (tensor.defined() && culprit->kind != input_kind::weight &&
          culprit->bad.without(why.expected).total() != 0 && (culprit->spoiled() || !op_.carries)) {
        on_bad_input_(tensor, *this, as_data(why));
      }
    }
    if (!op_.forward_op.empty()) {
      why.note = text({"This is the backward pass of ", quoted{op_.forward_op}, ". ",
                       why.note.ends_with(made_from_finite_inputs)
                           ? "The gradients that it received were finite, so look at that op's "
                             "inputs: for a point where its slope is infinite, as that of sqrt is "
                             "at 0, for an infinity, or for an overflow in f16."
                           : why.note});
    }
    return why;
  }

  void show_call(op_sink sink) const override {
    input_list given(watch_, row_, true);
    gather(given);
    sink({op_.type, given.inputs(),
          op_.op != nullptr ? attributes_of(op_.arguments, *op_.op) : std::vector<op_attribute>()});
  }

private:
  void gather(input_list& given) const {
    for (std::size_t position = 0; position < op_.arguments.size(); ++position) {
      const c10::IValue& argument = op_.arguments[position];
      const std::string name = op_.op != nullptr && position < op_.op->argument_names.size()
                                   ? op_.op->argument_names[position]
                                   : text({"argument ", position});
      if (position == op_.overwritten_at) {
        given.add_overwritten(name);
      } else if (is_operand(argument, name)) {
        given.add(argument.toScalar().toDouble(), name);
      }
      for_each_tensor(argument, [&](const at::Tensor& tensor) { given.add(tensor, name); });
    }
  }

  [[nodiscard]] std::vector<ops::operand> operands(const input_list& given) const {
    std::vector<ops::operand> all = ops::examine(given.inputs());
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (given.inputs()[i].overwritten && op_.overwritten != nullptr) {
        all[i] = *op_.overwritten;
      } else if (all[i].kind == input_kind::weight && all[i].bad.total() != 0) {
        // A transposed weight is given by its own index.
        const parameter* const known = watch_.model().owner_of(given.tensor(i));
        if (known != nullptr && known->tensor.numel() == given.tensor(i).numel()) {
          all[i] = examine(watch_, known->tensor, known->name);
        }
      }
    }
    return all;
  }

  /// The same, for the probe of an input. Rows and channels are those of the output.
  static explanation as_data(explanation why) {
    if (why.cause) {
      root_cause& cause = *why.cause;
      cause.mechanism =
          cause.mechanism == mechanism::bad_cache ? mechanism::bad_cache : mechanism::bad_input;
      cause.row.reset();
      cause.channel.reset();
    }
    return why;
  }

  /// +Inf is an overflow or bad data, unless the program has filled a tensor with it, or has turned
  /// a mask round.
  [[nodiscard]] bool is_positive_mask(const std::vector<ops::operand>& inputs) const {
    const auto is_positive = [](const ops::operand& each) {
      return each.bad.positive_infinity.count != 0;
    };
    if (matches("neg*|sub*|rsub|abs*", op_.type) && std::ranges::none_of(inputs, is_positive)) {
      watch_.has_positive_masks = true;
    }
    return watch_.has_positive_masks;
  }

  const session& watch_;
  facts op_;
  bad_input_handler on_bad_input_;
  std::optional<batch_row> row_;
  mutable bool found_fault_ = false;
};

/// Gives an explanation that is known beforehand.
class told final : public explainer {
public:
  explicit told(explanation why, const explainer* op = nullptr) noexcept
      : why_(std::move(why)), op_(op) {}

  [[nodiscard]] explanation explain(const op_output& output) const override {
    return output.bad.total() != 0 ? why_ : explanation{};
  }

  void show_call(op_sink sink) const override {
    if (op_ != nullptr) {
      op_->show_call(sink);
    }
  }

private:
  explanation why_;
  const explainer* op_;
};

} // namespace tensorvigil::detail::libtorch
