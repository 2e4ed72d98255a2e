#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// How one parameter has been learning. A figure is empty if it is switched off or was not probed.
struct parameter_advice {
  std::string name = {};
  /// What to multiply its layer's learning rate by. Only a weight matrix or a kernel has one, and
  /// it is 1 if the rate may stay.
  std::optional<double> rate_factor = {};
  std::optional<double> update_ratio = {};    ///< an update's L2 norm over the parameter's, of late
  std::optional<double> lost_share = {};      ///< of the values with a gradient, those that stayed
  std::optional<double> gradient_cosine = {}; ///< between successive steps' gradients, of late
  std::optional<double> drift = {};           ///< the distance from its first probe, over that norm
  std::optional<double> growth = {};          ///< its norm over the first
  /// The ratio of a huge early update, after which it slowed down. The advice then follows that.
  std::optional<double> thrown_by = {};
};

/// The batch at which a gradient's noise is as large as its mean. A much larger one gains little.
struct noise_scale {
  double micro_batches = 0;
  double standard_error = 0; ///< from the scatter between steps
  std::uint64_t steps = 0;
};

struct advice_result {
  std::string headline = {};
  std::vector<parameter_advice> parameters = {}; ///< the furthest from the target first
  std::optional<noise_scale> noise = {};
  std::vector<std::string> notes = {};
  std::vector<finding> findings = {};

  [[nodiscard]] const parameter_advice* find(std::string_view name) const noexcept {
    for (const parameter_advice& each : parameters) {
      if (each.name == name) {
        return &each;
      }
    }
    return nullptr;
  }

  [[nodiscard]] analysis to_analysis() const {
    analysis out{"training_advice", headline, notes};
    if (noise) {
      out.notes.insert(
          out.notes.begin(),
          detail::text({"The gradient noise scale is ", detail::about(noise->micro_batches),
                        " +/- ", detail::about(noise->standard_error),
                        " micro-batches. A batch much larger than that gains little."}));
    }
    out.columns = {"parameter", "rate_factor", "update_ratio", "gradient_cosine",
                   "drift",     "growth",      "lost_share"};
    const auto cell = [](std::optional<double> figure) {
      return figure ? analysis::cell(*figure) : analysis::cell();
    };
    out.rows.reserve(parameters.size());
    for (const parameter_advice& each : parameters) {
      out.rows.push_back({each.name, cell(each.rate_factor), cell(each.update_ratio),
                          cell(each.gradient_cosine), cell(each.drift), cell(each.growth),
                          cell(each.lost_share)});
    }
    out.findings = findings;
    return out;
  }
};

} // namespace tensorvigil
