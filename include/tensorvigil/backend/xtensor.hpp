#pragma once

#include <concepts>
#include <optional>
#include <type_traits>

// The headers moved into folders in 0.26.
#if __has_include(<xtensor/core/xexpression.hpp>)
#include <xtensor/core/xexpression.hpp>
#include <xtensor/utils/xutils.hpp>
#else
#include <xtensor/xexpression.hpp>
#include <xtensor/xutils.hpp>
#endif

#include <tensorvigil/backend/by_element.hpp>
#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

namespace detail {

template <class Expression>
concept strided_in_memory =
    xt::has_data_interface<Expression>::value && requires(const Expression& e) {
      { e.data() + e.data_offset() } -> std::convertible_to<const typename Expression::value_type*>;
      e.strides();
      // A flattened view claims a data() that does not compile.
      { e.storage().data() } -> std::convertible_to<const typename Expression::value_type*>;
    };

/// Any xtensor expression: in place if it lies in memory, or else evaluated a block at a time.
template <class Expression>
class xtensor_source {
  using value_type = std::remove_cv_t<typename Expression::value_type>;

public:
  explicit xtensor_source(const Expression& expression) noexcept : expression_(expression) {}

  [[nodiscard]] tensor_layout layout() const {
    return layout_of<value_type>(expression_.shape());
  }

  [[nodiscard]] std::optional<view> whole() const
    requires strided_in_memory<Expression>
  {
    if (expression_.dimension() > max_rank) {
      return std::nullopt;
    }
    return view(expression_.data() + expression_.data_offset(), axes(expression_.shape()),
                axes(expression_.strides()));
  }

  void for_each_block(block_sink sink) const {
    auto position = expression_.template cbegin<xt::layout_type::row_major>();
    const auto next = [&] {
      const value_type value = *position;
      ++position;
      return value;
    };
    send_in_order<value_type>(expression_.size(), next, sink);
  }

private:
  const Expression& expression_;
};

} // namespace detail

namespace backend {

/// xtensor's containers, views, adaptors and lazy expressions. Nothing is copied whole. A lazy
/// expression is evaluated by the probe, and again by an action that reads it.
struct xtensor {
  static constexpr auto kind = policy_kind::backend;

  template <class Expression>
    requires xt::is_xexpression<Expression>::value
  static auto read(const Expression& expression) noexcept {
    if constexpr (element<typename Expression::value_type>) {
      return detail::xtensor_source<Expression>(expression);
    } else {
      return detail::unreadable_elements<typename Expression::value_type>;
    }
  }
};

} // namespace backend

} // namespace tensorvigil
