#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/ops/family.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::lint {

/// What the rules need to know of an op's type. It is finer than `ops::family`, in which softmax
/// and log_softmax are one.
enum class op_class : std::uint8_t {
  other,
  move,      ///< a view, a copy or a selection of its first input
  cast,      ///< the same, and it may change the dtype
  assign,    ///< a cast of its last input
  broadcast, ///< it expands its inputs to one shape, as LibTorch's losses do first
  softmax,
  takes_logits, ///< it applies a softmax or a sigmoid of its own, and gives no probabilities
  log,
  exp,
  divide,
  reciprocal,
  arithmetic, ///< of two tensors, value by value
  loss,       ///< likewise
  dropout,
  attention
};

/// Under the names of LibTorch, ggml and ONNX. Case and underscores do not count.
inline op_class class_of(std::string_view type) {
  std::string letters;
  for (const char each : type) {
    if (each != '_') {
      letters += each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
    }
  }
  constexpr struct {
    const char* names;
    op_class which;
  } table[] = {
      {"*back*", op_class::other},
      {"view|viewas|unsafeview|reshape*|flatten|unflatten|*squeeze|expand*|t|transpose|permute|"
       "swapaxes|swapdims|movedim|select|slice|narrow|split*|chunk|unbind|alias|detach|identity|"
       "clone|contiguous|cont|dup|repeat|tile|index|indexselect|gather*|takealongdim|getrows",
       op_class::move},
      {"copy", op_class::assign},
      {"broadcasttensors", op_class::broadcast},
      {"logsoftmax|crossentropy*|softmaxcrossentropy*|binarycrossentropywithlogits",
       op_class::takes_logits},
      {"softmax|safesoftmax", op_class::softmax},
      {"log|log2|log10", op_class::log},
      {"add|sub|rsub|subtract|mul|multiply|squareddifference", op_class::arithmetic},
      {"mseloss|l1loss|smoothl1loss|huberloss|kldiv|poissonnllloss", op_class::loss},
      {"*dropout", op_class::dropout}};
  for (const auto& row : table) {
    if (matches(row.names, letters)) {
      return row.which;
    }
  }
  switch (ops::family_of(type)) {
  case ops::family::cast:
    return op_class::cast;
  case ops::family::exp:
    return op_class::exp;
  case ops::family::divide:
    return op_class::divide;
  case ops::family::reciprocal:
    return op_class::reciprocal;
  case ops::family::attention:
    return op_class::attention;
  default:
    return op_class::other;
  }
}

constexpr bool computes(op_class which) noexcept {
  return which == op_class::other || which > op_class::broadcast;
}

} // namespace tensorvigil::detail::lint
