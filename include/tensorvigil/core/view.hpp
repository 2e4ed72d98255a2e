#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/dtype.hpp>

namespace tensorvigil {

/// Why a tensor cannot be read. A pipeline counts such a tensor as skipped, never as clean.
enum class view_error : std::uint8_t {
  none,
  too_many_axes,
  negative_extent,
  too_many_elements,
  stride_count,
  null_data,
  unknown_dtype,
  broken_blocks,
  sparse,
  complex,
  no_values,
  unsupported,
  out_of_reach,
  device_error,
  captured
};

namespace detail {

inline constexpr view_error last_view_error = view_error::captured;

} // namespace detail

constexpr std::string_view name_of(view_error error) noexcept {
  constexpr const char* names[] = {
      "none",         "too_many_axes", "negative_extent", "too_many_elements",
      "stride_count", "null_data",     "unknown_dtype",   "broken_blocks",
      "sparse",       "complex",       "no_values",       "unsupported",
      "out_of_reach", "device_error",  "captured"};
  return names[static_cast<int>(error)];
}

constexpr std::string_view describe(view_error error) noexcept {
  constexpr const char* reasons[] = {"it is valid",
                                     "it has more than 8 axes",
                                     "an extent is negative",
                                     "it has more than 2^60 elements",
                                     "it does not have one stride for each axis",
                                     "its data pointer is null though it is not empty",
                                     "its dtype is not a tv::dtype value",
                                     "its blocks do not make up its dtype and shape",
                                     "it is sparse",
                                     "it is complex",
                                     "it has a shape but no values",
                                     "its dtype, layout or device is not supported",
                                     "the engine does not show it",
                                     "a call to its device failed",
                                     "its stream was being captured into a graph"};
  return reasons[static_cast<int>(error)];
}

/// What a tensor is, apart from its values and where they lie.
struct tensor_layout {
  dtype type = dtype::f32;
  axes shape = {};

  friend constexpr bool operator==(const tensor_layout&, const tensor_layout&) noexcept = default;
};

/// A tensor in host memory. It copies the shape and strides, and owns nothing. `data` points to the
/// element at index 0 on every axis, and need not be aligned. Strides are in elements and may be
/// negative or zero; without them the tensor is dense and row-major.
class view {
public:
  template <element T>
  TENSORVIGIL_INLINE view(const T* data, const axes& shape) noexcept
      : view(data, dtype_of<T>, shape) {}

  template <element T>
  TENSORVIGIL_INLINE view(const T* data, const axes& shape, const axes& strides) noexcept
      : view(data, dtype_of<T>, shape, strides) {}

  // The dtype is deduced so that `view(pointer, {}, {})` cannot mean this overload.
  TENSORVIGIL_INLINE view(const void* data, std::same_as<dtype> auto type,
                          const axes& shape) noexcept
      : data_(static_cast<const std::byte*>(data)), layout_{type, shape} {
    error_ = validate();
  }

  TENSORVIGIL_INLINE view(const void* data, dtype type, const axes& shape,
                          const axes& strides) noexcept
      : view(data, type, shape) {
    if (valid() && (strides.size() != shape.size() || strides.truncated())) {
      error_ = view_error::stride_count;
      size_ = 0;
    }
    std::uint64_t dense = 1;
    std::uint64_t gaps = 0; // without branches, so that an unused view leaves no code
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      gaps |= (static_cast<std::uint64_t>(strides[axis]) ^ dense) * (shape[axis] == 1 ? 0U : 1U);
      dense *= static_cast<std::uint64_t>(shape[axis]);
    }
    contiguous_ = gaps == 0 || size_ == 0;
    strides_ = strides;
  }

  [[nodiscard]] const std::byte* data() const noexcept {
    return data_;
  }
  [[nodiscard]] const tensor_layout& layout() const noexcept {
    return layout_;
  }
  [[nodiscard]] dtype type() const noexcept {
    return layout_.type;
  }
  [[nodiscard]] const axes& shape() const noexcept {
    return layout_.shape;
  }
  [[nodiscard]] std::size_t rank() const noexcept {
    return layout_.shape.size();
  }
  /// The number of elements; 0 if the view is not valid.
  [[nodiscard]] std::uint64_t size() const noexcept {
    return size_;
  }
  /// Whether the elements are dense and row-major.
  [[nodiscard]] bool contiguous() const noexcept {
    return contiguous_;
  }
  [[nodiscard]] view_error error() const noexcept {
    return error_;
  }
  [[nodiscard]] TENSORVIGIL_INLINE bool valid() const noexcept {
    return error_ == view_error::none;
  }

  [[nodiscard]] axes strides() const noexcept {
    if (strides_.size() == rank()) {
      return strides_;
    }
    axes dense = shape();
    std::int64_t stride = size_ == 0 ? 0 : 1;
    for (std::size_t axis = rank(); axis-- > 0;) {
      dense[axis] = stride;
      stride *= shape()[axis];
    }
    return dense;
  }

private:
  TENSORVIGIL_INLINE view_error validate() noexcept {
    constexpr std::uint64_t limit = std::uint64_t{1} << 60U;
    if (layout_.type > dtype::boolean) {
      return view_error::unknown_dtype;
    }
    if (layout_.shape.truncated()) {
      return view_error::too_many_axes;
    }
    std::uint64_t size = 1;
    // NOLINTNEXTLINE(modernize-loop-convert): begin() and end() are not force-inlined
    for (std::size_t axis = 0; axis < layout_.shape.size(); ++axis) {
      if (layout_.shape[axis] < 0) {
        return view_error::negative_extent;
      }
      // The product saturates, and the division is left to factors that could make it do so.
      const auto extent = static_cast<std::uint64_t>(layout_.shape[axis]);
      const bool large = (size | extent) >> 30U != 0 && extent != 0 && size > limit / extent;
      size = large ? limit + 1 : size * extent;
    }
    if (size > limit) {
      return view_error::too_many_elements;
    }
    if (data_ == nullptr && size != 0) {
      return view_error::null_data;
    }
    size_ = size;
    return view_error::none;
  }

  const std::byte* data_;
  tensor_layout layout_;
  axes strides_; // left empty when none were given
  std::uint64_t size_ = 0;
  bool contiguous_ = true;
  view_error error_ = view_error::none;
};

} // namespace tensorvigil
