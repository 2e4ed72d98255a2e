#pragma once

#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/statistics.hpp>

namespace tensorvigil::detail::gpu {

/// The cheap part of `statistics`, as plain data. Its positions are those of the whole tensor, so
/// tallies merge in any order.
struct tally {
  non_finite_counts non_finite = {};
  std::uint64_t zeros = 0;
  std::uint64_t subnormals = 0;
  value_range range = {}; ///< meaningful if `sums` counts anything
  moments sums = {};

  TENSORVIGIL_ANYWHERE void merge(const tally& other) noexcept {
    non_finite.merge(other.non_finite, 0);
    if (other.sums.count == 0) {
      return;
    }
    zeros += other.zeros;
    subnormals += other.subnormals;
    range = sums.count == 0 ? other.range : range;
    range.merge(other.range);
    sums.merge(other.sums);
  }

  /// Fills an empty record with the parts that are `wanted`, which this must have.
  void copy_to(statistics& out, std::uint64_t count, need wanted) const noexcept {
    out.measured = wanted;
    out.count = count;
    out.non_finite = out.has(need::non_finite) ? non_finite : non_finite_counts{};
    out.zeros = out.has(need::zeros) ? zeros : 0;
    out.subnormals = out.has(need::subnormals) ? subnormals : 0;
    out.sums = out.has(need::moments) ? sums : moments{};
    if (out.has(need::extrema) && sums.count != 0) {
      out.range = range;
    }
  }
};

/// The operator of the reductions.
struct merged {
  TENSORVIGIL_ANYWHERE tally operator()(tally left, const tally& right) const noexcept {
    left.merge(right);
    return left;
  }

  TENSORVIGIL_ANYWHERE non_finite_counts operator()(non_finite_counts left,
                                                    const non_finite_counts& right) const noexcept {
    left.merge(right, 0);
    return left;
  }
};

} // namespace tensorvigil::detail::gpu
