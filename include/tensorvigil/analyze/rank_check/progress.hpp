#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tensorvigil/analyze/rank_check/parts.hpp>
#include <tensorvigil/analyze/rank_check/roster.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::ranks {

/// Where a rank stands in its program, in terms that hold for the others too. One rank may evaluate
/// alone, so the steps and the probes of that phase move it no further.
class progress {
public:
  /// The place of a probe, which is then counted.
  void pass(const site& where, const run_state& run, first_fault* place) noexcept {
    // Weights are probed after the update; or else first of all, before the forward pass.
    constexpr std::uint32_t stages[] = {1, 3, 4, 2}; // by role
    within& own = phases_[static_cast<std::size_t>(run.phase)];
    own.begun = own.begun || where.role != role::parameter;
    if (own.program == 0 && where.role == role::activation) {
      own.program = stable_hash(where.name);
    }
    const std::uint32_t stage = own.begun ? stages[static_cast<int>(where.role)] : 0;
    if (place != nullptr) {
      place->step = step(run);
      place->collectives = collectives;
      place->stage = stage;
      place->probes = own.probes[stage];
      place->program = spread<std::uint32_t>::of(own.program, place->rank);
    }
    ++own.probes[stage];
  }

  /// The number of the step under way. After a `set_step` it is the host's own again.
  std::uint64_t step(const run_state& run) noexcept {
    evaluated_ = run.step == expected_ ? evaluated_ : 0;
    expected_ = run.step;
    return run.step - evaluated_;
  }

  void end_step(const run_state& run) noexcept {
    ended_step = step(run);
    ++expected_;
    evaluated_ += run.phase == phase::evaluation ? 1 : 0;
    collectives = 0;
    for (within& each : phases_) {
      each = {each.program};
    }
  }

  std::uint64_t ended_step = 0;
  std::uint64_t collectives = 0; ///< in this step

private:
  struct within {
    std::uint32_t program = 0;
    bool begun = false;
    std::array<std::uint64_t, 5> probes = {}; // by stage
  };

  std::array<within, 3> phases_;
  std::uint64_t expected_ = 0;
  std::uint64_t evaluated_ = 0;
};

} // namespace tensorvigil::detail::ranks
