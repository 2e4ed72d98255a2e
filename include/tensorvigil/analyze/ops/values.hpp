#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/tensor_data.hpp>

// Picks single values out of a tensor. Only a view is read no further than it has to be.
namespace tensorvigil::detail::ops {

inline double value_of(dtype type, const std::byte* element) noexcept {
  std::uint64_t bits = 0;
  decode(type, element, 1, &bits);
  return std::bit_cast<double>(bits);
}

inline double value_at(const view& block, std::uint64_t position) noexcept {
  auto offset = static_cast<std::int64_t>(position);
  if (!block.contiguous()) {
    const axes index = unravel(position, block.shape());
    const axes strides = block.strides();
    offset = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      offset += index[axis] * strides[axis];
    }
  }
  const auto width = static_cast<std::int64_t>(size_of(block.type()));
  return value_of(block.type(), block.data() + offset * width);
}

/// The values at `first`, `first + step` and so on, in row-major positions. Fewer than `count` if
/// the tensor ends, or cannot be read.
inline std::vector<double> read_values(const tensor_data& tensor, std::uint64_t first,
                                       std::uint64_t count, std::uint64_t step = 1) {
  std::vector<double> values;
  values.reserve(count);
  std::uint64_t passed = 0;
  tensor.for_each_block([&](const view& block) {
    for (; values.size() < count && first < passed + block.size(); first += step) {
      values.push_back(value_at(block, first - passed));
    }
    passed += block.size();
  });
  return values;
}

/// Calls `use(value)` for each, in row-major order.
void for_each_value(const tensor_data& tensor, const auto& use) {
  const dtype type = tensor.layout().type;
  for_each_run(tensor, [&](run values) {
    std::uint64_t bits[256];
    for (std::size_t done = 0; done < values.count; done += std::size(bits)) {
      const std::size_t rest = values.count - done;
      const std::size_t count = rest < std::size(bits) ? rest : std::size(bits);
      decode(type, values.data + done * size_of(type), count, bits);
      for (std::size_t i = 0; i < count; ++i) {
        use(std::bit_cast<double>(bits[i]));
      }
    }
    return true;
  });
}

/// The length of the last axis; 1 for a scalar.
inline std::uint64_t row_length(const axes& shape) noexcept {
  return shape.empty() ? 1 : static_cast<std::uint64_t>(shape[shape.size() - 1]);
}

/// The position of the input's value that went into the output's at `index`, if the input is
/// broadcast or repeated along some axes.
inline std::optional<std::uint64_t> matching_position(const axes& index, const axes& shape) {
  if (shape.size() > index.size()) {
    return std::nullopt;
  }
  axes own = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) {
      return std::nullopt;
    }
    own[axis] = index[index.size() - shape.size() + axis] % shape[axis];
  }
  return ravel(own, shape);
}

} // namespace tensorvigil::detail::ops
