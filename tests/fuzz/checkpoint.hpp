#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/io/tensor_files.hpp>

#include "stored_tensors.hpp"
#include "target.hpp"

// Safetensors, an index of its shards, and GGUF.
namespace fuzz::checkpoint {

inline std::string safetensors(std::string_view header, std::string_view values) {
  return little_endian(header.size(), 8).append(header).append(values);
}

inline constexpr std::string_view two_tensors =
    R"({"__metadata__":{"format":"pt"},"w.10":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},)"
    R"("w.2":{"dtype":"BF16","shape":[4],"data_offsets":[24,32]}})";

/// In place of ggml's: a block of three bytes is four values.
inline void decode(const void* blocks, float* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t at = i / 4 * 3 + i % 4 % 3;
    out[i] = static_cast<const unsigned char*>(blocks)[at];
  }
}

inline std::optional<tensorvigil::gguf_type> gguf_type_of(std::uint32_t number) {
  constexpr tensorvigil::gguf_type types[] = {{"f32", 1, 4, tensorvigil::dtype::f32},
                                              {"f64", 1, 8, tensorvigil::dtype::f64},
                                              {"decoded", 4, 3, {}, decode},
                                              {"undecoded", 256, 292}};
  return number < 4 ? std::optional(types[number]) : std::nullopt;
}

inline std::string gguf() {
  const auto u32 = [](std::uint64_t value) { return little_endian(value, 4); };
  const auto u64 = [](std::uint64_t value) { return little_endian(value, 8); };
  const auto name = [&](const std::string& text) { return u64(text.size()) + text; };
  std::string out = "GGUF" + u32(3) + u64(3) + u64(3);
  out += name("general.alignment") + u32(4) + u32(8);
  out += name("words") + u32(9) + u32(9) + u64(1) + u32(8) + u64(2) + name("a") + name("bc");
  out += name("sizes") + u32(9) + u32(2) + u64(2) + u32(0);
  out += name("plain") + u32(2) + u64(3) + u64(2) + u32(0) + u64(0);
  out += name("blocks") + u32(1) + u64(8) + u32(2) + u64(24);
  out += name("unknown") + u32(0) + u32(9) + u64(32);
  out.append((8 - out.size() % 8) % 8, '\0');
  return out + counting_bytes(40);
}

inline inputs seeds() {
  const std::string index =
      R"({"metadata": {"size": NaN, "top": [-Infinity, 1e3, null, true]}, /* a */ // b)"
      "\n"
      R"("weight_map": {"w.2": "shard", "w.10": "./shard", "\u00e9": "input"}})";
  const std::string_view odd =
      R"({"a":{"dtype":"F4","shape":[],"data_offsets":[0,1]},)"
      R"("b":{"dtype":"I64","shape":[1,1,1,1,1,1,1,1073741824,0,2],"data_offsets":[1,1]}})";
  return {safetensors(two_tensors, counting_bytes(32)),
          safetensors(odd, "x"),
          std::string(two_tensors) + '\0' + counting_bytes(32),
          std::string(odd) + '\0' + 'x',
          index,
          as_utf16(index),
          gguf()};
}

inline void run(std::string_view input) {
  [[maybe_unused]] static const std::string shard =
      scratch_file("shard", safetensors(two_tensors, counting_bytes(32)));
  // A header that grows or shrinks no longer has the length before it. So a header, a zero byte and
  // the values are also an input.
  const std::size_t end = input.find('\0');
  if (input.starts_with("{\"") && end != std::string_view::npos) {
    list_and_read(scratch_file("input.safetensors",
                               safetensors(input.substr(0, end), input.substr(end + 1))));
  } else {
    list_and_read(scratch_file("input", input), gguf_type_of);
  }
}

} // namespace fuzz::checkpoint
