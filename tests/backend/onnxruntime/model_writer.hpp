#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// Writes small ONNX models. Each function gives fields of a GraphProto, or of the message that it
// names, to be joined with +. Nothing here comes from the library; the engine checks the result.
namespace onnx_writer {

enum element : std::uint8_t { f32 = 1, i64 = 7, boolean = 9, f16 = 10, u64 = 13 };
using shape = std::vector<std::int64_t>;

inline std::string varint(std::uint64_t value) {
  std::string out;
  while (value > 127) {
    out += static_cast<char>(value % 128 + 128);
    value /= 128;
  }
  return out + static_cast<char>(value);
}

inline std::string number(std::uint64_t field, std::int64_t value) {
  return varint(8 * field) + varint(static_cast<std::uint64_t>(value));
}

inline std::string nested(std::uint64_t field, std::string_view bytes) {
  return varint(8 * field + 2) + varint(bytes.size()) + std::string(bytes);
}

template <class T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// A TensorProto, given the fields that hold its values.
inline std::string tensor(std::string_view name, element type, const shape& extents,
                          const std::string& values) {
  std::string out;
  for (const std::int64_t extent : extents) {
    out += number(1, extent);
  }
  return out + number(2, type) + nested(8, name) + values;
}

inline std::string raw(const std::vector<float>& values) {
  return nested(9, bytes_of(values));
}

inline std::string external(std::string_view file, std::size_t offset, std::size_t length) {
  const auto entry = [](std::string_view key, std::string_view value) {
    return nested(13, nested(1, key) + nested(2, value));
  };
  return entry("location", file) + entry("offset", std::to_string(offset)) +
         entry("length", std::to_string(length)) + number(14, 1);
}

inline std::string initializer(const std::string& tensor) {
  return nested(5, tensor);
}

inline std::string weight(std::string_view name, const shape& extents,
                          const std::vector<float>& values) {
  return initializer(tensor(name, f32, extents, raw(values)));
}

/// A ValueInfoProto of any shape.
inline std::string value_info(std::string_view name, element type) {
  return nested(1, name) + nested(2, nested(1, number(1, type)));
}

inline std::string input(std::string_view name, element type = f32) {
  return nested(11, value_info(name, type));
}

/// An extent of -1 is left open.
inline std::string input(std::string_view name, const shape& extents) {
  std::string dims;
  for (const std::int64_t extent : extents) {
    dims += nested(1, extent < 0 ? "" : number(1, extent));
  }
  return nested(11, nested(1, name) + nested(2, nested(1, number(1, f32) + nested(2, dims))));
}

inline std::string output(std::string_view name, element type = f32) {
  return nested(12, value_info(name, type));
}

inline std::string int_attribute(std::string_view name, std::int64_t value) {
  return nested(5, nested(1, name) + number(3, value) + number(20, 2));
}

inline std::string tensor_attribute(std::string_view name, const std::string& tensor) {
  return nested(5, nested(1, name) + nested(5, tensor) + number(20, 4));
}

inline std::string graph_attribute(std::string_view name, const std::string& graph) {
  return nested(5, nested(1, name) + nested(6, nested(2, name) + graph) + number(20, 5));
}

inline std::string node(std::string_view name, std::string_view type,
                        std::initializer_list<std::string_view> inputs,
                        std::initializer_list<std::string_view> outputs,
                        const std::string& attributes = {}) {
  std::string out;
  for (const std::string_view each : inputs) {
    out += nested(1, each);
  }
  for (const std::string_view each : outputs) {
    out += nested(2, each);
  }
  return nested(1, out + nested(3, name) + nested(4, type) + attributes);
}

/// A whole file, of IR version 8 and opset 17.
inline std::string model(const std::string& graph) {
  return number(1, 8) + nested(7, nested(2, "test") + graph) + nested(8, number(2, 17));
}

} // namespace onnx_writer
