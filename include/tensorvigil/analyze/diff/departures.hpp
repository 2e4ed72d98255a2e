#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/diff/dense.hpp>
#include <tensorvigil/analyze/diff/digest.hpp>
#include <tensorvigil/analyze/diff/precision.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/analyze/diff/wording.hpp>
#include <tensorvigil/core/text.hpp>

// The departures that figures can show as well as values.
namespace tensorvigil::detail::diffing {

/// A cause accounts for an error if it leaves only noise, or next to nothing of it.
inline double allowed_residual(double error, double limit) noexcept {
  return std::min(error / 3, std::max(limit, error / 20));
}

/// A factor near 1 is written with enough digits to show that it is not 1.
inline number factor_text(double factor) noexcept {
  const double excess = std::clamp(std::abs(factor - 1), 1e-12, 1.0);
  return {bits_of(factor), 4 - static_cast<int>(std::ceil(std::log10(excess)))};
}

/// `each` is "row" or "channel", or empty if there is one factor.
inline departure scaled(double lowest, double highest, std::string_view each = {}) {
  constexpr auto kind = departure::pattern::scaled;
  if (each == "channel") {
    return {kind,
            text({"is scaled by channel, by ", factor_text(lowest), " to ", factor_text(highest)}),
            "Check the weight of a norm, or the scales of a quantized weight."};
  }
  if (!each.empty()) {
    return {kind,
            text({"is scaled by row, by ", factor_text(lowest), " to ", factor_text(highest)}),
            "Check the epsilon and the formula of the norm or the softmax that makes it."};
  }
  if (std::abs(lowest) < 1e-12) {
    return {kind, "is all zeros, or nearly", "Check that it is written at all.", {}, {}, lowest};
  }
  return {kind,
          text({"is scaled by ", factor_text(lowest)}),
          std::abs(lowest - 1) < 0.05
              ? "Check the epsilon of a norm, and whether it divides by n or n - 1."
              : "Look for a constant factor that is missing or applied twice.",
          {},
          {},
          lowest};
}

inline departure offset(double lowest, double highest, std::string_view each = {}) {
  const char* const advice = "Look for a bias or a mean that is missing or applied twice.";
  if (each.empty()) {
    return {departure::pattern::shifted,
            text({"is shifted by ", lowest, " in value"}),
            advice,
            {},
            {},
            lowest};
  }
  return {departure::pattern::shifted,
          text({"is shifted in value by ", each, ", by ", lowest, " to ", highest}), advice};
}

inline departure
permuted(const char* description = "is permuted: it has the reference's values in another order") {
  return {departure::pattern::permuted, description,
          "Check the strides and the order of the axes of what makes it."};
}

inline departure non_finite(std::string description, std::optional<std::uint64_t> position = {}) {
  return {departure::pattern::non_finite,
          std::move(description),
          "Check this op for an overflow, and its mask.",
          {},
          position};
}

inline departure other_shape(const tensor_comparison& seen, bool same_values) {
  return {departure::pattern::shape,
          text({"has the shape ", seen.run.shape, ", not ", seen.reference.shape,
                same_values ? ", with the same values in the same order" : ""}),
          "If that is meant, give the mapping a reshape, a permute, a slice or a join."};
}

inline departure other_tensor(std::string_view name, std::optional<std::uint64_t> step) {
  return {departure::pattern::other_tensor,
          text({"equals another tensor of the reference, ", quoted{name},
                step ? text({" of step ", *step}) : ""}),
          "Check whether two weights, or two names, are swapped."};
}

inline departure unstructured(const tensor_comparison& seen) {
  const double error = seen.error.value_or(1);
  const precision* const own = find_precision(std::string(seen.precision));
  std::string advice = "Check the op that makes it and its weights: one that is transposed or "
                       "misread looks like this.";
  for (const char* const name : {"f32", "f16", "bf16", "q8"}) {
    const precision* const format = find_precision(name);
    if (own != nullptr && format->step > own->step && error <= format->step) {
      advice = text({"That is within the noise of ", name,
                     ". If a weight, a cache or a table is "
                     "meant to be so coarse, set the precision to ",
                     name,
                     ". If not, check the op "
                     "that makes it."});
      break;
    }
  }
  return {departure::pattern::unstructured,
          seen.compared_on == tensor_comparison::basis::values
              ? "differs with no pattern that is known"
              : "differs; only its values could show more of how",
          advice};
}

/// For a pair that departs, and lacks values on some side.
inline departure explain_figures(const digest& reference, const digest& run,
                                 const tensor_comparison& seen) {
  const double limit = seen.limit.value_or(0);
  const std::optional<double> statistics = statistic_distance(reference, run);
  const bool same_statistics = statistics && *statistics <= std::max(limit, 1e-6);
  const axes a = squeezed(seen.reference.shape);
  const axes b = squeezed(seen.run.shape);
  if (!comparable(a, b)) {
    const bool same_order = fingerprint_distance(reference, run).value_or(1) <= limit;
    if (same_statistics && !same_order && std::ranges::is_permutation(a, b)) {
      return {departure::pattern::transposed,
              text({"seems transposed: it has the reference's statistics, and the shape ",
                    seen.run.shape, " for ", seen.reference.shape}),
              "Check the layout of this tensor."};
    }
    return other_shape(seen, same_order && count_of(a) == count_of(b));
  }
  if (!same_non_finite(reference, run)) {
    const std::uint64_t ours = run.non_finite.value_or(non_finite_counts{}).total();
    const std::uint64_t theirs = reference.non_finite.value_or(non_finite_counts{}).total();
    return non_finite(ours == theirs ? "has non-finite values of other kinds, or in other places"
                                     : text({"has ", counted(ours, "non-finite value"),
                                             " where the reference has ", theirs}));
  }
  const double error = seen.error.value_or(0);
  const double residual = allowed_residual(error, limit);
  if (const auto fit = fit_scale(reference, run); fit && error > 0 && fit->residual <= residual) {
    return scaled(fit->factor, fit->factor);
  }
  if (same_statistics && statistics < error / 100 && error > 0.01) {
    return permuted("seems permuted: it has the reference's statistics, but not its fingerprint");
  }
  if (reference.mean && run.mean && reference.range && run.range) {
    const double by = *run.mean - *reference.mean;
    const double size = std::hypot(*reference.mean, reference.stddev.value_or(0));
    const double uneven = std::max(std::abs(run.range->min - reference.range->min - by),
                                   std::abs(run.range->max - reference.range->max - by));
    if (uneven < std::abs(by) / 20 && std::abs(by) > error * size / 2) {
      return offset(by, by);
    }
  }
  return unstructured(seen);
}

} // namespace tensorvigil::detail::diffing
