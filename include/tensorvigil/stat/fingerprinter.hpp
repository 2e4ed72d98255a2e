#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/fingerprint.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/simd/dispatch.hpp>
#include <tensorvigil/simd/widen.hpp>
#include <tensorvigil/stat/block_scan.hpp>
#include <tensorvigil/stat/sketcher.hpp>

// Traces hold fingerprints, so the map from positions to sums and weights must never change.
//
// The values are cut into rows of 64. A hash of a row's number gives the sum that its first value
// goes to, so that one channel of a matrix is spread over all the sums whatever its width, and
// where its weights start in a table. Each sum takes its terms in the order of their positions,
// rounded one by one, which is why every instruction set gives the same bits.
namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

inline constexpr std::size_t weight_starts = 512;
/// The weights are this much smaller, so that no sum of doubles overflows.
inline constexpr int weight_exponent = -32;

/// Random weights, and their opposites. Their sizes run from 7/8 to 9/8: with signs alone, two
/// values that meet in a sum could change places unseen.
template <class = void>
inline constexpr auto fingerprint_weights = [] {
  std::array<std::array<double, weight_starts + fingerprint::size>, 2> weights{};
  for (std::size_t i = 0; i < weights[0].size(); ++i) {
    const std::uint64_t random = scramble(~std::uint64_t{i});
    const double size = 0.875 + static_cast<double>(random % (1U << 24U)) * 0x1p-26;
    weights[random >> 63U][i] = size * power_of_two(weight_exponent);
    weights[~random >> 63U][i] = -size * power_of_two(weight_exponent);
  }
  return weights;
}();

/// Adds finite values to twice 64 sums, so that no row wraps around. Scalar lanes take any values;
/// wider ones take whole rows.
template <class Real>
struct fingerprint_kernel {
  template <class Lanes>
  TENSORVIGIL_INLINE static std::size_t run(const std::byte* data, std::size_t count,
                                            std::uint64_t position, double* sums) noexcept {
    constexpr std::size_t row = fingerprint::size;
    if constexpr (batch<Lanes, double>::size == 1) {
      for (std::size_t done = 0; done < count;) {
        const std::size_t length = std::min(count - done, row - (position + done) % row);
        add_row<Lanes>(data + done * sizeof(Real), length, position + done, sums);
        done += length;
      }
      return count;
    } else {
      for (std::size_t done = 0; done + row <= count; done += row) {
        add_row<Lanes>(data + done * sizeof(Real), row, position + done, sums);
      }
      return count - count % row;
    }
  }

private:
  template <class Lanes>
  TENSORVIGIL_INLINE static void add_row(const std::byte* data, std::size_t count,
                                         std::uint64_t position, double* sums) noexcept {
    using doubles = batch<Lanes, double>;
    const std::uint64_t random = scramble(position / fingerprint::size);
    const std::size_t column = position % fingerprint::size;
    const double* const weights = fingerprint_weights<std::void_t<Lanes>>[random >> 63U].data() +
                                  (random >> 32U) % weight_starts + column;
    double* const out = sums + (random >> 48U) % fingerprint::size + column;

    TENSORVIGIL_UNROLL
    for (std::size_t i = 0; i < count; i += doubles::size) {
      auto term = load<doubles>(weights + i);
      if constexpr (std::is_same_v<Real, float>) {
        term = term * load_doubles<Lanes>(data + i * sizeof(float));
      } else {
        term = term * load<doubles>(data + i * sizeof(double));
      }
      Lanes::pin(term); // a fused multiply-add would round differently
      store(load<doubles>(out + i) + term, out + i);
    }
  }
};

/// Takes the pieces of a tensor in row-major order, under an `ieee_environment`.
template <class = void>
class fingerprinter {
public:
  /// `finite` promises that every value is.
  TENSORVIGIL_NOINLINE void add(dtype type, run values, bool finite) noexcept {
    const std::size_t width = size_of(type);
    for_each_piece<piece_size>(values, width, [&](run piece, std::size_t /*offset*/) {
      // These values are in the cache already, so memory is free to bring the next ones.
      for (std::size_t line = 0; line < piece.count * width; line += 64) {
        prefetch(piece.data, values.count * width + line);
      }
      if (finite && type == dtype::f32) {
        add_finite<float>(piece);
      } else if (finite && type == dtype::f64) {
        add_finite<double>(piece);
      } else if (finite && (type == dtype::f16 || type == dtype::bf16)) {
        add_halves(type, piece);
      } else {
        add_decoded(type, piece);
      }
    });
  }

  [[nodiscard]] TENSORVIGIL_NOINLINE fingerprint result() const noexcept {
    constexpr int bits = 30; // of the largest sum, with room to round up
    std::array<double, fingerprint::size> folded{};
    double largest = 0;
    for (std::size_t i = 0; i < folded.size(); ++i) {
      folded[i] = sums_[i] + sums_[i + fingerprint::size];
      largest = std::max(largest, std::abs(folded[i]));
    }
    fingerprint out{.non_finite = non_finite_};
    if (largest != 0) {
      const int unit = std::ilogb(largest) + 1 - bits;
      out.exponent = unit - weight_exponent;
      for (std::size_t i = 0; i < folded.size(); ++i) {
        out.sums[i] = static_cast<std::int32_t>(std::lrint(std::ldexp(folded[i], -unit)));
      }
    }
    return out;
  }

private:
  template <class Real>
  TENSORVIGIL_NOINLINE void add_finite(run values) noexcept {
    using kernel = fingerprint_kernel<Real>;
    const std::size_t head =
        std::min(values.count, static_cast<std::size_t>((0 - position_) % fingerprint::size));
    std::size_t done = scalar_lanes::run<kernel>(values.data, head, position_, sums_.data());
    done += run_vectorised<kernel>(values.data + done * sizeof(Real), values.count - done,
                                   position_ + done, sums_.data());
    scalar_lanes::run<kernel>(values.data + done * sizeof(Real), values.count - done,
                              position_ + done, sums_.data());
    position_ += values.count;
  }

  void add_halves(dtype type, run piece) noexcept {
    alignas(64) float floats[piece_size];
    add_finite<float>(type == dtype::f16 ? to_floats<f16_format>(piece, floats)
                                         : to_floats<bf16_format>(piece, floats));
  }

  void add_decoded(dtype type, run piece) noexcept {
    std::uint64_t doubles[piece_size];
    decode(type, piece.data, piece.count, doubles);
    for (std::size_t i = 0; i < piece.count; ++i) {
      if (const float_class kind = f64_format::classify(doubles[i]); kind > float_class::normal) {
        const std::uint64_t key = 8 * (position_ + i) + static_cast<std::uint64_t>(kind);
        non_finite_ += static_cast<std::uint32_t>(scramble(key) >> 32U);
        doubles[i] = 0;
      }
    }
    add_finite<double>(run_of(doubles, piece.count));
  }

  std::array<double, 2 * fingerprint::size> sums_ = {};
  std::uint64_t position_ = 0;
  std::uint32_t non_finite_ = 0;
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
