#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/privacy.hpp>

namespace tensorvigil {

/// One layer's gradients in one step, without the loss scale. The figures cover the finite values.
struct layer_gradient_info {
  std::string name = {};
  std::optional<double> mean_abs_grad = 0; ///< empty if a replayed run did not measure it
  double max_abs_grad = 0;
  double grad_norm = 0;      ///< L2
  double flow_intensity = 0; ///< `grad_norm` over the frame's largest; 0 if that is 0
  std::uint64_t finite_count = 0;
  std::uint64_t non_finite_count = 0;
  bool is_vanishing = false;
  bool is_exploding = false;
};

struct gradient_frame {
  std::uint64_t step = 0;
  bool skipped = false;
  std::vector<layer_gradient_info> layers = {}; ///< in model order
  tensorvigil::phase phase = tensorvigil::phase::training;
};

namespace detail::collecting {

/// A magnitude as a collector may keep it: without the loss scale, and blurred if values are
/// private.
inline std::optional<double> keepable(const tensor_event& event,
                                      std::optional<double> magnitude) noexcept {
  const std::optional<double> unscaled = event.unscaled(magnitude);
  return event.run.statistics_only ? blurred(unscaled, event.stats.finite_count()) : unscaled;
}

/// What one gradient adds to its layer.
struct gradient_size {
  std::optional<double> mean_abs = 0;
  double max_abs = 0;
  double norm = 0;
  std::uint64_t finite = 0; ///< 0 if the magnitudes may not be kept
  std::uint64_t non_finite = 0;

  static gradient_size of(const tensor_event& event) noexcept {
    const statistics& stats = event.stats;
    const std::optional<double> length = keepable(event, stats.l2_norm());
    const std::optional<double> mean = keepable(event, stats.mean_abs()).value_or(0);
    return {stats.has(need::l1_norm) ? mean : std::nullopt,
            keepable(event, stats.abs_max()).value_or(0), length.value_or(0),
            length ? stats.finite_count() : 0, stats.non_finite.total()};
  }

  void add_to(layer_gradient_info& layer) const noexcept {
    layer.finite_count += finite;
    layer.non_finite_count += non_finite;
    if (finite != 0) {
      const double weight = static_cast<double>(finite) / static_cast<double>(layer.finite_count);
      if (layer.mean_abs_grad && mean_abs) {
        layer.mean_abs_grad = std::lerp(*layer.mean_abs_grad, *mean_abs, weight);
      } else {
        layer.mean_abs_grad.reset();
      }
      layer.max_abs_grad = std::max(layer.max_abs_grad, max_abs);
      layer.grad_norm = std::hypot(layer.grad_norm, norm);
    }
  }
};

/// `part / whole` for magnitudes, either of which may be 0 or infinite.
inline double share_of(double part, double whole) noexcept {
  if (whole == 0) {
    return 0;
  }
  return part == whole ? 1 : part / whole;
}

} // namespace detail::collecting

} // namespace tensorvigil
