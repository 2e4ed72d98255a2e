#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/ops/absorbed.hpp>
#include <tensorvigil/analyze/ops/from_finite.hpp>
#include <tensorvigil/analyze/ops/from_non_finite.hpp>
#include <tensorvigil/simd/float_environment.hpp>

// Says, for any engine, what an op's inputs have to do with the non-finite values in its output.
namespace tensorvigil::detail::ops {

/// A bad weight, or else the input with the most NaNs, or else the first with an infinity.
inline const operand* culprit_among(std::span<const operand> inputs) noexcept {
  const operand* culprit = nullptr;
  for (const operand& input : inputs) {
    if (input.bad.total() != 0 && input.kind == input_kind::weight) {
      return &input;
    }
    if (input.bad.total() != 0 &&
        (culprit == nullptr || culprit->bad.nan.count < input.bad.nan.count ||
         (!culprit->spoiled() && input.spoiled()))) {
      culprit = &input;
    }
  }
  return culprit;
}

/// Whether an infinity in the output may be a mask's. Nothing is that comes out of a bad weight.
inline bool holds_mask(std::span<const operand> inputs) noexcept {
  const operand* const culprit = culprit_among(inputs);
  return (culprit == nullptr || culprit->kind != input_kind::weight) &&
         std::ranges::any_of(inputs, [](const operand& input) {
           return input.kind != input_kind::weight &&
                  (input.bad.total() != input.bad.nan.count || input.at_limit());
         });
}

/// An infinity is a mask's if it was in an input already, and the op is one that `carries` masks:
/// an addition, a selection or a copy, as opposed to a sum, a product of matrices or a norm. One
/// that an earlier op made has been reported there. A NaN is never meant.
inline explanation blame(std::string_view type, bool carries, std::span<const operand> inputs,
                         const op_output& output) {
  const ieee_environment environment;
  const inquiry seen{family_of(type), inputs, output};
  const bool as_bias =
      seen.op == family::product && inputs.size() == 3 && holds_mask(inputs.first(1));
  const bool consumes = (seen.op == family::sum && inputs.size() == 1) || sums_squares(seen.op) ||
                        (multiplies_matrices(seen.op) && !as_bias);
  explanation out{carries && !consumes && holds_mask(inputs) ? expect::infinity : expect::nothing};
  if (output.bad.without(out.expected & expect::negative_infinity).total() == 0) {
    return out;
  }

  const bool beside_mask = seen.op == family::softmax &&
                           std::ranges::none_of(inputs, &operand::spoiled) && seen.unmasked();
  const operand* const culprit = beside_mask ? nullptr : culprit_among(inputs);
  const diagnosis found = culprit != nullptr ? from_non_finite(seen, *culprit) : from_finite(seen);
  root_cause& cause = out.cause.emplace(root_cause{.mechanism = found.mechanism,
                                                   .op = std::string(type),
                                                   .slot = found.slot,
                                                   .scale_exponent = found.scale_exponent});
  cause.input = found.input != nullptr ? found.input->name : "";
  locate(output.values, cause);

  if (found.mechanism == mechanism::masked_row) {
    out.note = text({"In the op ", type, ", ", cause.row ? text({"row ", *cause.row}) : "a row",
                     " is masked entirely, so its softmax is 0/0."});
  } else {
    out.note = culprit != nullptr ? text({"The op ", type, " read ", describe(*culprit), "."})
                                  : text({"The op ", type, made_from_finite_inputs});
  }
  append(out.note, {found.sentences.empty() ? "" : " ", found.sentences});
  return out;
}

/// For an op whose output is finite. This is on the way of sound ops, so the caller gives the
/// family.
inline explanation absorbed(family op, const op_call& call, const op_output& output) {
  return op == family::row_norm ? collapsed_row(call, output)
                                : saturated(call.type, examine(call.inputs));
}

} // namespace tensorvigil::detail::ops
