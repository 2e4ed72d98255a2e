#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include <tensorvigil/core/fingerprint.hpp>
#include <tensorvigil/core/statistics.hpp>

namespace tensorvigil::detail::diffing {

/// The part of a tensor's statistics that says something about another tensor.
struct digest {
  std::optional<non_finite_counts> non_finite = {};
  std::optional<value_range> range = {};
  std::optional<double> mean = {};
  std::optional<double> stddev = {};
  std::optional<tensorvigil::fingerprint> fingerprint = {};
  bool blurred = false; ///< by `statistics_only`

  static digest of(const statistics& found) {
    return {found.has(need::non_finite) ? std::optional(found.non_finite) : std::nullopt,
            found.range, found.mean(), found.stddev(), found.fingerprint};
  }

  [[nodiscard]] bool constant() const noexcept {
    return !range || range->min == range->max;
  }
};

/// `error / size`, and 1 against a size of nothing.
inline double share_of(double error, double size) noexcept {
  if (error == 0) {
    return 0;
  }
  return size > error * 1e-100 ? error / size : 1;
}

/// The relative L2 is at least this. Empty unless both have moments.
inline std::optional<double> moment_distance(const digest& reference, const digest& run) noexcept {
  if (!reference.mean || !reference.stddev || !run.mean || !run.stddev) {
    return std::nullopt;
  }
  return share_of(std::hypot(*run.mean - *reference.mean, *run.stddev - *reference.stddev),
                  std::hypot(*reference.mean, *reference.stddev));
}

inline std::optional<double> range_distance(const digest& reference, const digest& run) noexcept {
  if (!reference.range || !run.range) {
    return std::nullopt;
  }
  return share_of(std::max(std::abs(run.range->min - reference.range->min),
                           std::abs(run.range->max - reference.range->max)),
                  reference.range->abs_max());
}

/// How far apart two tensors are in all that ignores the order of their values.
inline std::optional<double> statistic_distance(const digest& reference,
                                                const digest& run) noexcept {
  return std::max(moment_distance(reference, run), range_distance(reference, run));
}

/// An estimate of the relative L2.
inline std::optional<double> fingerprint_distance(const digest& reference, const digest& run) {
  if (!reference.fingerprint || !run.fingerprint) {
    return std::nullopt;
  }
  return run.fingerprint->relative_l2(*reference.fingerprint).value_or(1);
}

inline bool same_non_finite(const digest& a, const digest& b) noexcept {
  const auto same = [](const occurrences& x, const occurrences& y) {
    return x.count == y.count && (x.count == 0 || x.first == y.first);
  };
  if (a.fingerprint && b.fingerprint && a.fingerprint->non_finite != b.fingerprint->non_finite) {
    return false;
  }
  return !a.non_finite || !b.non_finite ||
         (same(a.non_finite->nan, b.non_finite->nan) &&
          same(a.non_finite->positive_infinity, b.non_finite->positive_infinity) &&
          same(a.non_finite->negative_infinity, b.non_finite->negative_infinity));
}

/// The factor that brings a reference nearest to a run, and the relative error that it leaves.
struct scale_fit {
  double factor = 1;
  double residual = 0;
};

inline std::optional<scale_fit> fit_scale(const digest& reference, const digest& run) noexcept {
  if (!reference.fingerprint || !run.fingerprint || reference.fingerprint->norm() == 0) {
    return std::nullopt;
  }
  const auto& x = reference.fingerprint->sums;
  const auto& y = run.fingerprint->sums;
  double xx = 0;
  double xy = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    xx += static_cast<double>(x[i]) * x[i];
    xy += static_cast<double>(x[i]) * y[i];
  }
  double left = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    left += std::pow(y[i] - xy / xx * x[i], 2);
  }
  const int gap =
      std::clamp(run.fingerprint->exponent - reference.fingerprint->exponent, -900, 900);
  return scale_fit{std::ldexp(xy / xx, gap), std::ldexp(std::sqrt(left / xx), gap)};
}

} // namespace tensorvigil::detail::diffing
