#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensorvigil::detail::kernels {

/// Nanoseconds in 32 bins to the octave, so a quantile is within 1.6%. Only the bins between the
/// least and the greatest take room.
class time_histogram {
public:
  void add(std::uint64_t time) {
    ++bin(index_of(time));
    include(1, static_cast<double>(time), time, time);
  }

  void merge(const time_histogram& other) {
    for (std::size_t i = 0; i < other.bins_.size(); ++i) {
      bin(other.first_ + i) += other.bins_[i];
    }
    include(other.count_, other.total_, other.least_, other.greatest_);
  }

  /// It keeps its storage.
  void clear() noexcept {
    bins_.clear();
    count_ = greatest_ = 0;
    total_ = 0;
    least_ = ~std::uint64_t{0};
  }

  [[nodiscard]] std::uint64_t count() const noexcept {
    return count_;
  }
  [[nodiscard]] double total() const noexcept {
    return total_;
  }
  [[nodiscard]] double max() const noexcept {
    return static_cast<double>(greatest_);
  }
  [[nodiscard]] double median() const noexcept {
    return quantile(0.5);
  }

  /// The least time that this share of them does not exceed; 0 if there are none.
  [[nodiscard]] double quantile(double share) const noexcept {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
    std::uint64_t seen = 0;
    for (std::size_t i = 0; i < bins_.size(); ++i) {
      seen += bins_[i];
      if (seen >= rank) {
        return static_cast<double>(std::clamp(middle_of(first_ + i), least_, greatest_));
      }
    }
    return max();
  }

private:
  static constexpr std::size_t per_octave = 32;

  /// By the six leading bits and their place.
  static std::size_t index_of(std::uint64_t time) noexcept {
    const auto shift = static_cast<std::size_t>(std::bit_width(time / (2 * per_octave)));
    return shift * per_octave + static_cast<std::size_t>(time >> shift);
  }

  static std::uint64_t middle_of(std::size_t index) noexcept {
    const std::size_t shift = std::max<std::size_t>(index / per_octave, 1) - 1;
    return (std::uint64_t{index - shift * per_octave} << shift) + (std::uint64_t{1} << shift) / 2;
  }

  std::uint64_t& bin(std::size_t index) {
    if (bins_.empty()) {
      first_ = index;
    } else if (index < first_) {
      bins_.insert(bins_.begin(), first_ - index, 0);
      first_ = index;
    }
    bins_.resize(std::max(bins_.size(), index - first_ + 1));
    return bins_[index - first_];
  }

  void include(std::uint64_t count, double total, std::uint64_t least,
               std::uint64_t greatest) noexcept {
    count_ += count;
    total_ += total;
    least_ = std::min(least_, least);
    greatest_ = std::max(greatest_, greatest);
  }

  std::vector<std::uint64_t> bins_;
  std::size_t first_ = 0;
  std::uint64_t count_ = 0;
  double total_ = 0;
  std::uint64_t least_ = ~std::uint64_t{0};
  std::uint64_t greatest_ = 0;
};

} // namespace tensorvigil::detail::kernels
