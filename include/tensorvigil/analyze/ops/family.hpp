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
class plain_name {
public:
  explicit constexpr plain_name(std::string_view type) noexcept {
    for (const char each : type) {
      if (each != '_' && length_ < sizeof(letters_)) {
        letters_[length_++] =
            each >= 'A' && each <= 'Z' ? static_cast<char>(each - 'A' + 'a') : each;
      }
    }
  }

  [[nodiscard]] constexpr bool is(std::string_view pattern) const noexcept {
    return matches(pattern, {letters_, length_});
  }

private:
  char letters_[64] = {};
  std::size_t length_ = 0;
};

constexpr family family_of(std::string_view type) noexcept {
  const plain_name name(type);
  const struct {
    const char* names;
    family which;
  } table[] = {{"*back*", family::other},
               {"add|add1|addid|sub|rsub|subtract", family::add},
               {"mul|multiply|scale|*glu|*gluoai|*gluerf|*gluquick", family::multiply},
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
    if (name.is(row.names)) {
      return row.which;
    }
  }
  return family::other;
}

/// Whether a norm of rows does, before it takes the squares.
constexpr bool subtracts_mean(std::string_view type) noexcept {
  return !plain_name(type).is("*rms*|l2*|simplified*");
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
