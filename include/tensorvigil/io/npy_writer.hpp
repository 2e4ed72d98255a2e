#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

namespace detail {

/// NumPy has no bf16 or fp8, so those are stored as f32, which holds each of their values.
constexpr dtype npy_stored_type(dtype type) noexcept {
  const bool foreign = type == dtype::bf16 || type == dtype::f8_e4m3fn || type == dtype::f8_e5m2;
  return foreign ? dtype::f32 : type;
}

/// Format version 1.0: a magic string, a length, and a Python dict padded to a multiple of 64.
inline std::string npy_header(const tensor_layout& layout) {
  const dtype type = npy_stored_type(layout.type);
  const char* const native = std::endian::native == std::endian::little ? "<" : ">";
  const char* const order = size_of(type) == 1 ? "|" : native;
  const std::string_view kind = name_of(type).substr(0, 1); // f, i, u and b, as in NumPy
  std::string dict =
      text({"{'descr': '", order, kind, size_of(type), "', 'fortran_order': False, 'shape': ("});
  for (const std::int64_t extent : layout.shape) {
    append(dict, {extent, ", "});
  }
  dict += "), }";

  std::string header("\x93NUMPY\x01\x00", 8);
  dict.append(63 - (header.size() + 2 + dict.size()) % 64, ' ');
  dict += '\n';
  header += static_cast<char>(dict.size() % 256);
  header += static_cast<char>(dict.size() / 256);
  return header + dict;
}

/// The size of a valid tensor's file.
inline std::uint64_t npy_bytes(const tensor_data& tensor) {
  return npy_header(tensor.layout()).size() +
         outline_of(tensor).size() * size_of(npy_stored_type(tensor.layout().type));
}

inline bool write_as_f32(std::FILE* file, dtype type, run values) noexcept {
  constexpr std::size_t capacity = 512;
  for (std::size_t done = 0; done < values.count; done += capacity) {
    const std::size_t count = values.count - done < capacity ? values.count - done : capacity;
    std::uint64_t wide[capacity];
    std::uint32_t floats[capacity];
    decode(type, values.data + done * size_of(type), count, wide);
    for (std::size_t i = 0; i < count; ++i) {
      floats[i] = f32_format::narrow(wide[i]);
    }
    if (std::fwrite(floats, sizeof(floats[0]), count, file) != count) {
      return false;
    }
  }
  return true;
}

} // namespace detail

/// Writes a tensor in NumPy's format, row-major whatever its strides, without copying it whole.
/// False if the tensor is invalid or a write failed.
[[nodiscard]] inline bool write_npy(std::FILE* file, const tensor_data& tensor) {
  if (!detail::outline_of(tensor).valid()) {
    return false;
  }
  const dtype type = tensor.layout().type;
  const std::string header = detail::npy_header(tensor.layout());
  const auto write = [&](detail::run values) {
    return detail::npy_stored_type(type) == type
               ? std::fwrite(values.data, size_of(type), values.count, file) == values.count
               : detail::write_as_f32(file, type, values);
  };
  return std::fwrite(header.data(), 1, header.size(), file) == header.size() &&
         detail::for_each_run(tensor, write) && std::fflush(file) == 0;
}

} // namespace tensorvigil
