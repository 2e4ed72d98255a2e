#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

// For the backends whose tensors have an element type, and may give only one element at a time.
namespace tensorvigil::detail {

template <class T>
concept complex_number = requires(const T& number) {
  number.real();
  number.imag();
};

/// Stands for a tensor whose elements have no dtype.
template <class T>
inline constexpr unreadable unreadable_elements{complex_number<T> ? view_error::complex
                                                                  : view_error::unsupported};

template <class Shape>
std::uint64_t element_count(const Shape& shape) noexcept {
  std::uint64_t count = 1;
  for (const auto extent : shape) {
    count *= static_cast<std::uint64_t>(extent);
  }
  return count;
}

/// A tensor with more axes than a view can have is checked as a flat one.
template <element T, class Shape>
tensor_layout layout_of(const Shape& shape) noexcept {
  return {dtype_of<T>, shape.size() <= max_rank ? axes(shape) : axes(element_count(shape))};
}

/// Passes on the results of `count` calls of `next()`, a block at a time.
template <element T, class Next>
void send_in_order(std::uint64_t count, Next next, block_sink sink) {
  constexpr std::size_t capacity = 1024;
  T block[capacity];
  while (count != 0) {
    const auto size = static_cast<std::size_t>(count < capacity ? count : capacity);
    for (std::size_t i = 0; i < size; ++i) {
      block[i] = next();
    }
    sink(view(block, {size}));
    count -= size;
  }
}

/// Passes on `at(index)` for every index of a shape, in row-major order.
template <element T, class Index, std::size_t Rank, class At>
void send_by_index(const std::array<Index, Rank>& shape, const At& at, block_sink sink) {
  std::array<Index, Rank> index = {};
  const auto next = [&] {
    const T value = at(std::as_const(index));
    for (std::size_t axis = Rank; axis-- > 0;) {
      if (++index[axis] != shape[axis]) {
        break;
      }
      index[axis] = 0;
    }
    return value;
  };
  send_in_order<T>(element_count(shape), next, sink);
}

} // namespace tensorvigil::detail
