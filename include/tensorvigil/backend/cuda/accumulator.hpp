#pragma once

#include <cstdint>
#include <type_traits>

#include <tensorvigil/backend/cuda/elements.hpp>
#include <tensorvigil/backend/cuda/tally.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/moments.hpp>

namespace tensorvigil::detail::gpu {

/// One thread's statistics of the finite values that it is given, a tile at a time.
///
/// Doubles cost up to 64 times as much as floats, so a run of tiles is summed as `Real`, and only
/// then merged in double. As on the CPU, the powers are those of d = x * 2^-exponent - shift, which
/// keeps them in range and lets no mean drown the deviation. A run's first tile sets both.
template <class Real>
class accumulator {
  using format = format_of<Real>;

public:
  using bits = typename format::bits;
  static constexpr unsigned tile_size = 64 / sizeof(Real);
  static constexpr unsigned whole_tile = (1U << tile_size) - 1;
  using tile = bits[tile_size];

  /// `out` is apart from this, so that a kernel keeps this in registers.
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE accumulator(std::uint64_t min_normal, tally& out) noexcept
      : out_(out), min_normal_(static_cast<bits>(min_normal)) {}

  /// `kept` has a bit for each value that counts.
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void add(const tile& values, unsigned kept) noexcept {
    if (kept == 0) {
      return;
    }
    const census seen =
        kept == whole_tile ? census_of<true>(values, kept) : census_of<false>(values, kept);
    const int exponent = exponent_of(seen);
    if (run_.count + seen.count > longest_run_ || exponent > run_.exponent + headroom) {
      flush();
      begin_run(values, kept, seen, exponent);
    }
    run_.count += seen.count;
    run_.zeros += seen.zeros;
    run_.small += seen.small;
    run_.min = seen.min < run_.min ? seen.min : run_.min;
    run_.max = seen.max > run_.max ? seen.max : run_.max;
    if (kept == whole_tile && run_.exponent > lowest_plain_exponent) {
      sum<true>(values, kept);
    } else {
      sum<false>(values, kept);
    }
  }

  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void flush() noexcept {
    if (run_.count != 0) {
      absorb(run_, out_);
      run_.count = 0;
    }
  }

private:
  using key = std::make_signed_t<bits>; // orders as the values do

  /// A run's values may grow by this many powers of two before its fourth powers could overflow.
  static constexpr int headroom = 20;
  /// Above this, a subnormal is too small to matter, and so may be flushed.
  static constexpr int lowest_plain_exponent = 64 - format::bias;

  struct census {
    unsigned count = 0;
    unsigned zeros = 0;
    unsigned small = 0; ///< zeros and subnormals
    key min = static_cast<key>(format::magnitude_mask);
    key max = -static_cast<key>(format::magnitude_mask);
  };

  struct run : census {
    int exponent = 0;
    Real shift = 0;
    Real powers[4] = {};
    Real magnitudes = 0;
  };

  template <bool Whole>
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE census census_of(const tile& values,
                                                           unsigned kept) const noexcept {
    census seen;
    for (unsigned i = 0; i < tile_size; ++i) {
      if (Whole || (kept >> i & 1U) != 0) {
        const bits magnitude = values[i] & format::magnitude_mask;
        const auto size = static_cast<key>(magnitude);
        const key order = values[i] == magnitude ? size : -size;
        seen.count += 1;
        seen.zeros += magnitude == 0 ? 1 : 0;
        seen.small += magnitude < min_normal_ ? 1 : 0;
        seen.min = order < seen.min ? order : seen.min;
        seen.max = order > seen.max ? order : seen.max;
      }
    }
    return seen;
  }

  /// Of the largest magnitude, as far as both it and its negative are a normal number's.
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static int exponent_of(const census& seen) noexcept {
    const auto field =
        static_cast<int>((seen.max > -seen.min ? seen.max : -seen.min) >> format::mantissa_bits);
    return (field == 0 ? 1 : field) - (field == 2 * format::bias ? 1 : 0) - format::bias;
  }

  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static Real two_to(int exponent) noexcept {
    const int field = exponent + format::bias;
    return same_bits<Real>(static_cast<bits>(field < 0 ? 0 : field) << format::mantissa_bits);
  }

  /// x * 2^-exponent. Unless `Plain`, a subnormal is taken as an integer, which no mode flushes.
  template <bool Plain>
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE Real scaled(bits value) const noexcept {
    const bits magnitude = value & format::magnitude_mask;
    if (Plain || magnitude >= format::min_normal) {
      return same_bits<Real>(value) * two_to(-run_.exponent);
    }
    constexpr int last_place = 1 - format::bias - static_cast<int>(format::mantissa_bits);
    const Real size = static_cast<Real>(magnitude) * two_to(last_place - run_.exponent);
    return value == magnitude ? size : -size;
  }

  /// The shift is the tile's mean. If the tile is a 16th of the run or more, the squares around it
  /// are at most 16 times those around the run's mean, so little cancels.
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void
  begin_run(const tile& values, unsigned kept, const census& seen, int exponent) noexcept {
    run_ = {};
    run_.exponent = exponent;
    longest_run_ = 16 * seen.count;
    const Real least = scaled<false>(bits_from(seen.min)); // so that equal values give d = 0
    Real excess = 0;
    for (unsigned i = 0; i < tile_size; ++i) {
      excess += (kept >> i & 1U) != 0 ? scaled<false>(values[i]) - least : 0;
    }
    run_.shift = least + excess / static_cast<Real>(seen.count);
  }

  template <bool Plain>
  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE void sum(const tile& values, unsigned kept) noexcept {
    Real powers[4] = {}; // two short sums round less than one long one
    Real magnitudes = 0;
    for (unsigned i = 0; i < tile_size; ++i) {
      if (Plain || (kept >> i & 1U) != 0) {
        const Real x = scaled<Plain>(values[i]);
        const Real d = x - run_.shift;
        const Real square = d * d;
        powers[0] += d;
        powers[1] += square;
        powers[2] += square * d;
        powers[3] += square * square;
        magnitudes += same_bits<Real>(same_bits<bits>(x) & format::magnitude_mask);
      }
    }
    for (unsigned order = 0; order < 4; ++order) {
      run_.powers[order] += powers[order];
    }
    run_.magnitudes += magnitudes;
  }

  TENSORVIGIL_INLINE TENSORVIGIL_ANYWHERE static bits bits_from(key order) noexcept {
    return order < 0 ? static_cast<bits>(-order) | format::sign : static_cast<bits>(order);
  }

  TENSORVIGIL_NOINLINE TENSORVIGIL_ANYWHERE static void absorb(run done, tally& out) noexcept {
    const double powers[4] = {done.powers[0], done.powers[1], done.powers[2], done.powers[3]};
    tally part;
    part.zeros = done.zeros;
    part.subnormals = done.small - done.zeros;
    part.range.min = same_bits<double>(format::widen(bits_from(done.min)));
    part.range.max = same_bits<double>(format::widen(bits_from(done.max)));
    part.sums = in_plain_units(
        central_moments(powers, done.magnitudes, done.count, done.shift, done.exponent));
    out.merge(part);
  }

  tally& out_;
  bits min_normal_;
  unsigned longest_run_ = 0;
  run run_;
};

} // namespace tensorvigil::detail::gpu
