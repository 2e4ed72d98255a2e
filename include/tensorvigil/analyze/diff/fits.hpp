#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/diff/contrast.hpp>
#include <tensorvigil/core/statistics.hpp>

// What is left of an error once a simple cause is taken out of it.
namespace tensorvigil::detail::diffing {

/// A factor or an offset for each group, by least squares.
struct fit {
  double residual = 0; ///< as a relative error
  double lowest = 0;
  double highest = 0;
};

/// Each group's error is taken as a multiple of something: `along` is the sum of their products,
/// and `squares` that of its squares.
inline fit fit_groups(const contrast& pair, const std::vector<group_sums>& groups,
                      double group_sums::* along, double group_sums::* squares) {
  std::optional<value_range> amounts;
  double left = 0;
  for (const group_sums& group : groups) {
    double amount = 0;
    if (group.*squares > 0) {
      amount = group.*along / group.*squares;
      amounts = amounts.value_or(value_range{amount, amount});
      amounts->merge({amount, amount});
    }
    left += std::max(group.dd - amount * group.*along, 0.0);
  }
  const value_range range = amounts.value_or(value_range{});
  return {pair.relative(left), range.min, range.max};
}

inline fit fit_factors(const contrast& pair, const std::vector<group_sums>& groups) {
  const fit excess = fit_groups(pair, groups, &group_sums::xd, &group_sums::xx);
  return {excess.residual, 1 + excess.lowest, 1 + excess.highest};
}

inline fit fit_offsets(const contrast& pair, const std::vector<group_sums>& groups) {
  const fit scaled = fit_groups(pair, groups, &group_sums::d, &group_sums::ones);
  return {scaled.residual, scaled.lowest / pair.unit(), scaled.highest / pair.unit()};
}

/// A fit to fewer values than this in each group may be chance.
inline constexpr std::uint64_t fewest_to_fit = 16;

/// The elements whose error is far beyond the size of their value, their channel and the tensor.
/// One of them among millions is lost in any norm.
struct spikes {
  std::uint64_t count = 0;
  std::uint64_t first = 0;
  double error_of_rest = 0;

  spikes(const contrast& pair, double threshold) {
    const grouping rows = pair.rows();
    const grouping channels{1, rows.extent > 1 ? rows.stride : 1};
    const std::vector<group_sums> sums = pair.sums_by(channels);
    const double usual = pair.total().xx / static_cast<double>(pair.size());
    const double to_mean = static_cast<double>(channels.extent) / static_cast<double>(pair.size());
    double rest = 0;
    pair.for_each([&](std::uint64_t position, const contrast::element& each) {
      const double squared = pair.difference(each) * pair.difference(each);
      const double x = each.reference * each.weight;
      const double least = squared / (threshold * threshold + 1e-300);
      if (least > usual && least > x * x && least > sums[channels.of(position)].xx * to_mean) {
        first = count++ == 0 ? position : first;
      } else {
        rest += squared;
      }
    });
    error_of_rest = pair.relative(rest);
  }
};

} // namespace tensorvigil::detail::diffing
