#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/view.hpp>

// A tensor in any layout, as a sequence of 16-byte packets in row-major order.
namespace tensorvigil::detail::gpu {

/// The widest load of a thread. Devices are little-endian, so element 0 is in the lowest bits.
struct alignas(16) [[gnu::may_alias]] packet {
  std::uint64_t low;
  std::uint64_t high;

  template <class Bits>
  [[nodiscard]] TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE Bits at(unsigned index) const noexcept {
    const unsigned bit = index * 8 * unsigned{sizeof(Bits)};
    return static_cast<Bits>((bit < 64 ? low : high) >> bit % 64);
  }
};

/// A packet, and a bit for each of its elements that lies within the tensor. The others are zeros.
struct partial_packet {
  packet bits;
  unsigned present;
};

/// The packets of a dense tensor lie at aligned addresses, so the first may begin `lead` elements
/// before the tensor, and the last may end after it. No byte outside the tensor is read.
struct packets {
  const std::byte* data = nullptr;
  std::uint64_t elements = 0;
  std::uint64_t count = 0;
  std::uint64_t first_plain = 0; ///< from here up to `end_plain`, a packet is one load
  std::uint64_t end_plain = 0;
  unsigned lead = 0;
  unsigned element_size = 1;
  unsigned per_packet = 16;
  unsigned rank = 0;
  std::uint64_t extents[max_rank] = {}; ///< the innermost first, with neighbours joined
  std::int64_t strides[max_rank] = {};  ///< in bytes

  /// Of a valid view that is not empty.
  explicit packets(const view& tensor) noexcept
      : data(tensor.data()), elements(tensor.size()),
        element_size(static_cast<unsigned>(size_of(tensor.type()))), per_packet(16 / element_size) {
    join_axes(tensor.shape(), tensor.strides());
    const auto past_aligned = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(data) % 16);
    if (rank == 1 && strides[0] == element_size && past_aligned % element_size == 0) {
      lead = past_aligned / element_size;
      first_plain = lead == 0 ? 0 : 1;
      end_plain = (lead + elements) / per_packet;
    }
    count = (lead + elements + per_packet - 1) / per_packet;
  }

  [[nodiscard]] TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE bool
  plain(std::uint64_t first, std::uint64_t last) const noexcept {
    return first >= first_plain && last < end_plain;
  }

  /// A packet that is `plain`.
  [[nodiscard]] TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE packet
  load(std::uint64_t index) const noexcept {
    return *reinterpret_cast<const packet*>(data +
                                            (index * 16 - std::uint64_t{lead} * element_size));
  }

  /// The position of a packet's element. Before the tensor, it wraps around to beyond its end.
  [[nodiscard]] TENSORVIGIL_ANYWHERE std::uint64_t position(std::uint64_t index,
                                                            unsigned element) const noexcept {
    return index * per_packet + element - lead;
  }

  /// Any packet, even one past the last.
  [[nodiscard]] TENSORVIGIL_NOINLINE TENSORVIGIL_ANYWHERE partial_packet
  gather(std::uint64_t index) const noexcept {
    partial_packet out{};
    const std::byte* next = nullptr;
    std::uint64_t left_in_row = 0;
    for (unsigned element = 0; element < per_packet; ++element) {
      const std::uint64_t at = position(index, element);
      if (at >= elements) {
        continue;
      }
      next = left_in_row == 0 ? locate(at, left_in_row) : next + strides[0];
      if (element == 0 && left_in_row >= per_packet && strides[0] == element_size &&
          aligned(next, 16)) {
        return {*reinterpret_cast<const packet*>(next), (1U << per_packet) - 1};
      }
      --left_in_row;
      const unsigned bit = element * element_size * 8;
      const std::uint64_t placed = read(next) << bit % 64;
      out.bits.low |= bit < 64 ? placed : 0;
      out.bits.high |= bit < 64 ? 0 : placed;
      out.present |= 1U << element;
    }
    return out;
  }

private:
  void join_axes(const axes& shape, const axes& steps) noexcept {
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] == 1) {
        continue;
      }
      const auto extent = static_cast<std::uint64_t>(shape[axis]);
      const std::int64_t stride = steps[axis] * element_size;
      if (rank != 0 && stride == strides[rank - 1] * static_cast<std::int64_t>(extents[rank - 1])) {
        extents[rank - 1] *= extent;
      } else {
        extents[rank] = extent;
        strides[rank++] = stride;
      }
    }
    if (rank == 0) {
      extents[rank] = 1;
      strides[rank++] = element_size;
    }
  }

  TENSORVIGIL_ANYWHERE const std::byte* locate(std::uint64_t at,
                                               std::uint64_t& left_in_row) const noexcept {
    std::int64_t offset = 0;
    for (unsigned axis = 0; axis < rank; ++axis) {
      const std::uint64_t outer = axis + 1 == rank ? 0 : at / extents[axis];
      const std::uint64_t index = at - outer * extents[axis];
      left_in_row = axis == 0 ? extents[0] - index : left_in_row;
      offset += static_cast<std::int64_t>(index) * strides[axis];
      at = outer;
    }
    return data + offset;
  }

  TENSORVIGIL_ANYWHERE static bool aligned(const std::byte* address, unsigned size) noexcept {
    return (reinterpret_cast<std::uintptr_t>(address) & (size - 1)) == 0;
  }

  template <class Bits>
  struct [[gnu::may_alias]] word {
    Bits bits;
  };

  /// A device faults on a load that is not aligned, so such an element is read by its bytes.
  TENSORVIGIL_ANYWHERE std::uint64_t read(const std::byte* address) const noexcept {
    switch (aligned(address, element_size) ? element_size : 1) {
    case 8:
      return reinterpret_cast<const word<std::uint64_t>*>(address)->bits;
    case 4:
      return reinterpret_cast<const word<std::uint32_t>*>(address)->bits;
    case 2:
      return reinterpret_cast<const word<std::uint16_t>*>(address)->bits;
    default:
      std::uint64_t bits = 0;
      for (unsigned byte = 0; byte < element_size; ++byte) {
        bits |= static_cast<std::uint64_t>(address[byte]) << 8 * byte;
      }
      return bits;
    }
  }
};

} // namespace tensorvigil::detail::gpu
