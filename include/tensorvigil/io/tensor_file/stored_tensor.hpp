#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/shape.hpp>

namespace tensorvigil {

/// Why a stored tensor has no `dtype`.
struct foreign_type {
  std::string name = {}; ///< as the file spells it
  std::string reason = {};
  bool may_hold_floats = true; ///< false for text and dates
};

namespace detail {

/// Where a tensor's values lie, and how.
struct tensor_storage {
  byte_source source = {};
  std::uint64_t offset = 0;
  std::endian byte_order = std::endian::little;
  bool fortran_order = false;
  bool seekable = true; ///< if not, reading a part costs as much as all that comes before it
};

template <std::size_t Size>
void reverse_each(std::span<std::byte> elements) noexcept {
  for (std::size_t at = 0; at < elements.size(); at += Size) {
    std::reverse(elements.data() + at, elements.data() + at + Size);
  }
}

inline void swap_bytes(std::span<std::byte> elements, std::size_t size) noexcept {
  if (size == 2) {
    reverse_each<2>(elements);
  } else if (size == 4) {
    reverse_each<4>(elements);
  } else if (size == 8) {
    reverse_each<8>(elements);
  }
}

} // namespace detail

/// A tensor in a file, of which only the header has been read. `stored_values` reads the rest.
struct stored_tensor {
  std::string name = {};
  std::string file = {};
  std::vector<std::uint64_t> shape = {};
  std::uint64_t count = 0;
  std::optional<dtype> type = {}; ///< if empty, the values cannot be read, and `foreign` says why
  foreign_type foreign = {};
  detail::tensor_storage storage = {};
  std::string quantized_as = {};     ///< such as "q4_K", for values that are decoded to f32
  std::uint64_t quantized_bytes = 0; ///< what those take in the file

  /// The type in the file, of a tensor that can be read.
  [[nodiscard]] std::string_view type_name() const noexcept {
    return quantized_as.empty() ? name_of(*type) : quantized_as;
  }
};

namespace detail {

/// Gives a range of the values in the file's order, as flat blocks in this machine's byte order.
inline std::optional<failure> read_as_stored(const stored_tensor& tensor, std::uint64_t first,
                                             std::uint64_t count, block_sink sink) {
  if (!tensor.type) {
    return failure{tensor.file, text({quoted{tensor.name}}), tensor.foreign.reason};
  }
  const std::size_t size = size_of(*tensor.type);
  const tensor_storage& storage = tensor.storage;
  return storage.source(storage.offset + first * size, count * size,
                        [&](std::span<std::byte> chunk) {
                          if (storage.byte_order != std::endian::native) {
                            swap_bytes(chunk, size);
                          }
                          sink(view(chunk.data(), *tensor.type, {chunk.size() / size}));
                        });
}

} // namespace detail

} // namespace tensorvigil
