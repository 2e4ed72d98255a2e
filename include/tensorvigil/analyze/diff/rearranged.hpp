#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/contrast.hpp>
#include <tensorvigil/analyze/diff/reform.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::diffing {

/// The reference's axes that have more than one index.
inline std::vector<std::pair<std::size_t, grouping>> axes_of(const axes& shape) {
  const axes strides = window::over(shape).strides;
  std::vector<std::pair<std::size_t, grouping>> out;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) {
      out.emplace_back(axis, grouping{static_cast<std::uint64_t>(strides[axis]),
                                      static_cast<std::uint64_t>(shape[axis])});
    }
  }
  return out;
}

/// Looks for the reference's values in other places of the run.
class rearrangements {
public:
  /// A guess holds if it leaves a relative error of at most `residual`.
  rearrangements(const contrast& pair, double residual) noexcept
      : pair_(pair), residual_(residual) {}

  /// Either side may be the one whose axes were reordered. That makes a difference if the shape was
  /// kept, and only the values moved.
  [[nodiscard]] std::optional<departure> transposed(const axes& run_shape) const {
    constexpr std::size_t most_axes = 6;
    const bool shape_kept = comparable(pair_.shape(), run_shape);
    for (const bool of_run : {false, true}) {
      const axes shape = squeezed(of_run ? run_shape : pair_.shape());
      std::vector<std::int64_t> order(shape.size() <= most_axes ? shape.size() : 0);
      std::iota(order.begin(), order.end(), 0);
      while (std::next_permutation(order.begin(), order.end())) {
        const window moved = changed(shape, tensor_mapping::permute{order}).value_or(window{});
        const bool fits = comparable(moved.shape, of_run ? pair_.shape() : run_shape);
        const auto places = [&](std::uint64_t position) {
          const std::uint64_t source = position_in(moved, position);
          return of_run ? std::pair(position, source) : std::pair(source, position);
        };
        if ((fits || shape_kept) && holds(places)) {
          return departure{
              pattern::transposed,
              text({"is transposed: it agrees once the ", of_run ? "run" : "reference", "'s axes ",
                    shape, " are put in the order ", axes(order),
                    fits ? "" : ", though the shapes are the same"}),
              "Check the layout of this tensor. If it is meant, give the mapping a permute."};
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<departure> shifted() const {
    constexpr std::int64_t farthest = 64;
    auto ways = axes_of(pair_.shape());
    ways.emplace_back(max_rank, grouping{1, pair_.size()});
    for (const auto& [axis, along] : ways) {
      const std::int64_t reach = std::min(farthest, static_cast<std::int64_t>(along.extent / 3));
      for (std::int64_t by = 1; by <= reach; by = by > 0 ? -by : 1 - by) {
        if (holds_shifted(along, by)) {
          const bool flat = axis == max_rank;
          return departure{pattern::shifted,
                           text({"is shifted: the reference's values come ", by > 0 ? by : -by,
                                 by > 0 ? " later" : " earlier",
                                 flat ? " in memory" : text({" along axis ", axis})}),
                           "Look for an index, a position or an offset that is off by as much.",
                           flat ? std::nullopt : std::optional(axis),
                           {},
                           static_cast<double>(by)};
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<departure> permuted_along_an_axis() const {
    constexpr std::uint64_t longest = 16384; // every slice is held against every other
    for (const auto& [axis, along] : axes_of(pair_.shape())) {
      if (along.extent > longest || along.extent == pair_.size()) {
        continue;
      }
      const std::vector<std::uint64_t> to = destinations(along);
      if (holds([&, slices = along](std::uint64_t position) {
            const std::uint64_t index = slices.of(position);
            return std::pair(position, position + (to[index] - index) * slices.stride);
          })) {
        return describe_permutation(axis, to);
      }
    }
    return std::nullopt;
  }

private:
  using pattern = departure::pattern;
  static constexpr std::uint64_t nowhere = ~std::uint64_t{0};

  static std::uint64_t position_in(const window& moved, std::uint64_t position) noexcept {
    const axes index = unravel(position, moved.shape);
    return static_cast<std::uint64_t>(
        std::inner_product(index.begin(), index.end(), moved.strides.begin(), std::int64_t{0}));
  }

  /// `places(i)` gives a position in the reference and its counterpart in the run. A wrong guess
  /// spends the budget within a few elements, so that guessing is cheap.
  [[nodiscard]] bool holds(const auto& places) const {
    double budget = residual_ * residual_ * pair_.total().xx;
    double seen = 0;
    for (std::uint64_t i = 0; i < pair_.size() && budget >= 0; ++i) {
      const auto [in_reference, in_run] = places(i);
      if (in_run != nowhere) {
        const contrast::element each = pair_.at(in_reference, in_run);
        budget -= pair_.difference(each) * pair_.difference(each);
        seen += each.reference * each.weight * each.reference * each.weight;
      }
    }
    return budget >= 0 && seen > pair_.total().xx / 4;
  }

  [[nodiscard]] bool holds_shifted(grouping along, std::int64_t by) const {
    const auto offset = static_cast<std::uint64_t>(by); // wraps, and so do the sums
    return holds([&](std::uint64_t position) {
      const bool inside = along.of(position) + offset < along.extent;
      return std::pair(position, inside ? position + offset * along.stride : nowhere);
    });
  }

  /// For each slice of the reference, the run's that is nearest in a few random projections.
  [[nodiscard]] std::vector<std::uint64_t> destinations(grouping along) const {
    using signature = std::array<double, 8>;
    std::vector<signature> theirs(along.extent);
    std::vector<signature> ours(along.extent);
    pair_.for_each([&](std::uint64_t position, const contrast::element& each) {
      const std::uint64_t index = along.of(position);
      std::uint64_t random = (position - index * along.stride + 1) * 0x9e37'79b9'7f4a'7c15U;
      random = (random ^ random >> 31U) * 0xbf58'476d'1ce4'e5b9U;
      for (std::size_t k = 0; k < signature().size(); ++k) {
        const double weight = static_cast<double>(random >> (8 * k) & 0xffU) - 127.5;
        theirs[index][k] += weight * each.reference;
        ours[index][k] += weight * each.run;
      }
    });
    std::vector<std::uint64_t> to(along.extent);
    std::iota(to.begin(), to.end(), 0);
    for (auto next = to.begin(); next != to.end(); ++next) {
      const signature& wanted = theirs[static_cast<std::size_t>(next - to.begin())];
      std::iter_swap(next, std::ranges::min_element(next, to.end(), {}, [&](std::uint64_t slice) {
                       return std::inner_product(
                           wanted.begin(), wanted.end(), ours[slice].begin(), 0.0, std::plus<>(),
                           [](double a, double b) { return (a - b) * (a - b); });
                     }));
    }
    return to;
  }

  static departure describe_permutation(std::size_t axis, const std::vector<std::uint64_t>& to) {
    std::uint64_t first = 0;
    while (first + 1 < to.size() && to[first] == first) {
      ++first;
    }
    const bool interleaved =
        to.size() >= 4 && first == 1 && ((to[1] == 2 && to[2] == 4) || to[2] == 1);
    return {
        pattern::permuted,
        text({"is permuted along axis ", axis, ": the reference's index ", first, " is at ",
              to[first], interleaved ? ", as if halves and interleaved pairs were exchanged" : ""}),
        interleaved ? "Check the rotary layout, and whether the conversion permutes Q and K. If it "
                      "should, the mapping must too."
                    : "Check the order of the heads, channels or rows in the weight or the op.",
        axis, first};
  }

  const contrast& pair_;
  double residual_;
};

} // namespace tensorvigil::detail::diffing
