#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/io/onnx/graph.hpp>
#include <tensorvigil/io/onnx/wire.hpp>
#include <tensorvigil/io/tensor_file/byte_source.hpp>
#include <tensorvigil/io/tensor_file/input_file.hpp>

namespace tensorvigil::detail::onnx {

/// A block source over a tensor of a model. If its values cannot be had, the blocks fall
/// short of the layout.
class tensor_values {
public:
  /// `folder` is where the files of external data are.
  tensor_values(const tensor& stored, const std::string& folder) noexcept
      : stored_(stored), folder_(folder), type_(stored.type.value_or(dtype::u8)) {}

  [[nodiscard]] tensor_layout layout() const noexcept {
    return {type_, stored_.shape};
  }

  void for_each_block(block_sink sink) const {
    const auto give = [&](const void* bytes, std::size_t size) {
      sink(view(bytes, type_, {size / size_of(type_)}));
    };
    for (const std::string_view bytes : stored_.raw) {
      give(bytes.data(), bytes.size());
    }
    for (const std::string_view varints : stored_.varints) {
      const std::string bytes = unpack(varints);
      give(bytes.data(), bytes.size());
    }
    if (!stored_.location.empty()) {
      const byte_source file = bytes_of(input_file(text({folder_, "/", stored_.location})).found());
      file(stored_.offset, view(this, type_, stored_.shape).size() * size_of(type_),
           [&](std::span<std::byte> chunk) { give(chunk.data(), chunk.size()); });
    }
  }

private:
  [[nodiscard]] std::string unpack(std::string_view varints) const {
    std::string bytes;
    while (const std::optional<std::uint64_t> bits = take_varint(varints)) {
      for (std::size_t byte = 0; byte < size_of(type_); ++byte) {
        bytes += static_cast<char>(*bits >> (8 * byte));
      }
    }
    return bytes;
  }

  const tensor& stored_;
  const std::string& folder_;
  dtype type_;
};

} // namespace tensorvigil::detail::onnx
