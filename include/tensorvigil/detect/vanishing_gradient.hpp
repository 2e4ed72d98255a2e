#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>

namespace tensorvigil::detect {

/// Finds gradients that fade from layer to layer until next to nothing reaches the first.
///
/// One tiny gradient is no fault: a bias before a batch norm has one by construction, and so has a
/// branch that begins at zero. So layers are compared with each other, each by its strongest
/// gradient, and the fall must be steady with depth.
struct vanishing_gradient {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "vanishing_gradient";
  static constexpr auto group = feature_group::gradient_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return which == role::gradient ? need::moments : need::nothing;
  }

  double ratio = 1e-4;              ///< the weakest layer's gradient over the strongest's
  std::optional<double> limit = {}; ///< a fixed root mean square that is too small in any case
  std::uint64_t window = 10;        ///< in steps

  [[nodiscard]] std::string_view problem() const noexcept {
    const bool valid = is_finite(ratio) && ratio > 0 && ratio < 1 && window != 0 &&
                       (!limit || (is_finite(*limit) && *limit > 0));
    return valid
               ? ""
               : "vanishing_gradient: ratio must be between 0 and 1, and limit and window above 0.";
  }

  class state;
};

class vanishing_gradient::state {
public:
  explicit state(const vanishing_gradient& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    if (event.site.role == role::gradient && detail::usable_in_training(event)) {
      layer& seen = layers_.at(event.site, detail::layer_of(event.site.name));
      const double norm = event.unscaled(event.stats.l2_norm()).value_or(0);
      const double rms = norm / std::sqrt(static_cast<double>(event.stats.count));
      seen.site = seen.site == untracked ? event.site.id : seen.site;
      seen.this_step = std::max(seen.this_step, rms);
    }
  }

  void on_step(const step_event& event, reporter& report) {
    bool any = false;
    for (layer& seen : layers_.entries) {
      seen.in_window = std::max(seen.in_window, event.skipped ? 0 : seen.this_step);
      any = any || (!event.skipped && seen.this_step > 0);
      seen.this_step = 0;
    }
    since_ = steps_ == 0 ? event.run.step : since_;
    if (any && ++steps_ == settings_.window) {
      judge(report);
      episode_.end_round();
      steps_ = 0;
    }
  }

private:
  struct layer {
    site_id site = untracked;
    double this_step = 0;
    double in_window = 0; // the largest root mean square
  };

  /// The correlation of the layers' log magnitudes with their order.
  [[nodiscard]] double steadiness() const noexcept {
    const auto n = static_cast<double>(flow_.size());
    double sum = 0;
    double squares = 0;
    double products = 0;
    for (std::size_t i = 0; i < flow_.size(); ++i) {
      const double y = std::log(flow_[i].in_window);
      sum += y;
      squares += y * y;
      products += y * (static_cast<double>(i) - (n - 1) / 2);
    }
    const double spread = (squares - sum * sum / n) * n * (n * n - 1) / 12;
    return spread > 0 ? products / std::sqrt(spread) : 0;
  }

  void judge(reporter& report) {
    flow_.clear();
    double strongest = 0;
    for (layer& seen : layers_.entries) {
      if (seen.in_window > 0 && is_finite(seen.in_window)) {
        flow_.push_back(seen);
        strongest = std::max(strongest, seen.in_window);
      }
      seen.in_window = 0;
    }
    // Gradients may be probed in either order. From here on, the strong end is first.
    const double trend = flow_.size() < 4 ? 0 : steadiness();
    if (trend > 0) {
      std::reverse(flow_.begin(), flow_.end());
    }
    const auto first_below = [&](double bound) {
      return std::find_if(flow_.begin(), flow_.end(),
                          [&](const layer& seen) { return seen.in_window < bound; });
    };
    const bool fades =
        std::abs(trend) > 0.9 && flow_.back().in_window < settings_.ratio * strongest;
    const auto dies =
        first_below(fades ? settings_.ratio * strongest : settings_.limit.value_or(0));
    if (dies != flow_.end()) {
      const auto depth = static_cast<std::size_t>(dies - flow_.begin());
      episode_.flag(report, report.site_of(dies->site), severity::high,
                    [&] { return fades ? write_up(report, depth, strongest) : write_up(*dies); });
    }
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const reporter& report, std::size_t depth,
                                                  double strongest) const {
    const double last = flow_.back().in_window / strongest;
    const double per_layer = std::pow(last, 1 / static_cast<double>(flow_.size() - 1));
    finding found{.kind = "vanishing_gradient"};
    found.message =
        detail::text({"is where the flow dies: ", depth, " layers back from the output, it is ",
                      flow_[depth].in_window / strongest, " of the strongest layer's. Since step ",
                      since_, " each of the ", flow_.size(), " layers has passed on about ",
                      detail::about(per_layer), " of what it gets, and ",
                      detail::quoted{detail::layer_of(report.site_of(flow_.back().site).name)},
                      " is left with ", last, "."});
    found.advice = "Use ReLU or GELU rather than sigmoid, initialise to keep the variance, or add "
                   "residual connections or normalisation.";
    found.add_evidence("depth", static_cast<double>(depth));
    found.add_evidence("layers", static_cast<double>(flow_.size()));
    found.add_evidence("ratio", last);
    found.add_evidence("since_step", static_cast<double>(since_));
    return found;
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(const layer& weak) const {
    finding found{.kind = "vanishing_gradient"};
    found.message = detail::text(
        {"is in a layer whose gradients have had a root mean square of at most ", weak.in_window,
         " since step ", since_, ", below the limit of ", settings_.limit.value_or(0), "."});
    found.advice = "Check the layers between this one and the loss for saturation or tiny weights.";
    found.add_evidence("rms", weak.in_window);
    found.add_evidence("since_step", static_cast<double>(since_));
    return found;
  }

  vanishing_gradient settings_;
  detail::name_map<layer> layers_;
  std::vector<layer> flow_;
  std::uint64_t steps_ = 0;
  std::uint64_t since_ = 0;
  detail::episode episode_{"non_finite|exploding_gradient|divergence|saturated_units|dead_units",
                           10};
};

} // namespace tensorvigil::detect
