#pragma once

#include <optional>

#include <tensorvigil/config/debug_config.hpp>

#include "commands.hpp"

namespace tensorvigil::tool {

/// Shows findings as running jobs record them. Returns when they have ended, or at Ctrl-C.
void follow(const summary_options& options, const std::optional<debug_config>& config);

} // namespace tensorvigil::tool
