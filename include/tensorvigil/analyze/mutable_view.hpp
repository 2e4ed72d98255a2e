#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include <tensorvigil/core/backend.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

/// A view of memory that a check may write to.
class mutable_view : public view {
public:
  template <element T>
    requires(!std::is_const_v<T>)
  mutable_view(T* data, const axes& shape) noexcept : view(data, shape) {}

  template <element T>
    requires(!std::is_const_v<T>)
  mutable_view(T* data, const axes& shape, const axes& strides) noexcept
      : view(data, shape, strides) {}

  mutable_view(void* data, std::same_as<dtype> auto type, const axes& shape) noexcept
      : view(data, type, shape) {}

  mutable_view(void* data, dtype type, const axes& shape, const axes& strides) noexcept
      : view(data, type, shape, strides) {}

  [[nodiscard]] std::byte* data() const noexcept {
    return const_cast<std::byte*>(view::data());
  }
};

namespace detail {

/// A tensor as a view or a block source.
template <class Backend, class Tensor>
decltype(auto) read_with(const Tensor& tensor) {
  if constexpr (std::derived_from<Tensor, view>) {
    return view(tensor);
  } else {
    static_assert(readable_by<Tensor, Backend>,
                  "tensorvigil: this check cannot read the tensor. Pass a view, or name the "
                  "backend, as in tv::sanitizer<tv::backend::xtensor>.");
    return Backend::read(tensor);
  }
}

/// Empty unless the tensor's elements lie in host memory as they stand.
template <class Source>
std::optional<view> in_host_memory(const Source& source) {
  if constexpr (std::same_as<Source, view>) {
    return source;
  } else if constexpr (requires { source.whole(); }) {
    return source.whole();
  } else {
    return std::nullopt;
  }
}

/// Calls `use(tensor_data)`, with the tensor in place if it can be.
template <class Backend, class Tensor, class User>
auto with_data(const Tensor& tensor, const User& use) {
  const auto& source = read_with<Backend>(tensor);
  const std::optional<view> in_place = in_host_memory(source);
  return in_place ? use(tensor_data(*in_place)) : use(tensor_data(source));
}

/// A backend only reads, so it is the tensor's own constness that permits writing.
template <class Backend, class Tensor>
std::optional<mutable_view> writable_with(Tensor& tensor) {
  if constexpr (std::same_as<std::remove_const_t<Tensor>, mutable_view>) {
    return tensor;
  } else {
    static_assert(!std::is_const_v<Tensor> && !std::same_as<Tensor, view>,
                  "tensorvigil: this check writes to the tensor. Pass a tv::mutable_view, or a "
                  "tensor that is not const.");
    const std::optional<view> found = in_host_memory(read_with<Backend>(tensor));
    if (!found) {
      return std::nullopt;
    }
    return mutable_view(const_cast<std::byte*>(found->data()), found->type(), found->shape(),
                        found->strides());
  }
}

inline constexpr const char* not_in_host_memory = "its elements do not lie in host memory";

/// Calls `visit(position, address)` for each element in row-major order.
template <class Visitor>
void for_each_element(const mutable_view& tensor, const Visitor& visit) {
  const axes strides = tensor.strides();
  const auto width = static_cast<std::int64_t>(size_of(tensor.type()));
  std::int64_t index[max_rank] = {};
  std::int64_t offset = 0;
  for (std::size_t position = 0; position < tensor.size(); ++position) {
    visit(position, tensor.data() + offset * width);
    for (std::size_t axis = tensor.rank(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < tensor.shape()[axis]) {
        break;
      }
      offset -= index[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

inline std::uint64_t load_bits(const std::byte* address, std::size_t width) noexcept {
  switch (width) {
  case 1:
    return element_at<std::uint8_t>(address, 0);
  case 2:
    return element_at<std::uint16_t>(address, 0);
  case 4:
    return element_at<std::uint32_t>(address, 0);
  default:
    return element_at<std::uint64_t>(address, 0);
  }
}

inline void store_bits(std::byte* address, std::size_t width, std::uint64_t bits) noexcept {
  const auto store = [address](auto value) { std::memcpy(address, &value, sizeof(value)); };
  switch (width) {
  case 1:
    store(static_cast<std::uint8_t>(bits));
    break;
  case 2:
    store(static_cast<std::uint16_t>(bits));
    break;
  case 4:
    store(static_cast<std::uint32_t>(bits));
    break;
  default:
    store(bits);
    break;
  }
}

} // namespace detail

} // namespace tensorvigil
