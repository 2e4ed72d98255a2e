#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "scenario.hpp"

namespace faults {

struct watched_run {
  outcome truth;
  std::vector<tv::finding> findings; ///< in the order in which they were raised
};

/// Runs a scenario under a fresh pipeline: the training preset with its default settings. With a
/// `replay_rate` the findings are those of replaying a trace that was sampled at that rate. If it
/// is 1, they must equal the live ones.
watched_run watch(const scenario& chosen, const setup& given, std::optional<double> replay_rate);

/// Runs a model under a precision forecast for f16, and records the result with `to`.
void record_forecast(tv::probe to, tv::dtype accumulator,
                     const std::function<void(tv::probe)>& run);

} // namespace faults
