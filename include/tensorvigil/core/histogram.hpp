#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil {

namespace detail {

/// Counts magnitudes by the leading bits of their doubles, keeping as many bits as let the range
/// seen so far fit. Bins are thus linear within a narrow range and logarithmic over a wide one, and
/// any two sets of bins nest, so merging loses nothing and its order does not matter.
class magnitude_bins {
public:
  static constexpr std::size_t capacity = 1024;

  struct bin {
    double low;
    double high;
    std::uint64_t count;
  };

  void add(std::uint64_t key) {
    if (key < low_ || key > high_) [[unlikely]] {
      cover(key, key);
    }
    ++counts_[(key >> shift_) % capacity];
    ++total_;
  }

  void merge(const magnitude_bins& other) {
    if (other.total_ == 0) {
      return;
    }
    cover(other.low_, other.high_);
    for (auto at = other.low_ >> other.shift_; at <= other.high_ >> other.shift_; ++at) {
      counts_[(at >> (shift_ - other.shift_)) % capacity] += other.counts_[at % capacity];
    }
    total_ += other.total_;
  }

  /// Takes the bins of a record whose extreme keys were `low` and `high`. False, and empty, if
  /// they are not that many or the outer ones hold nothing.
  bool assign(std::uint64_t low, std::uint64_t high, std::span<const std::uint64_t> counts) {
    clear();
    if (low == 0 || low > high || high >= f64_format::first_non_finite) {
      return false;
    }
    cover(low, high);
    const std::uint64_t first = low >> shift_;
    if (counts.size() != (high >> shift_) - first + 1 || counts.front() == 0 ||
        counts.back() == 0) {
      clear();
      return false;
    }
    for (std::size_t i = 0; i < counts.size(); ++i) {
      counts_[(first + i) % capacity] = counts[i];
      total_ += counts[i];
    }
    return true;
  }

  void repeat(std::uint64_t times) noexcept {
    for (std::uint64_t& count : counts_) {
      count *= times;
    }
    total_ *= times;
  }

  void clear() noexcept {
    counts_.clear();
    low_ = ~std::uint64_t{0};
    high_ = total_ = shift_ = 0;
  }

  [[nodiscard]] std::uint64_t total() const noexcept {
    return total_;
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return total_ == 0 ? 0 : (high_ >> shift_) - (low_ >> shift_) + 1;
  }

  [[nodiscard]] std::uint64_t count_at(std::size_t index) const noexcept {
    return counts_[((low_ >> shift_) + index) % capacity];
  }

  /// Bins ascend. The outer ones end at the smallest and largest magnitude seen.
  bin operator[](std::size_t index) const noexcept {
    const std::uint64_t at = (low_ >> shift_) + index;
    const std::uint64_t low = at << shift_;
    const std::uint64_t high = ((at + 1) << shift_) - 1;
    return {std::bit_cast<double>(low < low_ ? low_ : low),
            std::bit_cast<double>(high > high_ ? high_ : high), counts_[at % capacity]};
  }

private:
  /// Counts lie in a ring, so a range that grows at either end moves nothing until bins must join.
  void cover(std::uint64_t low, std::uint64_t high) {
    counts_.resize(capacity);
    low = low < low_ ? low : low_;
    high = high > high_ ? high : high_;
    unsigned shift = shift_;
    while ((high >> shift) - (low >> shift) >= capacity) {
      ++shift;
    }
    if (shift != shift_ && total_ != 0) {
      std::uint64_t joined[capacity] = {};
      for (auto at = low_ >> shift_; at <= high_ >> shift_; ++at) {
        joined[(at >> (shift - shift_)) % capacity] += counts_[at % capacity];
      }
      counts_.assign(joined, joined + capacity);
    }
    low_ = low;
    high_ = high;
    shift_ = shift;
  }

  std::vector<std::uint64_t> counts_;
  std::uint64_t low_ = ~std::uint64_t{0};
  std::uint64_t high_ = 0;
  std::uint64_t total_ = 0;
  unsigned shift_ = 0;
};

struct histogram_parts;

} // namespace detail

/// The distribution of finite values, built in one pass with no range given in advance.
class histogram {
public:
  /// `count` values lie in [low, high].
  using bin = detail::magnitude_bins::bin;

  /// Counts the double with these bits, unless it is not finite.
  void add_bits(std::uint64_t bits) {
    const std::uint64_t magnitude = bits & detail::f64_format::magnitude_mask;
    if (magnitude == 0) {
      ++zeros_;
    } else if (magnitude < detail::f64_format::first_non_finite) {
      by_sign_[bits >> 63U].add(magnitude);
    }
  }

  void merge(const histogram& other) {
    by_sign_[0].merge(other.by_sign_[0]);
    by_sign_[1].merge(other.by_sign_[1]);
    zeros_ += other.zeros_;
  }

  void repeat(std::uint64_t times) noexcept {
    by_sign_[0].repeat(times);
    by_sign_[1].repeat(times);
    zeros_ *= times;
  }

  /// Forgets the values and keeps the storage.
  void clear() noexcept {
    by_sign_[0].clear();
    by_sign_[1].clear();
    zeros_ = 0;
  }

  [[nodiscard]] std::uint64_t count() const noexcept {
    return by_sign_[0].total() + by_sign_[1].total() + zeros_;
  }

  /// The number of bins: up to 1,024 for each sign, and one for zero.
  [[nodiscard]] std::size_t size() const noexcept {
    return by_sign_[1].size() + 1 + by_sign_[0].size();
  }

  /// Bins ascend, and differ in width.
  bin operator[](std::size_t index) const noexcept {
    const std::size_t negative = by_sign_[1].size();
    if (index < negative) {
      const bin mirrored = by_sign_[1][negative - 1 - index];
      return {-mirrored.high, -mirrored.low, mirrored.count};
    }
    return index == negative ? bin{0, 0, zeros_} : by_sign_[0][index - negative - 1];
  }

  /// A bin's count, without the work of finding its edges.
  [[nodiscard]] std::uint64_t count_at(std::size_t index) const noexcept {
    const std::size_t negative = by_sign_[1].size();
    if (index < negative) {
      return by_sign_[1].count_at(negative - 1 - index);
    }
    return index == negative ? zeros_ : by_sign_[0].count_at(index - negative - 1);
  }

  /// NumPy's default percentile, to within a bin's width. Empty outside 0 to 100, or with no
  /// values.
  [[nodiscard]] std::optional<double> percentile(double percent) const noexcept {
    if (count() == 0 || !is_finite(percent) || percent < 0 || percent > 100) {
      return std::nullopt;
    }
    const std::uint64_t last = count() - 1;
    const double rank = percent / 100 * static_cast<double>(last);
    const auto below = static_cast<std::uint64_t>(rank);
    if (below >= last) {
      return value_at(last);
    }
    return std::lerp(value_at(below), value_at(below + 1), rank - static_cast<double>(below));
  }

private:
  friend detail::histogram_parts;

  /// The value of a given rank, taking each bin's values to be evenly spread.
  [[nodiscard]] double value_at(std::uint64_t rank) const noexcept {
    std::size_t index = 0;
    std::uint64_t inside = rank;
    while (inside >= (*this)[index].count) {
      inside -= (*this)[index++].count;
    }
    const bin found = (*this)[index];
    if (rank == 0 || rank == count() - 1) {
      return rank == 0 ? found.low : found.high;
    }
    const double share = (static_cast<double>(inside) + 0.5) / static_cast<double>(found.count);
    return std::lerp(found.low, found.high, share);
  }

  detail::magnitude_bins by_sign_[2];
  std::uint64_t zeros_ = 0;
};

/// For storing a histogram as it is.
struct detail::histogram_parts {
  static auto& side(auto& whole, bool negative) noexcept {
    return whole.by_sign_[negative ? 1 : 0];
  }
  static auto& zeros(auto& whole) noexcept {
    return whole.zeros_;
  }
};

} // namespace tensorvigil
