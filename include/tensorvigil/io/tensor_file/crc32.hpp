#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tensorvigil::detail {

/// Zip's checksum, 16 bytes at a step. miniz takes one, which would be nearly all of the time that
/// an uncompressed .npz file takes to read.
class crc32_sum {
public:
  void add(std::span<const std::byte> bytes) noexcept {
    static const tables table = make_tables();
    for (; bytes.size() >= step; bytes = bytes.subspan(step)) {
      std::uint32_t next = 0;
#pragma GCC unroll 16
      for (std::size_t i = step; i-- > 0;) {
        const std::uint32_t carried = i < 4 ? state_ >> (8 * i) & 0xffU : 0;
        next ^= table[step - 1 - i][std::to_integer<std::uint32_t>(bytes[i]) ^ carried];
      }
      state_ = next;
    }
    for (const std::byte byte : bytes) {
      state_ = state_ >> 8U ^ table[0][(state_ ^ std::to_integer<std::uint32_t>(byte)) & 0xffU];
    }
  }

  [[nodiscard]] std::uint32_t value() const noexcept {
    return ~state_;
  }

private:
  static constexpr std::size_t step = 16;
  using tables = std::array<std::array<std::uint32_t, 256>, step>;

  /// Entry [n][b] is the remainder of the byte b followed by n zero bytes.
  static tables make_tables() noexcept {
    tables made = {};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t remainder = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) {
          remainder = remainder >> 1U ^ ((remainder & 1U) != 0 ? 0xedb8'8320U : 0U);
        }
        table[byte] = remainder;
      }
    }
    return made;
  }

  std::uint32_t state_ = ~std::uint32_t{0};
};

} // namespace tensorvigil::detail
