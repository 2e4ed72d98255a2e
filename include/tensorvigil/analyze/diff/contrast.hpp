#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/dense.hpp>
#include <tensorvigil/analyze/diff/figures.hpp>

namespace tensorvigil::detail::diffing {

/// Divides a tensor's elements by their index along an axis, or along merged neighbouring axes.
struct grouping {
  std::uint64_t stride = 1;
  std::uint64_t extent = 1;

  [[nodiscard]] std::uint64_t of(std::uint64_t position) const noexcept {
    return position / stride % extent;
  }
};

/// Weighted sums over a group, of the reference x and the error d.
struct group_sums {
  double ones = 0;
  double xx = 0;
  double xd = 0;
  double d = 0;
  double dd = 0;
};

/// How many times the median row a row has been, by the count of rows and its index.
using massive_rows = std::map<std::pair<std::uint64_t, std::uint64_t>, double>;

/// Of the values above zero; 0 if there are none.
inline double quantile(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return value <= 0; });
  if (values.empty()) {
    return 0;
  }
  const auto rank = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), values.begin() + rank, values.end());
  return values[static_cast<std::size_t>(rank)];
}

/// The difference of two tensors of one size, weighted so that no few values decide it. In a
/// language model one token and a few channels are thousands of times the rest, which could be all
/// wrong at a relative L2 of 0.001. So a row counts as at most twice the median row, and a value as
/// at most 8 times the 90th percentile. Tensors without outliers keep weights of 1.
class contrast {
public:
  struct element {
    double reference = 0;
    double run = 0;
    double weight = 0; ///< 0 for masks and for what is not finite
  };

  /// Errors up to `underflow` count as none.
  contrast(dense reference, dense run, double underflow, const massive_rows& earlier)
      : reference_(std::move(reference)), run_(std::move(run)) {
    const axes shape = squeezed(reference_.shape());
    columns_ = shape.empty() ? 1 : static_cast<std::uint64_t>(shape[shape.size() - 1]);
    row_weights_.assign(size() / columns_, 1);
    double largest = 0;
    for_each([&](std::uint64_t, const element& each) {
      largest = std::max({largest, std::abs(each.reference), std::abs(each.run)});
    });
    unit_ = unit_for(largest);
    underflow_ = underflow * unit_;
    weigh_rows(earlier);
    choose_clip();
    total_ = sums_by({}).front();
  }

  [[nodiscard]] std::uint64_t size() const noexcept {
    return reference_.size();
  }
  [[nodiscard]] const axes& shape() const noexcept {
    return reference_.shape();
  }
  [[nodiscard]] grouping rows() const noexcept {
    return {columns_, row_weights_.size()};
  }
  /// The values here are the tensors' times this.
  [[nodiscard]] double unit() const noexcept {
    return unit_;
  }
  /// The weighted relative L2; 1 against a reference of zeros.
  [[nodiscard]] double error() const noexcept {
    return relative(total_.dd);
  }
  /// The plain one, apart from masks and rows that were massive.
  [[nodiscard]] double plain_error() const noexcept {
    return plain_error_;
  }
  [[nodiscard]] const group_sums& total() const noexcept {
    return total_;
  }
  [[nodiscard]] const massive_rows& massive() const noexcept {
    return massive_;
  }

  [[nodiscard]] double relative(double squares) const noexcept {
    if (squares <= 0) {
      return 0;
    }
    return total_.xx > 0 ? std::sqrt(squares) / std::sqrt(total_.xx) : 1;
  }

  /// The reference at one position, with the run at another.
  [[nodiscard]] element at(std::uint64_t position, std::uint64_t in_run) const noexcept {
    return weighed(position, in_run, row_weights_[position / columns_]);
  }

  [[nodiscard]] double difference(const element& each) const noexcept {
    const double apart = each.run - each.reference;
    return std::abs(apart) <= underflow_ ? 0 : apart * each.weight;
  }

  void for_each(const auto& visit) const {
    std::uint64_t position = 0;
    for (const double row_weight : row_weights_) {
      for (const std::uint64_t end = position + columns_; position < end; ++position) {
        visit(position, weighed(position, position, row_weight));
      }
    }
  }

  [[nodiscard]] std::vector<group_sums> sums_by(grouping groups) const {
    std::vector<group_sums> sums(groups.extent);
    std::uint64_t group = 0;
    std::uint64_t left = groups.stride; // counted, as dividing would take longer than all the rest
    for_each([&](std::uint64_t, const element& each) {
      const double x = each.reference * each.weight;
      const double d = difference(each);
      group_sums& out = sums[group];
      out = {out.ones + each.weight * each.weight, out.xx + x * x, out.xd + x * d,
             out.d + each.weight * d, out.dd + d * d};
      if (--left == 0) {
        left = groups.stride;
        group = group + 1 == groups.extent ? 0 : group + 1;
      }
    });
    return sums;
  }

private:
  /// Attention masks add -1e4, -1e9 or the lowest float where they do not add -Inf.
  static constexpr double highest_mask = -1e4;
  static constexpr double massive_ratio = 8;

  [[nodiscard]] element weighed(std::uint64_t position, std::uint64_t in_run,
                                double row_weight) const noexcept {
    const std::uint64_t a = reference_.bits(position);
    const std::uint64_t b = run_.bits(in_run);
    if (!finite_bits(a) || !finite_bits(b) ||
        (a == b && std::bit_cast<double>(a) <= highest_mask)) {
      return {};
    }
    const double x = std::bit_cast<double>(a) * unit_;
    const bool clipped = clip_ > 0 && std::abs(x) * row_weight > clip_;
    return {x, std::bit_cast<double>(b) * unit_, clipped ? clip_ / std::abs(x) : row_weight};
  }

  /// A row that was massive keeps its low weight: the last layers cancel its values, and leave the
  /// rounding errors that they had.
  void weigh_rows(const massive_rows& earlier) {
    const std::vector<group_sums> sums = sums_by(rows());
    std::vector<double> norms(sums.size());
    std::ranges::transform(sums, norms.begin(), [](const auto& row) { return std::sqrt(row.xx); });
    const double median = quantile(norms, 0.5);
    group_sums plain;
    for (std::uint64_t row = 0; row < norms.size() && median > 0; ++row) {
      const double ratio = norms[row] / median;
      const auto before = earlier.find({norms.size(), row});
      const double most = before == earlier.end() ? ratio : std::max(ratio, before->second);
      row_weights_[row] = most > 2 ? 2 / most : 1;
      if (ratio > massive_ratio && massive_.size() < 64) {
        massive_[{norms.size(), row}] = most;
      }
      const double kept = most > ratio ? ratio / most : 1;
      plain.xx += sums[row].xx;
      plain.dd += sums[row].dd * kept * kept;
    }
    plain_error_ = plain.xx > 0 ? std::sqrt(plain.dd) / std::sqrt(plain.xx) : 0;
  }

  void choose_clip() {
    constexpr std::uint64_t most = 4096;
    std::vector<double> sample(std::min(size(), most));
    for (std::uint64_t i = 0; i < sample.size(); ++i) {
      // A prime step, so that the sample does not keep to one column.
      const std::uint64_t position = size() > most ? i * 2'654'435'761U % size() : i;
      const element each = at(position, position);
      sample[i] = std::abs(each.reference) * each.weight;
    }
    clip_ = 8 * quantile(std::move(sample), 0.9);
  }

  dense reference_;
  dense run_;
  std::uint64_t columns_ = 1;
  std::vector<double> row_weights_;
  double unit_ = 1;
  double underflow_ = 0;
  double clip_ = 0;
  double plain_error_ = 0;
  group_sums total_;
  massive_rows massive_;
};

} // namespace tensorvigil::detail::diffing
