#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>

// As much of protobuf's wire format as an ONNX model needs. A message is a run of fields, each a
// varint key (number << 3 | wire type) and a value.
namespace tensorvigil::detail::onnx {

enum class wire_type : std::uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct field {
  std::uint64_t number = 0;
  wire_type type = wire_type::varint;
  /// The value as it is encoded. So a repeated number reads the same whether or not it is packed.
  std::string_view bytes = {};

  /// Whether it is this text or nested message.
  [[nodiscard]] bool holds(std::uint64_t wanted) const noexcept {
    return number == wanted && type == wire_type::delimited;
  }
};

/// Removes a varint from the front. Empty if it is cut short or too long.
inline std::optional<std::uint64_t> take_varint(std::string_view& bytes) noexcept {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) {
      return value;
    }
  }
  return std::nullopt;
}

inline void put_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) {
    out += static_cast<char>(value | 0x80U);
  }
  out += static_cast<char>(value);
}

inline std::string delimited_field(std::uint64_t number, std::string_view bytes) {
  std::string out;
  put_varint(out, number << 3U | static_cast<unsigned>(wire_type::delimited));
  put_varint(out, bytes.size());
  return out.append(bytes);
}

/// Reads the messages nested in one buffer. After an error, all of them seem empty.
class wire_reader {
public:
  explicit wire_reader(std::string_view whole) noexcept : whole_(whole) {}

  /// Removes a field from the front of `message`.
  std::optional<field> next(std::string_view& message) {
    if (error_ || message.empty()) {
      return std::nullopt;
    }
    const std::string_view start = message;
    const std::uint64_t key = take_varint(message).value_or(0);
    const auto type = static_cast<wire_type>(key & 7U);
    const std::optional<std::uint64_t> size = take_size(type, message);
    if (key >> 3U == 0 || !size) {
      fail(start, "this is not a protobuf field: the file is damaged, or is not an ONNX model.");
      return std::nullopt;
    }
    if (*size > message.size()) {
      fail(start, text({"a field claims ", *size, " bytes, but only ", message.size(),
                        " follow: the file is truncated, or is not an ONNX model."}));
      return std::nullopt;
    }
    const field found{key >> 3U, type, message.substr(0, *size)};
    message.remove_prefix(*size);
    return found;
  }

  /// The field with this number, or nothing.
  std::string_view text_in(std::string_view message, std::uint64_t number) {
    std::string_view found;
    while (const std::optional<field> each = next(message)) {
      found = each->holds(number) ? each->bytes : found;
    }
    return found;
  }

  /// Keeps the first error. `where` lies within the buffer.
  void fail(std::string_view where, std::string reason) {
    if (!error_) {
      error_ = {.place = text({"byte ", where.data() - whole_.data()}),
                .reason = std::move(reason)};
    }
  }

  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return error_;
  }

private:
  /// Leaves `rest` at the start of the value.
  static std::optional<std::uint64_t> take_size(wire_type type, std::string_view& rest) noexcept {
    std::string_view after = rest;
    switch (type) {
    case wire_type::varint:
      return take_varint(after) ? std::optional(rest.size() - after.size()) : std::nullopt;
    case wire_type::fixed64:
      return 8;
    case wire_type::delimited:
      return take_varint(rest);
    case wire_type::fixed32:
      return 4;
    }
    return std::nullopt;
  }

  std::string_view whole_;
  std::optional<failure> error_;
};

} // namespace tensorvigil::detail::onnx
