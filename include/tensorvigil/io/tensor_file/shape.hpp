#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/core/text.hpp>

// A stored tensor may have more axes than a view, so its shape is a vector.
namespace tensorvigil::detail {

inline constexpr std::size_t max_stored_rank = 64; // as in NumPy
inline constexpr std::uint64_t max_stored_count = std::uint64_t{1} << 60U;

/// Empty if the shape is beyond the limits.
inline std::optional<std::uint64_t> element_count(std::span<const std::uint64_t> shape) noexcept {
  std::uint64_t count = 1; // without the zeros, which would hide a huge extent
  for (const std::uint64_t extent : shape) {
    if (extent > max_stored_count / count) {
      return std::nullopt;
    }
    count *= std::max<std::uint64_t>(extent, 1);
  }
  if (shape.size() > max_stored_rank) {
    return std::nullopt;
  }
  return std::find(shape.begin(), shape.end(), 0) == shape.end() ? count : 0;
}

inline constexpr const char* oversized_shape =
    "the shape is past the limit of 64 axes and 2^60 elements.";

/// A shape or an index, as `[2, 3]`.
inline std::string bracketed(std::span<const std::uint64_t> values) {
  std::string out = "[";
  for (const std::uint64_t value : values) {
    append(out, {out.size() == 1 ? "" : ", ", value});
  }
  return out + "]";
}

/// The index of the element at a row-major position.
inline std::vector<std::uint64_t> index_at(std::uint64_t position,
                                           std::span<const std::uint64_t> shape) {
  std::vector<std::uint64_t> index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

/// Walks a tensor that is not empty in Fortran's order, and tells each row-major position.
class fortran_walk {
public:
  /// Starts at the element that is stored at `start`.
  fortran_walk(std::span<const std::uint64_t> shape, std::uint64_t start) {
    std::uint64_t stride = element_count(shape).value_or(0);
    for (const std::uint64_t extent : shape) {
      stride /= extent;
      axes_.push_back({extent, stride, start % extent});
      position_ += start % extent * stride;
      start /= extent;
    }
  }

  std::uint64_t next() noexcept {
    const std::uint64_t current = position_;
    for (counter& axis : axes_) {
      position_ += axis.stride;
      if (++axis.index != axis.extent) {
        break;
      }
      position_ -= axis.extent * axis.stride;
      axis.index = 0;
    }
    return current;
  }

private:
  struct counter {
    std::uint64_t extent;
    std::uint64_t stride;
    std::uint64_t index;
  };

  std::vector<counter> axes_;
  std::uint64_t position_ = 0;
};

} // namespace tensorvigil::detail
