#pragma once

#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/verdict.hpp>

namespace tensorvigil {

/// Lets an attached engine make its last probes of a step. Add and remove one only while no
/// `end_step` runs on that pipeline or request.
class step_hook {
public:
  /// Runs within `end_step`, before the step ends and with no lock held.
  virtual verdict before_end(step_outcome outcome) = 0;

  step_hook* next = nullptr; ///< the pipeline's own

protected:
  ~step_hook() = default;
};

} // namespace tensorvigil
