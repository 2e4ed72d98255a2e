#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/gradient_check/diagnosis.hpp>

namespace tensorvigil {

struct gradient_check_options {
  /// The dtype that the model computes in, if it is coarser than a parameter's or its gradient's.
  dtype precision = dtype::f64;
  /// The relative error of a correct gradient. By default it follows the dtype.
  std::optional<double> tolerance = {};
  std::size_t directions = 8; ///< random ones for each parameter, which move all of it
  std::size_t elements = 16;  ///< that are moved alone, for each parameter
  std::uint64_t seed = 1;
};

namespace detail::differencing {

/// Checks one finite parameter with a finite gradient.
class examiner {
public:
  /// `model_size` is the root mean square of the largest gradient in the model.
  examiner(loss_function& loss, const subject& tested, dtype precision, double model_size,
           const gradient_check_options& options)
      : loss_(loss), tested_(tested), options_(options), draw_(tested.size(), options.seed),
        tolerance_(options.tolerance.value_or(usual_tolerance(precision))),
        size_(sizes_of(tested, precision, model_size)),
        meter_(loss, tested, precision, tolerance_, size_.for_tolerance, draw_.random()) {}

  void examine(parameter_check& out) {
    for (std::size_t i = 0; i < options_.directions; ++i) {
      observe(draw_.random());
    }
    random_ones_ = seen_.size();
    for (std::size_t count = 4; count <= std::min<std::size_t>(tested_.size(), 1024); count *= 4) {
      observe(draw_.uphill(tested_.gradient(), count));
    }
    for (const std::size_t position : draw_.sample(options_.elements)) {
      observe({{position, 1.0}});
    }
    out.noise = meter_.noise();
    const double evidence = weigh_errors();

    if (evidence >= convincing) {
      out.status = check_status::failed;
      out.error = relative_error();
      diagnosis(tested_, meter_, draw_, seen_).explain(suspect_, suspect_error_, out);
      return;
    }
    out.resolution = resolution();
    if (!out.resolution || *out.resolution > coarsest_pass() || evidence >= convincing / 2) {
      out.status = check_status::inconclusive;
      out.message = "could not be judged: " + obstacle(out);
    }
  }

private:
  /// Dozens of slopes are judged, each with an estimated uncertainty, so one that is barely out of
  /// bounds proves little. This takes five of those, or one that is five times as far out.
  static constexpr double convincing = 5;

  /// Of a typical element of the gradient.
  struct sizes {
    double for_tolerance;
    double for_resolution;
    bool negligible;
  };

  static double root_of(std::size_t count) noexcept {
    return std::sqrt(static_cast<double>(count));
  }

  static double usual_tolerance(dtype precision) noexcept {
    constexpr double by_dtype[] = {1e-6, 1e-3, 2e-2, 6e-2};
    return by_dtype[static_cast<int>(precision)];
  }

  /// A gradient that is zero by construction, as of a bias before a norm, holds the rounding errors
  /// of sums that cancel. It has no size of its own to be judged by.
  [[nodiscard]] sizes sizes_of(const subject& tested, dtype precision, double model_size) const {
    const double own = root_mean_square(tested.gradient());
    const double residue = std::min(1024 * roundoff(precision), 0x1p-7) * model_size;
    return own > residue ? sizes{own, own, false}
                         : sizes{3 * residue / tolerance_, model_size, true};
  }

  [[nodiscard]] double coarsest_pass() const noexcept {
    const double usual = std::max(5 * tolerance_, options_.tolerance ? 0 : 0.02);
    return size_.negligible ? 0.05 : usual;
  }

  /// On a kink any slope between those of its sides is right. Kinks of both signs can cancel in one
  /// direction's bend, so each slope is granted those that the others saw.
  [[nodiscard]] double weigh_errors() const {
    std::vector<double> of_elements = {0};
    double per_element = 0;
    for (const slope& each : seen_) {
      if (each.elements == 1) {
        of_elements.push_back(each.kink);
      } else {
        per_element = std::max(per_element, each.kink / root_of(each.elements));
      }
    }
    per_element = std::max(per_element, root_mean_square(of_elements));
    const double largest = *std::max_element(of_elements.begin(), of_elements.end());
    double evidence = 0;
    for (const slope& each : seen_) {
      const double kink = std::max(largest, per_element * root_of(each.elements));
      const double bound = each.allowed + each.uncertainty + 2 * kink;
      if (each.steady && std::abs(each.error) > bound) {
        evidence += std::abs(each.error) / std::max(bound, std::abs(each.error) / convincing / 2);
      }
    }
    return evidence;
  }

  void observe(const direction& along) {
    const slope found = meter_.measure(along);
    if (!found.known) {
      return;
    }
    seen_.emplace_back(found, along, tested_);
    on_kink_ = on_kink_ || found.kink > found.allowed;
    if (found.wrong() && std::abs(found.error) > std::abs(suspect_error_)) {
      suspect_ = along;
      suspect_error_ = found.error;
    }
  }

  /// Along random signs, a slope's deviation is the L2 norm of the tensor behind it.
  template <class Figure>
  [[nodiscard]] double norm_of(const Figure& figure) const {
    std::vector<double> figures(random_ones_);
    std::transform(seen_.data(), seen_.data() + random_ones_, figures.begin(), figure);
    return root_mean_square(figures);
  }

  [[nodiscard]] std::optional<double> relative_error() const {
    const double whole = std::max(norm_of([](const slope& each) { return each.claimed; }),
                                  norm_of([](const slope& each) { return each.measured(); }));
    const double error = norm_of([](const slope& each) { return each.error; });
    return whole > 0 ? std::optional(error / whole) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> resolution() const {
    const double whole = size_.for_resolution * root_of(tested_.size());
    const double hidden =
        norm_of([](const slope& each) { return std::max(each.allowed, each.agreement); });
    if (whole == 0 || random_ones_ == 0) {
      return std::nullopt;
    }
    // A wrong scale shows best uphill, where no random sign can cancel it.
    std::optional<double> uphill;
    for (std::size_t i = random_ones_; i < seen_.size() && seen_[i].elements > 1; ++i) {
      if (!size_.negligible) {
        const double share = seen_[i].agreement / seen_[i].claimed;
        uphill = std::min(share, uphill.value_or(share));
      }
    }
    return std::max(hidden / whole, uphill.value_or(0));
  }

  [[nodiscard]] std::string obstacle(const parameter_check& out) const {
    if (seen_.empty()) {
      return "no step that its dtype can hold gave a finite loss";
    }
    if (!out.resolution) {
      return "it is zero, and the loss shows no slope to compare that with";
    }
    if (*out.resolution <= coarsest_pass()) {
      return "a few differences disagree with it, by too little to be sure; try another seed";
    }
    const std::string hidden = text({", which could hide an error of ",
                                     *out.resolution < 1 ? percent(*out.resolution) : "100%"});
    if (loss_.scatter >= meter_.noise() / 2 && loss_.scatter > 0) {
      return text({"the loss varies by ", about(loss_.scatter), " with the same parameters", hidden,
                   "; fix its random seed and its batch"});
    }
    if (on_kink_) {
      return text({"the loss has kinks at or near these values", hidden,
                   "; add a little noise to the parameters, or use a wider dtype"});
    }
    return text({"the loss is too rough (its noise is ", about(meter_.noise()), ")", hidden,
                 "; compute it in a wider dtype, or on a smaller batch"});
  }

  loss_function& loss_;
  const subject& tested_;
  const gradient_check_options& options_;
  directions draw_;
  double tolerance_;
  sizes size_;
  slope_meter meter_;
  std::vector<observation> seen_;
  std::size_t random_ones_ = 0; // which come first
  bool on_kink_ = false;
  direction suspect_;
  double suspect_error_ = 0;
};

} // namespace detail::differencing

} // namespace tensorvigil
