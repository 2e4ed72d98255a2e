#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/units.hpp>

namespace tensorvigil::detect {

/// Finds units that stay copies of each other though the model is being updated. Units with equal
/// weights in and equal weights out get equal gradients, so training never tells them apart.
struct duplicate_units {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "duplicate_units";
  static constexpr auto group = feature_group::model_diagnostics;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    return detail::unit_needs(which);
  }

  double max_share = 0.25; ///< of the units that vary, how many may repeat another

  [[nodiscard]] std::string_view problem() const noexcept {
    const bool valid = is_finite(max_share) && max_share >= 0 && max_share < 1;
    return valid ? "" : "duplicate_units: max_share must be at least 0 and below 1.";
  }

  class state;
};

class duplicate_units::state {
public:
  explicit state(const duplicate_units& settings) noexcept : settings_(settings) {}

  void on_tensor(const tensor_event& event, reporter& report) {
    learning_ =
        learning_ || event.site.role == role::gradient || event.site.role == role::parameter;
    if (event.run.phase != phase::training || !detail::has_units(event)) {
      return;
    }
    layer& seen = layers_[event];
    if (updates_ < seen.next_check || detail::values_per_unit(event) < 2) {
      return;
    }
    seen.next_check = updates_ + updates_between_checks;
    const std::size_t copies = count_copies(event);
    if (detail::share(copies, varying_.size()) <= settings_.max_share) {
      seen.streak = 0;
      return;
    }
    seen.since = seen.streak++ == 0 ? event.run.step : seen.since;
    if (seen.streak >= checks) {
      // With no weights of its own name, it may be a grey image or a repeated head.
      const bool trained = owns_weights(event.site.name, report) ||
                           2 * copies > varying_.size() + varying_.size() / 2;
      episode_.flag(report, event.site, trained ? severity::high : severity::low,
                    [&] { return write_up(copies, seen.since); });
    }
  }

  void on_step(const step_event& event, reporter& /*report*/) noexcept {
    if (learning_ && !event.skipped && event.run.sampled) {
      ++updates_;
      episode_.end_round();
    }
    learning_ = false;
  }

private:
  static constexpr std::uint64_t updates_between_checks = 4;
  static constexpr std::uint64_t checks = 3;
  /// Kernels may sum the last columns of a product in another order.
  static constexpr double tolerance = 1e-5;

  struct layer {
    std::uint64_t next_check = 0;
    std::uint64_t streak = 0;
    std::uint64_t since = 0;
  };

  struct unit {
    double mean;
    double rms;
    std::size_t index;
  };

  static bool owns_weights(std::string_view owner, const reporter& report) noexcept {
    for (site_id id = 0; id < report.site_count(); ++id) {
      const site other = report.site_of(id);
      if (other.role != role::activation && other.name != owner &&
          detail::layer_of(other.name) == detail::layer_of(owner)) {
        return true;
      }
    }
    return false;
  }

  /// Units count as copies if their means and their root mean squares both agree. Constant units
  /// are left out: those are dead or saturated.
  std::size_t count_copies(const tensor_event& event) {
    const auto values = static_cast<double>(detail::values_per_unit(event));
    const bool binary =
        detail::kind_of(event) == activation_kind::unknown && event.stats.abs_max() == 1;
    varying_.clear();
    varying_.reserve(event.stats.channel_moments.size());
    for (std::size_t i = 0; i < event.stats.channel_moments.size() && !binary; ++i) {
      const channel_sums& sums = event.stats.channel_moments[i];
      const unit each{sums.values / values, std::sqrt(sums.squares / values), i};
      if (each.rms - std::abs(each.mean) > tolerance * each.rms && std::abs(each.rms - 1) > 1e-3) {
        varying_.push_back(each); // a normalised or fully saturated unit has an rms of 1
      }
    }
    std::sort(varying_.begin(), varying_.end(),
              [](const unit& a, const unit& b) { return a.rms < b.rms; });
    std::size_t copies = 0;
    for (std::size_t i = 1; i < varying_.size(); ++i) {
      const unit& a = varying_[i - 1];
      const unit& b = varying_[i];
      const bool centred = std::abs(b.mean) < 1e-3 * b.rms; // batch norm makes all units look alike
      if (!centred && std::max(b.rms - a.rms, std::abs(b.mean - a.mean)) <= tolerance * b.rms) {
        pair_[0] = std::min(a.index, b.index);
        pair_[1] = std::max(a.index, b.index);
        ++copies;
      }
    }
    return copies;
  }

  [[nodiscard]] TENSORVIGIL_COLD finding write_up(std::size_t copies, std::uint64_t since) const {
    finding found{.kind = "duplicate_units"};
    found.message =
        detail::text({"has ", copies, " units that repeat another, among the ", varying_.size(),
                      " that vary. Units ", pair_[0], " and ", pair_[1],
                      ", for one, have been copies through every update since step ", since, "."});
    found.advice = "Initialise this layer's weights, or the next one's, at random.";
    found.add_evidence("copies", static_cast<double>(copies));
    found.add_evidence("units", static_cast<double>(varying_.size()));
    found.add_evidence("since_step", static_cast<double>(since));
    return found;
  }

  duplicate_units settings_;
  detail::site_map<layer> layers_;
  std::vector<unit> varying_;
  std::size_t pair_[2] = {};
  std::uint64_t updates_ = 0;
  bool learning_ = false; // in this step
  detail::episode episode_{"non_finite|exploding_gradient|divergence|saturated_units|dead_units",
                           100};
};

} // namespace tensorvigil::detect
