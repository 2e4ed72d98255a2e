#pragma once

#include <ggml.h>

#include <tensorvigil/backend/ggml/node.hpp>

// Tells from the graph's structure where an infinity may be meant.
namespace tensorvigil::detail::ggml {

/// Whether its values are 0 or 1, by way of a step function.
inline bool is_indicator(const ggml_tensor& tensor) noexcept {
  const ggml_tensor& node = producer_of(tensor);
  if (node.op == GGML_OP_SET_ROWS) {
    return is_indicator(*node.src[2]);
  }
  return node.op == GGML_OP_UNARY && ggml_get_unary_op(&node) == GGML_UNARY_OP_STEP;
}

/// Whether an op puts infinities there on purpose. Samplers mask logits with `log(step(x))`.
inline bool makes_mask(const ggml_tensor& node) noexcept {
  return node.op == GGML_OP_DIAG_MASK_INF || node.op == GGML_OP_FILL ||
         (node.op == GGML_OP_LOG && is_indicator(*node.src[0]));
}

/// Whether a mask is still one after this op.
constexpr bool carries_mask(ggml_op op) noexcept {
  switch (op) {
  case GGML_OP_ACC:
  case GGML_OP_ADD:
  case GGML_OP_ADD1:
  case GGML_OP_ADD_ID:
  case GGML_OP_CONCAT:
  case GGML_OP_CONT:
  case GGML_OP_CPY:
  case GGML_OP_DIAG:
  case GGML_OP_DIAG_MASK_ZERO:
  case GGML_OP_DUP:
  case GGML_OP_GET_ROWS:
  case GGML_OP_PAD:
  case GGML_OP_PAD_REFLECT_1D:
  case GGML_OP_REPEAT:
  case GGML_OP_ROLL:
  case GGML_OP_SCALE:
  case GGML_OP_SET:
  case GGML_OP_SET_ROWS:
  case GGML_OP_SUB:
  case GGML_OP_TRI:
  case GGML_OP_WIN_PART:
  case GGML_OP_WIN_UNPART:
    return true;
  default:
    return false;
  }
}

/// Paths may join and part many times, so only `budget` nodes are looked at.
inline bool may_hold_mask(const ggml_tensor& tensor, int& budget) noexcept {
  const ggml_tensor& node = producer_of(tensor);
  if (node.op == GGML_OP_NONE) {
    return holds_floats(node) && !is_weight(node);
  }
  if (makes_mask(node)) {
    return true;
  }
  if (!carries_mask(node.op) || ends_a_layer(node.name) || --budget < 0) {
    return false;
  }
  // What a patch leaves as it was counts too.
  for (const ggml_tensor* input : node.src) {
    if (input != nullptr && input != &node && may_hold_mask(*input, budget)) {
      return true;
    }
  }
  return false;
}

/// Whether ops that carry masks lead to it, from an input of the graph or an op that makes one.
inline bool may_hold_mask(const ggml_tensor& tensor) noexcept {
  int budget = 64;
  return may_hold_mask(tensor, budget);
}

inline bool normalises_rows(const ggml_tensor& node) noexcept {
  return node.op == GGML_OP_RMS_NORM || node.op == GGML_OP_NORM || node.op == GGML_OP_L2_NORM;
}

/// As in `hints`. Any other infinity that a saturating op reads was reported where it was made.
inline bool may_absorb(const ggml_tensor& node) noexcept {
  if (node.op == GGML_OP_UNARY) {
    return ggml_get_unary_op(&node) == GGML_UNARY_OP_TANH && may_hold_mask(*node.src[0]);
  }
  return normalises_rows(node);
}

} // namespace tensorvigil::detail::ggml
