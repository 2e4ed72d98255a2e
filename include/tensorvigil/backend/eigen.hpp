#pragma once

#include <array>
#include <type_traits>

#include <Eigen/Core>

#include <tensorvigil/backend/by_element.hpp>
#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

template <>
struct element_traits<Eigen::half> : std::integral_constant<dtype, dtype::f16> {};
template <>
struct element_traits<Eigen::bfloat16> : std::integral_constant<dtype, dtype::bf16> {};

namespace detail {

/// A type that is a vector has one axis, as its users give it one index.
template <class Dense>
axes eigen_shape(const Dense& dense) noexcept {
  return Dense::IsVectorAtCompileTime ? axes(dense.size()) : axes(dense.rows(), dense.cols());
}

/// Eigen 5 gives a wrong stride for an indexed vector that runs across the storage order, such as
/// `m(2, seq(0, 6, 2))`, and so for what wraps one.
template <class Dense>
inline constexpr bool has_indexed_vector = false;

template <template <class...> class Wrapper, class... Parts>
inline constexpr bool has_indexed_vector<Wrapper<Parts...>> =
    (has_indexed_vector<std::remove_const_t<Parts>> || ...);

template <class Dense, class Rows, class Columns>
inline constexpr bool has_indexed_vector<Eigen::IndexedView<Dense, Rows, Columns>> =
    Eigen::IndexedView<Dense, Rows, Columns>::IsVectorAtCompileTime ||
    has_indexed_vector<std::remove_const_t<Dense>>;

template <class Dense>
view eigen_view(const Dense& dense) noexcept {
  return {dense.data(), eigen_shape(dense),
          Dense::IsVectorAtCompileTime ? axes(dense.innerStride())
                                       : axes(dense.rowStride(), dense.colStride())};
}

/// A dense expression that does not lie in memory.
template <class Expression>
class eigen_source {
  using scalar = std::remove_cv_t<typename Expression::Scalar>;

public:
  explicit eigen_source(const Expression& expression) noexcept : expression_(expression) {}

  [[nodiscard]] tensor_layout layout() const noexcept {
    return {dtype_of<scalar>, eigen_shape(expression_)};
  }

  void for_each_block(block_sink sink) const {
    // The expression's own coeff() makes a new evaluator, and so a whole product, at every call.
    const Eigen::internal::evaluator<Expression> values(expression_);
    send_by_index<scalar>(
        std::array{expression_.rows(), expression_.cols()},
        [&](const auto& index) { return values.coeff(index[0], index[1]); }, sink);
  }

private:
  const Expression& expression_;
};

} // namespace detail

namespace backend {

/// Eigen's matrices, arrays and their expressions. What lies in memory is read in place. The rest
/// is evaluated by the probe, and again by an action that reads it.
struct eigen {
  static constexpr auto kind = policy_kind::backend;

  template <class Derived>
  static auto read(const Eigen::DenseBase<Derived>& dense) noexcept {
    if constexpr (!element<typename Derived::Scalar>) {
      return detail::unreadable_elements<typename Derived::Scalar>;
    } else if constexpr ((Derived::Flags & Eigen::DirectAccessBit) != 0 &&
                         !detail::has_indexed_vector<Derived>) {
      return detail::eigen_view(dense.derived());
    } else {
      return detail::eigen_source<Derived>(dense.derived());
    }
  }

  template <class Derived>
  static unreadable read(const Eigen::SparseMatrixBase<Derived>& /*sparse*/) noexcept {
    return {view_error::sparse};
  }
};

} // namespace backend

} // namespace tensorvigil
