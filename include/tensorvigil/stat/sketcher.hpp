#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/core/sketch.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/simd/dispatch.hpp>
#include <tensorvigil/simd/widen.hpp>

// These take a piece of a tensor, with the position of its first value in the order of reading.
namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// Every bit of the result depends on every bit of the argument.
constexpr std::uint64_t scramble(std::uint64_t value) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15U;
  for (int round = 0; round < 2; ++round) {
    value = (value ^ (value >> 32U) ^ 1U) * golden_ratio;
  }
  return value ^ (value >> 29U);
}

/// Calls `take(slot, bits)`, with the bits of a double, for those of `Slots` evenly spread
/// positions that lie in this piece.
template <std::size_t Slots, class Taker>
void for_each_spread(dtype type, run piece, std::uint64_t position, std::uint64_t total,
                     const Taker& take) {
  // An odd stride does not keep to one column of a matrix whose width is a power of two.
  const std::uint64_t stride = total < 2 * Slots ? 1 : (total / Slots - 1) | 1U;
  for (auto slot = (position + stride - 1) / stride;
       slot < Slots && slot * stride < position + piece.count; ++slot) {
    const std::byte* const value = piece.data + (slot * stride - position) * size_of(type);
    std::uint64_t bits = 0;
    if (type == dtype::f32) {
      bits = bits_of(element_at<float>(value, 0));
    } else {
      decode(type, value, 1, &bits);
    }
    take(static_cast<std::size_t>(slot), bits);
  }
}

template <class = void>
void add_marks(sketch& out, dtype type, run piece, std::uint64_t position,
               std::uint64_t total) noexcept {
  const auto mark = [&](std::size_t slot, std::uint64_t bits) {
    out.marks[slot] = static_cast<std::uint8_t>(scramble(bits) >> 56U);
    out.mark_count = slot + 1;
  };
  for_each_spread<sketch::size>(type, piece, position, total, mark);
}

template <class = void>
void add_to_sample(value_sample& out, dtype type, run piece, std::uint64_t position,
                   std::uint64_t total) noexcept {
  const auto keep = [&](std::size_t slot, std::uint64_t bits) {
    out.values[slot] = std::bit_cast<double>(bits);
    out.count = slot + 1;
  };
  for_each_spread<value_sample::capacity>(type, piece, position, total, keep);
  out.complete = out.count == total;
}

/// Random sign bits, and their opposites.
template <class = void>
inline constexpr auto sketch_signs = [] {
  std::array<std::array<std::uint64_t, 256 + sketch::size>, 2> signs{};
  for (std::size_t i = 0; i < signs[0].size(); ++i) {
    signs[0][i] = scramble(i) >> 63U << 63U;
    signs[1][i] = ~scramble(i) >> 63U << 63U;
  }
  return signs;
}();

/// Each row of 64 values takes its signs from a random place in one of the tables.
template <class Lazy>
TENSORVIGIL_INLINE const std::uint64_t* signs_of_row(std::uint64_t row) noexcept {
  const std::uint64_t random = scramble(row);
  return sketch_signs<Lazy>[random >> 63U].data() + random % 256;
}

/// Takes floats or doubles of any class.
template <class Real>
void add_to_sketch(sketch& out, run piece, std::uint64_t position) noexcept {
  auto sums = out.sums;
  for (std::size_t done = 0; done < piece.count;) {
    const std::uint64_t* const signs =
        signs_of_row<std::void_t<Real>>((position + done) / sketch::size);
    const auto add = [&](std::size_t slot, std::size_t index) {
      const auto value = static_cast<double>(element_at<Real>(piece.data, index));
      sums[slot] += std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) ^ signs[slot]);
    };
    const std::size_t first = (position + done) % sketch::size;
    if (first == 0 && piece.count - done >= sketch::size) {
      for (std::size_t i = 0; i < sketch::size; ++i) { // a fixed length, which compilers vectorise
        add(i, done + i);
      }
      done += sketch::size;
    } else {
      for (std::size_t i = first; i < sketch::size && done < piece.count; ++i, ++done) {
        add(i, done);
      }
    }
  }
  out.sums = sums;
}

/// Takes whole rows of floats, adding them in the same order as `add_to_sketch`.
struct sketch_kernel {
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(const std::byte* data, std::size_t count,
                                            std::uint64_t first_row, double* out) noexcept {
    using doubles = batch<Lanes, double>;
    using words = batch<Lanes, std::uint64_t>;
    constexpr std::size_t parts = 8; // as many sums as stay in registers
    const std::size_t rows = count / sketch::size;

    for (std::size_t first = 0; first < sketch::size; first += parts * doubles::size) {
      doubles sums[parts];
      TENSORVIGIL_UNROLL
      for (std::size_t part = 0; part < parts; ++part) {
        sums[part] = load<doubles>(out + first + part * doubles::size);
      }
      for (std::size_t row = 0; row < rows; ++row) {
        const std::uint64_t* const signs = signs_of_row<std::void_t<Lanes>>(first_row + row);
        TENSORVIGIL_UNROLL
        for (std::size_t part = 0; part < parts; ++part) {
          const std::size_t slot = first + part * doubles::size;
          const doubles x = load_doubles<Lanes>(data + (row * sketch::size + slot) * sizeof(float));
          const words flipped = reinterpret<words>(x) ^ load<words>(signs + slot);
          sums[part] = sums[part] + reinterpret<doubles>(flipped);
          Lanes::pin(sums[part]);
        }
      }
      TENSORVIGIL_UNROLL
      for (std::size_t part = 0; part < parts; ++part) {
        store(sums[part], out + first + part * doubles::size);
      }
    }
    return rows * sketch::size;
  }
};

template <class Kernel = sketch_kernel>
void add_floats_to_sketch(sketch& out, run piece, std::uint64_t position) noexcept {
  const auto head = std::min(piece.count, static_cast<std::size_t>((0 - position) % sketch::size));
  if (head != 0) {
    add_to_sketch<float>(out, {piece.data, head}, position);
  }
  const std::size_t done =
      head + run_vectorised<Kernel>(piece.data + head * sizeof(float), piece.count - head,
                                    (position + head) / sketch::size, out.sums.data());
  if (done != piece.count) {
    add_to_sketch<float>(out, {piece.data + done * sizeof(float), piece.count - done},
                         position + done);
  }
}

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
