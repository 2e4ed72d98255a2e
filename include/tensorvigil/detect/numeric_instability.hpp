#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/detect/detail/episode.hpp>
#include <tensorvigil/detect/detail/site_map.hpp>

namespace tensorvigil::detect {

/// Finds values that are still finite but are leaving their dtype: activations or parameters that
/// grow towards an overflow, and tensors that have mostly sunk into the subnormals.
///
/// Only the largest positive value is followed, because masks use huge negative ones on purpose.
/// fp8 is scaled to fill its range, and a loss scaler does the same to gradients.
struct numeric_instability {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "numeric_instability";
  static constexpr auto group = feature_group::tensor_inspection;
  static constexpr need needs = need::extrema | need::subnormals;

  class state;
};

class numeric_instability::state {
public:
  explicit state(const numeric_instability& /*settings*/) noexcept {}

  void on_tensor(const tensor_event& event, reporter& report) {
    if (!detail::usable(event) || !is_floating(event.layout.type) ||
        size_of(event.layout.type) == 1) {
      return;
    }
    history& past = sites_[event];
    if (event.site.role != role::gradient) {
      judge_growth(event, past, report);
    }
    const std::uint64_t non_zero = event.stats.count - event.stats.zeros;
    past.sunken = 2 * event.stats.subnormals > non_zero ? past.sunken + 1 : 0;
    if (past.sunken >= probes_sunken) {
      // Converged gradients and a softmax's tail are tiny in any run, and then it matters little.
      const bool from_start = past.sunken > past.probes && event.site.role != role::activation &&
                              non_zero >= 256 && !event.run.loss_scale;
      sunken_.flag(report, event.site, from_start ? severity::medium : severity::low,
                   [&] { return describe_sunken(event, non_zero); });
    }
    ++past.probes;
  }

  void on_step(const step_event& /*event*/, reporter& /*report*/) noexcept {
    growth_.end_round();
    sunken_.end_round();
  }

private:
  static constexpr std::uint64_t probes_sunken = 20;
  static constexpr double f16_max = 65504;

  struct history {
    double usual = 0; // the largest value, which may rise by 5% a probe
    std::uint64_t probes = 0;
    std::uint64_t sunken = 0;
  };

  void judge_growth(const tensor_event& event, history& past, reporter& report) {
    const double largest = event.stats.max().value_or(0);
    const bool near_limit =
        event.layout.type == dtype::f16 && largest > f16_max / 2 && largest < f16_max;
    const bool runaway = past.probes != 0 && largest > 1e4 * past.usual;
    if (near_limit || runaway) {
      growth_.flag(report, event.site, runaway ? severity::high : severity::medium,
                   [&] { return describe_growth(event, largest, past.usual, runaway); });
    }
    // Growth from next to nothing up to 1 is how a zero-initialised layer wakes.
    past.usual = std::max(1.0, past.probes == 0
                                   ? largest
                                   : std::clamp(largest, past.usual * 0.999, past.usual * 1.05));
  }

  TENSORVIGIL_COLD static finding describe_growth(const tensor_event& event, double largest,
                                                  double usual, bool runaway) {
    // An extreme is one element's value, so it is blurred.
    const double shown = blurred(largest, 4).value_or(0);
    finding found{.kind = "numeric_instability"};
    found.message = detail::text({"reaches about ", detail::about(shown)});
    detail::append(found.message,
                   {runaway ? detail::text({", over 10,000 times its usual ",
                                            detail::about(blurred(usual, 4).value_or(0)), "."})
                            : ", over half of the largest f16 value."});
    found.advice = event.layout.type == dtype::f16
                       ? "It will soon overflow: scale it down, or keep this part in f32 or bf16."
                       : "Check this step's input for outliers, and the weights and the "
                         "normalisation before this probe.";
    found.add_evidence("max", shown);
    return found;
  }

  TENSORVIGIL_COLD static finding describe_sunken(const tensor_event& event,
                                                  std::uint64_t non_zero) {
    const double share =
        static_cast<double>(event.stats.subnormals) / static_cast<double>(non_zero);
    finding found{.kind = "numeric_instability"};
    found.message = detail::text(
        {"has ", detail::percent(share), " of its non-zero values below the normal range of ",
         name_of(event.layout.type), ", where they lose digits or become 0."});
    found.advice = event.site.role == role::gradient && event.layout.type == dtype::f16
                       ? "Scale the loss up, or use bf16."
                       : "Scale them up, or flush them to zero: subnormals are slow on many CPUs.";
    found.add_evidence("subnormal_share", share);
    return found;
  }

  static constexpr std::string_view causes = "non_finite|exploding_gradient|divergence|loss_spike|"
                                             "accumulating_gradient|vanishing_gradient|loss_scaler|"
                                             "subnormal_slowdown";

  detail::site_map<history> sites_;
  detail::episode growth_{causes, 100};
  detail::episode sunken_{causes, 1000};
};

} // namespace tensorvigil::detect
