#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/core/ivalue.h>

#include <tensorvigil/backend/libtorch/session.hpp>
#include <tensorvigil/backend/ops/blame.hpp>

namespace tensorvigil::detail::libtorch {

/// Calls `use(tensor)` for each defined tensor in an argument or a result.
void for_each_tensor(const c10::IValue& value, const auto& use) {
  const auto one = [&](const c10::IValue& item) {
    if (item.isTensor() && item.toTensor().defined()) {
      use(item.toTensor());
    }
  };
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) {
      one(item);
    }
  } else {
    one(value);
  }
}

inline ops::operand examine(const session& watch, const at::Tensor& tensor, std::size_t position) {
  const parameter* const known = watch.model().owner_of(tensor);
  const bool weight = known != nullptr || (tensor.requires_grad() && tensor.is_leaf());
  const bool is_all_of_it = known != nullptr && known->tensor.numel() == tensor.numel();
  const source values = watch.read(is_all_of_it ? known->tensor : tensor); // for its own index
  return ops::make_operand(known != nullptr ? known->name : text({"argument ", position}),
                           weight ? ops::operand_kind::weight : ops::operand_kind::value,
                           values.layout(), measure<ops::operand_needs>(values));
}

inline ops::operand examine(double number) {
  const view value(&number, {});
  return ops::make_operand({}, ops::operand_kind::constant, value.layout(),
                           scan<ops::operand_needs>(value));
}

/// Looks into an op whose output is not finite.
class inquest final : public explainer {
public:
  struct facts {
    std::string_view type;
    bool carries = false;
    std::span<const c10::IValue> arguments; ///< none in place of those that it wrote
    const ops::operand* overwritten =
        nullptr;                      ///< an input that it wrote over, as it was, if not finite
    std::string_view forward_op = {}; ///< for a node of the backward pass
  };

  /// `on_bad_input` is given a value that was at fault before the op read it.
  inquest(const session& watch, const facts& op,
          c10::function_ref<void(const at::Tensor&)> on_bad_input) noexcept
      : watch_(watch), op_(op), on_bad_input_(on_bad_input) {}

  [[nodiscard]] explanation explain(const non_finite_counts& found) const override {
    std::vector<ops::operand> inputs;
    if (op_.overwritten != nullptr) {
      inputs.push_back(*op_.overwritten);
    }
    std::vector<at::Tensor> suspects(inputs.size());
    for (std::size_t position = 0; position < op_.arguments.size(); ++position) {
      if (op_.arguments[position].isDouble()) {
        inputs.push_back(examine(op_.arguments[position].toDouble()));
        suspects.emplace_back();
      }
      for_each_tensor(op_.arguments[position], [&](const at::Tensor& tensor) {
        if (tensor.is_floating_point()) {
          inputs.push_back(examine(watch_, tensor, position));
          suspects.push_back(tensor);
        }
      });
    }
    explanation why = ops::blame(op_.type, op_.carries, inputs);
    if (why.expected == expect::infinity && !is_positive_mask(inputs)) {
      why.expected = expect::negative_infinity;
    }
    for (std::size_t i = 0; i < inputs.size() && found.without(why.expected).total() != 0; ++i) {
      if (suspects[i].defined() && inputs[i].kind == ops::operand_kind::value &&
          inputs[i].bad.without(why.expected).total() != 0 &&
          (inputs[i].bad.total() != inputs[i].bad.negative_infinity.count || !op_.carries)) {
        on_bad_input_(suspects[i]);
        break;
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

private:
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
  c10::function_ref<void(const at::Tensor&)> on_bad_input_;
};

/// Gives an explanation that is known beforehand.
class told final : public explainer {
public:
  explicit told(explanation why) noexcept : why_(std::move(why)) {}

  [[nodiscard]] explanation explain(const non_finite_counts& /*found*/) const override {
    return why_;
  }

private:
  explanation why_;
};

} // namespace tensorvigil::detail::libtorch
