#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

struct feature_sensitivity {
  axes index = {}; ///< in the input
  double gain = 0; ///< the length of the outputs' change, over this one value's
};

struct sensitivity_result {
  std::string error = {}; ///< if not empty, there are no figures
  /// The root mean square, over random directions, of the outputs' change over the input's.
  std::optional<double> gain = {};
  std::optional<double> standard_error = {}; ///< of that
  std::optional<double> max_gain = {};
  /// How much the outputs bend over a step, as a share of how far they move: 0 if they are linear.
  std::optional<double> nonlinearity = {};
  std::vector<feature_sensitivity> features = {}; ///< the largest first
  std::optional<double> step = {};                ///< by which each value was moved, both ways
  std::uint64_t evaluations = 0;
  std::vector<std::string> notes = {};

  [[nodiscard]] analysis to_analysis() const {
    analysis out{.kind = "input_sensitivity",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"feature", "gain"}};
    out.rows.reserve(features.size());
    for (const feature_sensitivity& each : features) {
      out.rows.push_back({detail::text({each.index}), each.gain});
    }
    return out;
  }

private:
  [[nodiscard]] std::string headline() const {
    if (!error.empty()) {
      return "The sensitivity was not measured. " + error;
    }
    std::string out = detail::text({"The model ran on ", evaluations, " inputs."});
    if (gain && max_gain) {
      detail::append(out, {" Its outputs move ", *gain, " times as far as its input"});
      if (standard_error) {
        detail::append(out, {" (standard error ", detail::about(*standard_error), ")"});
      }
      detail::append(out, {", and at most ", *max_gain, " times."});
    }
    if (!features.empty()) {
      detail::append(out, {" They depend most on the value at ", features[0].index, "."});
    }
    return out;
  }
};

} // namespace tensorvigil
