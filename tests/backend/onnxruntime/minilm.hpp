#pragma once

#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>

#include <catch2/catch_test_macros.hpp>

#include "model_writer.hpp"
#include "support/scratch_directory.hpp"

namespace ort_test {

inline const std::string minilm_path = TENSORVIGIL_MINILM;

/// all-MiniLM-L6-v2 with one element of one weight replaced.
inline std::string minilm_with(std::string_view weight, std::size_t index, float value) {
  std::string bytes = fixture::contents_of(minilm_path);
  // In this file a tensor's name is followed by its raw data: a key, a length, and the values.
  const std::string marker = onnx_writer::nested(8, weight) + onnx_writer::varint(9 * 8 + 2);
  std::size_t at = bytes.find(marker);
  REQUIRE(at != std::string::npos);
  at += marker.size();
  while (static_cast<unsigned char>(bytes[at++]) > 127) {
  }
  std::memcpy(&bytes[at + index * sizeof(float)], &value, sizeof(float));
  return bytes;
}

} // namespace ort_test
