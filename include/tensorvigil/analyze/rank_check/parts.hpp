#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>

#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/statistics.hpp>

// What a rank tells the others. Each part has a fixed size, and merges in any order to the same
// result; only a shard's sums round differently, and no decision rests on those.
namespace tensorvigil::detail::ranks {

/// The least and the greatest of the ranks' values, each with how many hold it.
template <class T>
struct spread {
  struct end {
    T value = {};
    std::uint32_t rank = 0; ///< the lowest that holds it
    std::uint32_t count = 0;

    void merge(const end& other, bool beyond) noexcept {
      if (other.count != 0 && (count == 0 || beyond)) {
        *this = other;
      } else if (other.count != 0 && other.value == value) {
        rank = std::min(rank, other.rank);
        count += other.count;
      }
    }
  };

  end low = {};
  end high = {};

  static spread of(T value, std::uint32_t rank) noexcept {
    return {{value, rank, 1}, {value, rank, 1}};
  }

  void merge(const spread& other) noexcept {
    low.merge(other.low, other.low.value < low.value);
    high.merge(other.high, other.high.value > high.value);
  }

  [[nodiscard]] bool agreed() const noexcept {
    return low.value == high.value;
  }
  [[nodiscard]] bool agreed_by(std::uint32_t ranks) const noexcept {
    return agreed() && low.count == ranks;
  }
  [[nodiscard]] const end& rarer() const noexcept {
    return low.count < high.count ? low : high;
  }
  [[nodiscard]] const end& commoner() const noexcept {
    return low.count < high.count ? high : low;
  }
};

/// The earliest non-finite value since the check before. If ranks run the same program, their
/// places in it order them better than their clocks could.
struct first_fault {
  std::uint64_t step = 0;
  std::uint64_t collectives = 0; ///< that the rank had entered in that step
  std::uint64_t probes = 0;      ///< that it had made in that stage
  std::uint32_t stage = 0;       ///< of a step, from its weights to their update
  std::uint32_t rank = 0;
  std::uint32_t tied = 0;  ///< the ranks whose first was at this very place
  std::uint32_t ranks = 0; ///< that had any
  std::uint64_t nans = 0;
  std::uint64_t infinities = 0;
  tensorvigil::role role = tensorvigil::role::activation;
  std::array<char, 127> site = {};
  spread<std::uint32_t> program = {}; ///< a hash of the first activation of each that had any

  [[nodiscard]] auto place() const noexcept {
    return std::tuple(step, collectives, stage, probes);
  }

  [[nodiscard]] std::string_view site_name() const noexcept {
    return {site.begin(), std::ranges::find(site, '\0')};
  }

  void merge(const first_fault& other) noexcept {
    if (other.ranks == 0) {
      return;
    }
    spread programs = program;
    programs.merge(other.program);
    const std::uint32_t all = ranks + other.ranks;
    const std::uint32_t level = place() == other.place() ? tied + other.tied : 0;
    if (ranks == 0 || std::tuple(other.place(), other.rank) < std::tuple(place(), rank)) {
      *this = other;
    }
    ranks = all;
    tied = std::max(tied, level);
    program = programs;
  }
};

/// A rank that has been slow in nearly all of its latest checks. Times are its sums over those.
struct straggler {
  std::uint64_t busy = 0;
  std::uint64_t median = 0;
  std::uint64_t input = 0; ///< the part of `busy` in which it waited for data
  std::uint32_t checks = 0;
  std::uint32_t rank = 0;
  std::uint32_t ranks = 0; ///< that straggle; the other members are of the slowest

  void merge(const straggler& other) noexcept {
    const std::uint32_t all = ranks + other.ranks;
    if (std::tuple(other.busy, rank) > std::tuple(busy, other.rank)) {
      *this = other;
    }
    ranks = all;
  }
};

/// How long the ranks worked since the check before, in nanoseconds.
struct pace {
  static constexpr double bins_per_octave = 8;
  static constexpr double first_octave = 10; // from a microsecond to over an hour

  std::array<std::uint32_t, 256> bins = {};
  std::uint64_t busy = 0;    ///< in all
  std::uint64_t waiting = 0; ///< for each other, in all
  std::uint64_t longest = 0;
  std::uint64_t ranks = 0;

  static pace of(std::uint64_t busy, std::uint64_t waiting) noexcept {
    pace one{.busy = busy, .waiting = waiting, .longest = busy, .ranks = 1};
    const double bin = (std::log2(static_cast<double>(busy) + 1) - first_octave) * bins_per_octave;
    ++one.bins[static_cast<std::size_t>(std::clamp(bin, 0.0, 255.0))];
    return one;
  }

  void merge(const pace& other) noexcept {
    std::ranges::transform(bins, other.bins, bins.begin(), [](auto a, auto b) { return a + b; });
    busy += other.busy;
    waiting += other.waiting;
    longest = std::max(longest, other.longest);
    ranks += other.ranks;
  }

  /// To within 5%. Of two ranks, it is the faster one's.
  [[nodiscard]] std::uint64_t median() const noexcept {
    std::size_t bin = 0;
    for (std::uint64_t seen = bins[0]; 2 * seen < ranks && bin + 1 < bins.size();) {
      seen += bins[++bin];
    }
    return static_cast<std::uint64_t>(
        std::exp2((static_cast<double>(bin) + 0.5) / bins_per_octave + first_octave));
  }
};

/// A parameter that every rank should hold alike, as numbers that move when it does.
struct replica {
  spread<std::uint32_t> identity = {}; ///< a hash of its name, and of when it was probed
  spread<double> by_moments = {};
  spread<double> by_sketch = {};
  double norm = 0;            ///< the largest
  std::uint32_t sketches = 0; ///< the ranks that had one

  void merge(const replica& other) noexcept {
    identity.merge(other.identity);
    by_moments.merge(other.by_moments);
    by_sketch.merge(other.by_sketch);
    norm = std::max(norm, other.norm);
    sketches += other.sketches;
  }
};

/// The cheap statistics of a tensor that the ranks hold in parts.
struct shard {
  spread<std::uint32_t> identity = {};
  std::uint64_t count = 0;
  non_finite_counts non_finite = {};
  std::uint64_t zeros = 0;
  std::uint64_t subnormals = 0;
  std::optional<value_range> range = {};
  moments sums = {};
  need measured = need::nothing;

  void assign(const statistics& from) noexcept {
    *this = {identity,        from.count, from.non_finite, from.zeros,
             from.subnormals, from.range, from.sums,       from.measured & need::cheap};
    // Nothing says in which order the shards make up the tensor.
    non_finite.nan.first = 0;
    non_finite.positive_infinity.first = non_finite.negative_infinity.first = 0;
  }

  [[nodiscard]] statistics expand() const {
    return {measured, count, non_finite, zeros, subnormals, range, sums};
  }

  void merge(const shard& other) {
    if (other.identity.low.count != 0) {
      identity.merge(other.identity);
      statistics both = expand();
      both.merge(other.expand());
      assign(both);
    }
  }
};

} // namespace tensorvigil::detail::ranks
