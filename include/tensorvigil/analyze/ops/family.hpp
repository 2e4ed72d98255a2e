#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tensorvigil/core/pattern.hpp>

// What is known of ops, under the names that LibTorch, ggml and ONNX give them.
namespace tensorvigil::detail::ops {

enum class family : std::uint8_t {
  other,
  add, ///< or a subtraction
  multiply,
  divide,
  reciprocal, ///< of a value or of its root
  log,
  root,
  power,
  exp,
  saturating, ///< it is finite at an infinity of either sign
  sigmoid,
  cast,
  sum,     ///< along an axis
  squares, ///< a length or a variance
  row_norm,
  norm, ///< of groups, channels or batches
  softmax,
  attention,
  product,    ///< of matrices, where the second has the shared axis first
  projection, ///< of matrices that both have it last
  convolution
};

/// Case and underscores do not count, so "SOFT_MAX", "Softmax" and "_softmax" are one.
constexpr family family_of(std::string_view type) noexcept {
  char letters[64] = {};
  std::size_t length = 0;
  for (const char each : type) {
    if (each != '_' && length < sizeof(letters)) {
      letters[length++] = each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
    }
  }
  const struct {
    const char* names;
    family which;
  } table[] = {{"*back*", family::other},
               {"add|add1|addid|sub|rsub|subtract", family::add},
               {"mul|multiply|scale|*glu|*gluoai", family::multiply},
               {"div|divide|truedivide", family::divide},
               {"reciprocal|rsqrt", family::reciprocal},
               {"log|log2|log10|log1p", family::log},
               {"sqrt", family::root},
               {"pow|square|sqr", family::power},
               {"exp|exp2|expm1|sinh|cosh", family::exp},
               {"tanh|atan|erf|softsign", family::saturating},
               {"sigmoid", family::sigmoid},
               {"to|tocopy|typeas|copy|cast|castlike|cpy|autocastto*", family::cast},
               {"sum|mean|cumsum|sumrows|reducesum|reducemean|*avgpool*|*averagepool", family::sum},
               {"var|std|varmean|stdmean|linalg*norm|reducel2|reducesumsquare", family::squares},
               {"norm|l2norm|*layernorm|*rmsnorm|layernormalization|simplifiedlayernormalization|"
                "rmsnormalization",
                family::row_norm},
               {"*norm|*normalization", family::norm},
               {"*softmax", family::softmax},
               {"*attention*|flashattn*", family::attention},
               {"linear|mulmat|mulmatid", family::projection},
               {"mm|bmm|addmm|baddbmm|mv|dot|einsum|*matmul|*gemm", family::product},
               {"conv|conv?d*|convolution|convtranspose*", family::convolution}};
  for (const auto& row : table) {
    if (matches(row.names, {letters, length})) {
      return row.which;
    }
  }
  return family::other;
}

/// It sums products of two of its inputs.
constexpr bool multiplies_matrices(family which) noexcept {
  return which >= family::attention;
}

constexpr bool sums_squares(family which) noexcept {
  return which >= family::squares && which <= family::norm;
}

/// It gives finite values for some infinite inputs.
constexpr bool saturates(family which) noexcept {
  return which == family::saturating || which == family::sigmoid || which == family::divide ||
         which == family::reciprocal;
}

} // namespace tensorvigil::detail::ops
