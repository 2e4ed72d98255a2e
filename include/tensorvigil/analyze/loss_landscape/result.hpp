#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/config/advanced_ml_debugging_config.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

struct landscape_options {
  advanced_ml_debugging_config config = {};
  std::uint64_t seed = 0;
  double radius = 0.1;             ///< of the slices, as a share of the parameters' norm
  std::size_t points_per_side = 5; ///< of a slice
  std::size_t max_iterations = 40; ///< for the sharpness; each takes two gradients
};

/// The loss at one distance from the parameters, along each direction.
struct slice_point {
  double offset = 0;                   ///< as a share of the parameters' norm
  double random = 0;                   ///< each tensor moves by that share of its own norm
  std::optional<double> downhill = {}; ///< against the gradient
};

struct landscape_result {
  std::string error = {}; ///< if it is not empty, there are no figures
  std::optional<double> loss = {};
  std::vector<slice_point> slices = {};
  std::optional<double> sharpness = {}; ///< the Hessian's largest eigenvalue
  std::optional<double> hessian_trace = {};
  std::optional<double> trace_error = {}; ///< its standard error
  std::vector<std::string> notes = {};
  std::uint64_t evaluations = 0; ///< of both callbacks

  /// Above it, plain gradient descent moves away from a minimum as sharp as this.
  [[nodiscard]] std::optional<double> max_stable_rate() const noexcept {
    return sharpness && *sharpness > 0 ? std::optional(2 / *sharpness) : std::nullopt;
  }

  [[nodiscard]] analysis to_analysis() const {
    analysis out{"loss_landscape", error, notes, {"offset", "random", "downhill"}};
    if (loss) {
      detail::append(out.headline, {"The loss is ", *loss, "."});
    }
    if (sharpness) {
      detail::append(out.headline, {" Its sharpness is ", *sharpness, "."});
    }
    if (const std::optional<double> rate = max_stable_rate()) {
      detail::append(out.headline, {" Along its sharpest direction, plain gradient descent is "
                                    "stable below a learning rate of ",
                                    detail::about(*rate), "."});
    }
    if (hessian_trace && trace_error) {
      detail::append(out.headline, {" The Hessian's trace is ", *hessian_trace, " +/- ",
                                    detail::about(*trace_error), "."});
    }
    out.rows.reserve(slices.size());
    for (const slice_point& each : slices) {
      out.rows.push_back({each.offset, each.random,
                          each.downhill ? analysis::cell(*each.downhill) : analysis::cell()});
    }
    return out;
  }
};

} // namespace tensorvigil
