#pragma once

#include <optional>

#include <tensorvigil/config/debug_config.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Makes one verdict of the runs that are the ranks of a job. What several ranks found is listed
/// once, and what only their traces together show is added. Throws a refusal.
void join_ranks(assessment& verdict, const std::optional<debug_config>& config);

} // namespace tensorvigil::tool
