#pragma once

#include <optional>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/io/trace/segments.hpp>

#include "commands.hpp"

namespace tensorvigil::tool {

/// The files that the options name, in reading order. There is at least one.
std::vector<detail::trace_segment> find_segments(const trace_options& options);

/// Warns of the settings that mean nothing in a replay.
std::optional<debug_config> load_settings(const trace_options& options);

} // namespace tensorvigil::tool
