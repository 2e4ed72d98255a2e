#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil::tool::exporting {

inline void append_little_endian(std::string& out, std::uint64_t value, unsigned bytes) {
  for (unsigned i = 0; i < bytes; ++i) {
    out += static_cast<char>(value >> (8 * i) & 0xffU);
  }
}

/// A message in the wire format of Protocol Buffers. Each call adds a field, by its number.
class protobuf {
public:
  protobuf& integer(unsigned field, std::uint64_t value) {
    key(field, wire::varint);
    varint(value);
    return *this;
  }

  protobuf& f32(unsigned field, double value) {
    key(field, wire::fixed32);
    append_little_endian(encoded_, detail::f32_format::narrow(detail::bits_of(value)), 4);
    return *this;
  }

  protobuf& f64(unsigned field, double value) {
    key(field, wire::fixed64);
    append_little_endian(encoded_, detail::bits_of(value), 8);
    return *this;
  }

  protobuf& packed_f64(unsigned field, std::span<const double> values) {
    key(field, wire::sized);
    varint(8 * values.size());
    for (const double value : values) {
      append_little_endian(encoded_, detail::bits_of(value), 8);
    }
    return *this;
  }

  protobuf& bytes(unsigned field, std::string_view value) {
    key(field, wire::sized);
    varint(value.size());
    encoded_ += value;
    return *this;
  }

  protobuf& message(unsigned field, const protobuf& value) {
    return bytes(field, value.encoded_);
  }

  [[nodiscard]] std::string_view encoded() const noexcept {
    return encoded_;
  }

private:
  enum class wire : std::uint8_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

  void key(unsigned field, wire type) {
    varint(field << 3U | static_cast<unsigned>(type));
  }

  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) {
      encoded_ += static_cast<char>(0x80U | (value & 0x7fU));
    }
    encoded_ += static_cast<char>(value);
  }

  std::string encoded_;
};

} // namespace tensorvigil::tool::exporting
