#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/diff/contrast.hpp>
#include <tensorvigil/analyze/diff/figures.hpp>
#include <tensorvigil/analyze/diff/fits.hpp>
#include <tensorvigil/analyze/diff/options.hpp>
#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/analyze/diff/side.hpp>

namespace tensorvigil::detail::diffing {

/// Tells noise from a departure. Honest noise grows with depth, so it sees the pairs in order and
/// holds each to a multiple of the noise so far.
class judge {
public:
  /// How many times the limit one element's error may be.
  static constexpr double spike_factor = 16;

  explicit judge(const diff_options& options)
      : given_(find_precision(options.precision)), fixed_(options.tolerance),
        leniency_(std::exp2(10 * (0.8 - options.config.regression_sensitivity))) {}

  /// If either has no values, both need figures.
  [[nodiscard]] tensor_comparison compare(const specimen& reference, const specimen& run) {
    const bool by_values = reference.values && run.values;
    tensor_comparison out{.reference = reference.layout, .run = run.layout};
    out.compared_on = by_values ? basis::values : basis_of(*reference.figures, *run.figures);
    const precision* const format = format_of(reference, run);
    out.precision = format != nullptr ? format->name : "";
    out.limit = limit_for(format);
    massive_here_.clear();
    if (!comparable(reference.layout.shape, run.layout.shape)) {
      out.departs = true;
    } else if (by_values) {
      compare_values(*reference.values, *run.values, format, out);
    } else {
      compare_figures(*reference.figures, *run.figures, format, out);
    }
    return out;
  }

  /// The latest pair agreed, and came before any that did not.
  void accept(const tensor_comparison& pair) {
    if (!pair.precision.empty()) {
      coarsest_ = coarser(coarsest_, find_precision(std::string(pair.precision)));
      noise_ = std::max(noise_, pair.error.value_or(0));
    }
    for (const auto& [row, ratio] : massive_here_) {
      massive_[row] = ratio;
    }
  }

  /// The error in an element that counts as none.
  [[nodiscard]] double underflow(const tensor_comparison& pair) const {
    return fixed_ ? 0 : underflow_of(coarser(pair.reference.type, pair.run.type));
  }

private:
  using basis = tensor_comparison::basis;

  /// How many times the noise so far is a jump.
  static constexpr double jump = 8;

  static basis basis_of(const digest& reference, const digest& run) noexcept {
    if (reference.fingerprint && run.fingerprint) {
      return basis::fingerprint;
    }
    return statistic_distance(reference, run) ? basis::statistics : basis::non_finite_counts;
  }

  [[nodiscard]] const precision* format_of(const specimen& a, const specimen& b) const noexcept {
    const precision* const own = coarser(a.format, b.format);
    return own != nullptr ? coarser(own, given_) : nullptr;
  }

  [[nodiscard]] double limit_for(const precision* format) const noexcept {
    if (format == nullptr || fixed_) {
      return format != nullptr ? *fixed_ : 0;
    }
    return leniency_ * std::clamp(jump * noise_, format->step, coarser(format, coarsest_)->ceiling);
  }

  /// Rounding points every way, so an error that is one factor for a whole row stands out well
  /// below the limit. A wrong epsilon in a norm is such. The factor's own rounding is allowed for:
  /// that of a sum over the row.
  [[nodiscard]] double scale_limit(const precision& format, std::uint64_t row) const noexcept {
    const double roundings = std::max(16.0, std::sqrt(static_cast<double>(row)) / 2);
    const double own = format.rounding * (format.rounding < 1e-6 ? roundings : 2);
    return leniency_ * std::max(own, jump / 2 * noise_);
  }

  /// Rows that are mostly their mean, as logits are, look scaled by any error in that one number.
  static bool is_scaled(const contrast& pair) {
    const std::vector<group_sums> rows = pair.sums_by(pair.rows());
    return fit_factors(pair, rows).residual < pair.error() / 3 &&
           fit_offsets(pair, rows).residual > pair.error() * 2 / 3;
  }

  void compare_values(const dense& reference, const dense& run, const precision* format,
                      tensor_comparison& out) {
    const dtype coarse = coarser(out.reference.type, out.run.type);
    const figures plain(reference, run, coarse);
    plain.write_to(out, coarse);
    out.error = 0;
    out.departs = plain.non_finite_mismatches != 0;
    if (plain.different == 0) {
      return;
    }
    const contrast pair(reference, run, underflow(out), massive_);
    const double limit = out.limit.value_or(0);
    massive_here_ = pair.massive();
    out.error = std::max(pair.error(), pair.plain_error());
    out.departs = out.departs || format == nullptr || limit == 0 || out.error > limit ||
                  spikes(pair, spike_factor * limit).count != 0;
    const std::uint64_t row = pair.rows().stride;
    if (!out.departs && !fixed_ && row >= fewest_to_fit &&
        pair.error() > scale_limit(*format, row) && is_scaled(pair)) {
      out.departs = true;
      out.limit = scale_limit(*format, row);
    }
  }

  void compare_figures(const digest& reference, const digest& run, const precision* format,
                       tensor_comparison& out) const {
    out.departs = !same_non_finite(reference, run);
    if (out.compared_on == basis::non_finite_counts) {
      out.limit.reset();
      return;
    }
    const axes shape = squeezed(out.reference.shape);
    const auto row = static_cast<std::uint64_t>(shape.empty() ? 1 : shape[shape.size() - 1]);
    if (out.compared_on == basis::fingerprint) {
      out.error = fingerprint_distance(reference, run);
      out.relative_l2 = run.fingerprint->relative_l2(*reference.fingerprint);
      out.cosine = run.fingerprint->cosine(*reference.fingerprint);
      out.departs |= format == nullptr && reference.fingerprint != run.fingerprint;
      const std::optional<scale_fit> scaled = fit_scale(reference, run);
      if (format != nullptr && !fixed_ && row >= fewest_to_fit && scaled &&
          scaled->residual < out.error.value_or(0) / 3 &&
          reference.stddev.value_or(0) >= std::abs(reference.mean.value_or(0))) {
        out.limit = std::min(out.limit.value_or(0), scale_limit(*format, row));
      }
    } else {
      // Moments are summed in float within a block, and blurred ones keep five bits.
      const double resolution = reference.blurred || run.blurred ? 0.1 : 1e-6;
      out.error = statistic_distance(reference, run);
      out.limit = std::max(out.limit.value_or(0), resolution);
    }
    const double rms = std::hypot(reference.mean.value_or(0), reference.stddev.value_or(0));
    if (rms > 0 && out.error.value_or(0) * rms < underflow(out)) {
      out.error = 0;
    }
    out.departs |= out.error > out.limit;
  }

  const precision* given_;
  std::optional<double> fixed_;
  double leniency_;
  const precision* coarsest_ = nullptr; // so far: its noise is in all that follows
  double noise_ = 0;
  massive_rows massive_;
  massive_rows massive_here_;
};

} // namespace tensorvigil::detail::diffing
