#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>

#include <tensorvigil/backend/by_element.hpp>
#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

// No <mdspan> is included, so that the standard one, Kokkos's and any other will do.
namespace tensorvigil {

namespace detail {

template <class Span>
concept mdspan_like = requires(const Span& span) {
  typename Span::value_type;
  typename Span::index_type;
  span.extent(Span::rank());
  span.mapping();
  span.accessor().access(span.data_handle(), std::size_t{0});
};

/// Only `default_accessor` is known to mean `data_handle()[offset]`. With no header to name it by,
/// it is recognised by the name that every class has for itself. A view cannot hold a volatile.
template <class Span, class Accessor = typename Span::accessor_type>
concept has_default_accessor =
    std::same_as<Accessor, struct Accessor::default_accessor> &&
    std::convertible_to<typename Span::data_handle_type, const typename Span::value_type*>;

template <class Span>
concept may_be_strided =
    has_default_accessor<Span> && Span::rank() <= max_rank &&
    (Span::rank() == 0 || requires(const Span& span) { span.mapping().stride(0); });

/// An mdspan: in place if it is strided, or else gathered through its mapping and accessor.
template <class Span>
class mdspan_source {
  using value_type = typename Span::value_type;
  using index = std::array<typename Span::index_type, Span::rank()>;

public:
  explicit mdspan_source(const Span& span) noexcept : span_(span) {}

  [[nodiscard]] tensor_layout layout() const {
    return layout_of<value_type>(shape());
  }

  [[nodiscard]] std::optional<view> whole() const
    requires may_be_strided<Span>
  {
    if (element_count(shape()) == 0 || !span_.mapping().is_strided()) {
      return std::nullopt;
    }
    axes strides;
    if constexpr (Span::rank() != 0) {
      for (std::size_t axis = 0; axis < Span::rank(); ++axis) {
        strides.push_back(static_cast<std::int64_t>(span_.mapping().stride(axis)));
      }
    }
    // A strided mapping need not start at offset 0.
    return view(span_.data_handle() + offset_of({}), shape(), strides);
  }

  void for_each_block(block_sink sink) const {
    const auto at = [this](const index& where) -> value_type {
      return span_.accessor().access(span_.data_handle(), offset_of(where));
    };
    send_by_index<value_type>(shape(), at, sink);
  }

private:
  [[nodiscard]] index shape() const {
    index extents = {};
    for (std::size_t axis = 0; axis != extents.size(); ++axis) {
      extents[axis] = span_.extent(axis);
    }
    return extents;
  }

  [[nodiscard]] std::size_t offset_of(const index& where) const {
    return static_cast<std::size_t>(std::apply(span_.mapping(), where));
  }

  const Span& span_;
};

} // namespace detail

namespace backend {

/// Any type with the interface of `std::mdspan`, over memory that the host can read.
struct mdspan {
  static constexpr auto kind = policy_kind::backend;

  template <detail::mdspan_like Span>
  static auto read(const Span& span) noexcept {
    if constexpr (element<typename Span::value_type>) {
      return detail::mdspan_source<Span>(span);
    } else {
      return detail::unreadable_elements<typename Span::value_type>;
    }
  }
};

} // namespace backend

} // namespace tensorvigil
