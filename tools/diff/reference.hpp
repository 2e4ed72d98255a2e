#pragma once

#include "commands.hpp"
#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// Adds the diff of a trace against a reference, if one is given, and its findings.
void add_comparison(assessment& verdict, const trace_options& traces,
                    const comparison_options& against);

} // namespace tensorvigil::tool
