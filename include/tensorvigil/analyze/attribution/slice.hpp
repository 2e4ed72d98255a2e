#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/view.hpp>

namespace tensorvigil::detail::attributing {

inline axes without_first(const axes& all) noexcept {
  axes rest;
  for (std::size_t axis = 1; axis < all.size(); ++axis) {
    rest.push_back(all[axis]);
  }
  return rest;
}

/// `tensor[index]`, of a valid view with at least one axis.
inline view slice(const view& tensor, std::size_t index) noexcept {
  const axes strides = tensor.strides();
  const auto bytes = static_cast<std::int64_t>(index * size_of(tensor.type()));
  return {tensor.data() + strides[0] * bytes, tensor.type(), without_first(tensor.shape()),
          without_first(strides)};
}

} // namespace tensorvigil::detail::attributing
