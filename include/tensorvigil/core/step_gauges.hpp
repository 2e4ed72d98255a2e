#pragma once

#include <string_view>

// The readings of `kernel_profile` that other policies know. A replay has them too.
namespace tensorvigil::detail {

/// It is no `step_time`, as it holds idle time and waits for a CPU, and ignores the step's work.
inline constexpr std::string_view step_seconds_gauge = "step.seconds";

/// The profile holds the host's `step_time` against those of this many kinds of step.
inline constexpr std::string_view step_kinds_gauge = "step.compared_kinds";

} // namespace tensorvigil::detail
