#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

namespace tensorvigil {

/// How a GGUF file stores one type of tensor. Only ggml knows, and it adds types all the time.
struct gguf_type {
  std::string_view name = {};
  std::uint64_t block_values = 1;
  std::uint64_t block_bytes = 0;
  std::optional<dtype> plain = {}; ///< unless it is quantized
  void (*decode)(const void* blocks, float* out, std::int64_t count) = {}; ///< if ggml can
};

/// Gives the type with a number, if there is one.
using gguf_types = std::optional<gguf_type> (*)(std::uint32_t number);

namespace detail {

/// The bytes of a quantized tensor's values, as floats. Its blocks lie from `start`.
inline byte_source decoded_bytes(found_file file, std::uint64_t start, gguf_type type) {
  return [file = std::move(file), start, type](std::uint64_t at, std::uint64_t size,
                                               const chunk_sink& sink) {
    input_file input(file);
    std::vector<std::byte> blocks;
    std::vector<float> values;
    const std::uint64_t decoded_block = type.block_values * sizeof(float);
    const auto fill = [&](std::span<std::byte> chunk) {
      const std::uint64_t skipped = at % decoded_block; // a range may begin inside a block
      const std::uint64_t count = (skipped + chunk.size() + decoded_block - 1) / decoded_block;
      blocks.resize(count * type.block_bytes);
      values.resize(count * type.block_values);
      if (!input.read(start + at / decoded_block * type.block_bytes, blocks)) {
        return false;
      }
      type.decode(blocks.data(), values.data(), static_cast<std::int64_t>(values.size()));
      std::memcpy(chunk.data(), std::as_bytes(std::span(values)).data() + skipped, chunk.size());
      at += chunk.size();
      return true;
    };
    pump(size, fill, sink);
    return input.error();
  };
}

} // namespace detail

} // namespace tensorvigil
