#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>

#include <unsupported/Eigen/CXX11/Tensor>

#include <tensorvigil/backend/by_element.hpp>
#include <tensorvigil/backend/eigen.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

namespace detail {

/// An Eigen tensor: in place if it lies in memory, or else evaluated a block at a time.
template <class Tensor>
class eigen_tensor_source {
  using scalar = std::remove_cv_t<typename Eigen::internal::traits<Tensor>::Scalar>;
  using evaluator = Eigen::TensorEvaluator<const Tensor, Eigen::DefaultDevice>;
  static constexpr auto rank = std::size_t{Eigen::internal::traits<Tensor>::NumDimensions};
  using index = std::array<Eigen::Index, rank>;

public:
  explicit eigen_tensor_source(const Tensor& tensor) noexcept : tensor_(tensor) {}

  [[nodiscard]] tensor_layout layout() const {
    return layout_of<scalar>(shape_of(evaluator(tensor_, device_)));
  }

  [[nodiscard]] std::optional<view> whole() const
    requires requires(const Tensor& tensor) { tensor.data(); }
  {
    // A TensorRef to an expression has no data.
    if (rank > max_rank || tensor_.data() == nullptr) {
      return std::nullopt;
    }
    const index shape = shape_of(tensor_);
    return view(tensor_.data(), shape, strides_of(shape));
  }

  void for_each_block(block_sink sink) const {
    evaluator values(tensor_, device_);
    const auto free_temporaries = [](evaluator* used) { used->cleanup(); };
    const std::unique_ptr<evaluator, decltype(free_temporaries)> guard(&values, free_temporaries);
    values.evalSubExprsIfNeeded(nullptr);

    const index shape = shape_of(values);
    const index strides = strides_of(shape);
    const auto at = [&](const index& where) {
      const Eigen::Index offset =
          std::inner_product(where.begin(), where.end(), strides.begin(), Eigen::Index{0});
      return values.coeff(static_cast<typename evaluator::Index>(offset));
    };
    send_by_index<scalar>(shape, at, sink);
  }

private:
  static index shape_of(const auto& sized) {
    return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
      return index{static_cast<Eigen::Index>(sized.dimensions()[Axis])...};
    }(std::make_index_sequence<rank>());
  }

  static index strides_of(const index& shape) noexcept {
    constexpr bool row_major = static_cast<int>(evaluator::Layout) == Eigen::RowMajor;
    index strides = {};
    Eigen::Index stride = 1;
    for (std::size_t i = 0; i != rank; ++i) {
      const std::size_t axis = row_major ? rank - 1 - i : i;
      strides[axis] = stride;
      stride *= shape[axis];
    }
    return strides;
  }

  const Tensor& tensor_;
  Eigen::DefaultDevice device_;
};

} // namespace detail

namespace backend {

/// All that `eigen` reads, and the tensors and expressions of Eigen's Tensor module in host memory.
struct eigen_tensor : eigen {
  using eigen::read;

  template <class Derived>
  static auto read(const Eigen::TensorBase<Derived, Eigen::ReadOnlyAccessors>& tensor) noexcept {
    using scalar = typename Eigen::internal::traits<Derived>::Scalar;
    if constexpr (element<scalar>) {
      return detail::eigen_tensor_source<Derived>(static_cast<const Derived&>(tensor));
    } else {
      return detail::unreadable_elements<scalar>;
    }
  }
};

} // namespace backend

} // namespace tensorvigil
