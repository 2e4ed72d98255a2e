#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/diff/departures.hpp>
#include <tensorvigil/analyze/diff/fits.hpp>
#include <tensorvigil/analyze/diff/judge.hpp>
#include <tensorvigil/analyze/diff/rearranged.hpp>

namespace tensorvigil::detail::diffing {

/// Finds the simplest cause that accounts for a difference between two tensors of one shape.
class value_explainer {
public:
  value_explainer(const contrast& pair, double limit)
      : pair_(pair), limit_(limit), residual_(allowed_residual(pair.error(), limit)),
        rows_(pair.sums_by(pair.rows())), row_factors_(fit_factors(pair, rows_)) {}

  [[nodiscard]] std::optional<departure> explain(const axes& run_shape) const {
    const rearrangements moves(pair_, residual_);
    std::optional<departure> found = one_element();
    found = found ? found : one_slice();
    found = found ? found : fitted({pair_.total()}, "");
    found = found ? found : moves.transposed(run_shape);
    found = found ? found : moves.shifted();
    found = found ? found : moves.permuted_along_an_axis();
    found = found ? found : same_values();
    found = found ? found : from_a_position();
    found = found ? found : fitted(rows_, "row");
    if (!found && pair_.rows().extent > 1) {
      found = fitted(pair_.sums_by({1, pair_.rows().stride}), "channel");
    }
    return found;
  }

private:
  using pattern = departure::pattern;

  /// Whether what lies outside a fault is only noise. A factor for each row is no local fault,
  /// though it may be much stronger in some rows.
  [[nodiscard]] bool is_noise(double error) const noexcept {
    const bool scaled = pair_.rows().stride >= fewest_to_fit && row_factors_.residual < error / 3;
    return error <= limit_ && !scaled;
  }

  [[nodiscard]] std::optional<departure> one_element() const {
    const spikes found(pair_, judge::spike_factor * limit_);
    if (found.count != 1 || pair_.size() == 1 || !is_noise(found.error_of_rest)) {
      return std::nullopt;
    }
    return departure{pattern::element,
                     text({"differs in one element, at ", unravel(found.first, pair_.shape())}),
                     "Look for a write that is missing or out of bounds, as at a loop's remainder.",
                     {},
                     found.first};
  }

  /// The only group that departs, if there is one.
  [[nodiscard]] std::optional<std::uint64_t>
  lone_group(const std::vector<group_sums>& groups) const {
    const auto worst = std::ranges::max_element(groups, {}, &group_sums::dd);
    double rest = 0;
    double second = 0;
    for (const group_sums& group : groups) {
      rest += &group == &*worst ? 0 : group.dd;
      second = &group == &*worst ? second : std::max(second, group.dd);
    }
    return groups.size() > 1 && worst->dd > 16 * second && is_noise(pair_.relative(rest))
               ? std::optional(static_cast<std::uint64_t>(worst - groups.begin()))
               : std::nullopt;
  }

  [[nodiscard]] std::optional<departure> one_slice() const {
    const auto all = axes_of(pair_.shape());
    const char* const advice = "Check the index arithmetic there, and that part of the weight.";
    if (const auto row = all.size() > 2 ? lone_group(rows_) : std::nullopt) {
      const std::uint64_t start = *row * pair_.rows().stride;
      return departure{
          pattern::row,
          text({"differs in one row, which begins at ", unravel(start, pair_.shape())}),
          advice,
          {},
          start};
    }
    for (const auto& [axis, along] : all) {
      if (const auto index = all.size() > 1 ? lone_group(pair_.sums_by(along)) : std::nullopt) {
        // An image has its channels on axis 1.
        const bool channel = axis == all.back().first || (axis == 1 && pair_.shape().size() == 4);
        return departure{channel ? pattern::channel : pattern::row,
                         text({"differs in one ", channel ? "channel" : "row", ": index ", *index,
                               " of axis ", axis}),
                         advice, axis, index};
      }
    }
    return std::nullopt;
  }

  /// Where the error steps up from noise, and stays up.
  [[nodiscard]] std::optional<std::uint64_t> step_along(grouping along) const {
    std::vector<double> errors(along.extent);
    std::ranges::transform(pair_.sums_by(along), errors.begin(), [&](const group_sums& slice) {
      return pair_.relative(slice.dd * static_cast<double>(along.extent));
    });
    // Single values scatter more about the noise than slices do.
    const double bar = along.extent == pair_.size() ? 4 * limit_ : limit_;
    double before = errors.front();
    const double least = std::min(bar, pair_.error()) / 4;
    const auto clear = [&](double error) { return error > 3 * before && error > least; };
    auto first = errors.begin() + 1;
    for (; first != errors.end() && !clear(*first); ++first) {
      before = std::max(before, *first);
    }
    const bool stays = std::count_if(first, errors.end(), clear) * 5 > (errors.end() - first) * 4;
    return stays && before <= bar
               ? std::optional(static_cast<std::uint64_t>(first - errors.begin()))
               : std::nullopt;
  }

  [[nodiscard]] std::optional<departure> from_a_position() const {
    for (const auto& [axis, along] : axes_of(pair_.shape())) {
      const std::uint64_t index = step_along(along).value_or(0);
      // A massive first row seems to agree whatever is added to it, or to its variance.
      const bool doubtful = !pair_.massive().empty() || row_factors_.residual <= residual_;
      if (index > (doubtful ? 1U : 0U)) {
        return departure{pattern::from_position,
                         text({"departs from position ", index, " on, along axis ", axis,
                               ", and agrees before it"}),
                         index == 1
                             ? "Position 0 is not rotated and attends only to itself. Check "
                               "the rotary layout and base, and the attention."
                             : "Check what changes there: a cache, a mask, a window or a batch.",
                         axis, index};
      }
    }
    return std::nullopt;
  }

  /// `each` names a group, and is empty for the whole tensor.
  [[nodiscard]] std::optional<departure> fitted(const std::vector<group_sums>& groups,
                                                std::string_view each) const {
    if (pair_.size() / groups.size() < (each.empty() ? 2 : 4)) {
      return std::nullopt;
    }
    const fit factors = fit_factors(pair_, groups);
    const fit offsets = fit_offsets(pair_, groups);
    // The whole does not count as scaled if its rows are, each by a factor of its own.
    const bool rows_differ =
        each.empty() && pair_.rows().stride >= fewest_to_fit &&
        row_factors_.residual < std::min(factors.residual, offsets.residual) / 3 &&
        factors.residual > pair_.error() / 1000;
    if (rows_differ || std::min(factors.residual, offsets.residual) > residual_) {
      return std::nullopt;
    }
    return factors.residual <= offsets.residual ? scaled(factors.lowest, factors.highest, each)
                                                : offset(offsets.lowest, offsets.highest, each);
  }

  [[nodiscard]] std::optional<departure> same_values() const {
    std::vector<double> theirs(pair_.size());
    std::vector<double> ours(pair_.size());
    pair_.for_each([&](std::uint64_t position, const contrast::element& each) {
      theirs[position] = each.reference;
      ours[position] = each.run;
    });
    std::ranges::sort(theirs);
    std::ranges::sort(ours);
    double xx = 0;
    double dd = 0;
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      xx += theirs[i] * theirs[i];
      dd += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
    }
    // Any two samples of one distribution are about 2 / sqrt(n) apart once they are sorted, and
    // sorting takes out much of any small error.
    const double bar = std::min(
        {limit_, pair_.plain_error() / 20, 0.5 / std::sqrt(static_cast<double>(theirs.size()))});
    return dd <= bar * bar * xx && pair_.error() > 0.01 ? std::optional(permuted()) : std::nullopt;
  }

  const contrast& pair_;
  double limit_;
  double residual_;
  std::vector<group_sums> rows_;
  fit row_factors_;
};

/// For a pair that departs, and has values on both sides.
inline departure explain_values(const dense& reference, const dense& run,
                                const tensor_comparison& seen, const judge& rules) {
  const bool same_shape = comparable(reference.shape(), run.shape());
  if (reference.size() != run.size() || reference.size() == 0) {
    return other_shape(seen, false);
  }
  const dtype coarse = coarser(seen.reference.type, seen.run.type);
  if (seen.non_finite_mismatches.value_or(0) != 0) {
    const figures plain(reference, run, coarse);
    const std::uint64_t at = plain.first_mismatch;
    return non_finite(text({"has ", number{run.bits(at)}, " at ", unravel(at, reference.shape()),
                            " where the reference has ", number{reference.bits(at)}, " (",
                            plain.non_finite_mismatches, " such in all)"}),
                      at);
  }
  const contrast pair(reference, run, rules.underflow(seen), {});
  const double limit = seen.limit.value_or(0);
  if (!same_shape) {
    const rearrangements moves(pair, allowed_residual(pair.error(), limit));
    return moves.transposed(run.shape()).value_or(other_shape(seen, pair.error() <= limit));
  }
  // Integers beyond 2^53 may differ where their doubles do not.
  return pair.error() == 0
             ? unstructured(seen)
             : value_explainer(pair, limit).explain(run.shape()).value_or(unstructured(seen));
}

} // namespace tensorvigil::detail::diffing
