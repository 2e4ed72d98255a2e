#pragma once

#include <string>

#include <tensorvigil/collect/flow/summary.hpp>
#include <tensorvigil/collect/info/records.hpp>

#include "run/assessment.hpp"

namespace tensorvigil::tool {

/// A heading and what was seen. `in_full` adds the evidence, the history and the echoes.
std::string finding_text(const placed_finding& placed, const assessment& verdict, bool in_full);

/// A heading, the headline, the notes and the first rows.
std::string analysis_text(const placed_analysis& placed, const assessment& verdict);

std::string summary_text(const assessment& verdict, const gradient_flow_summary& flow);

std::string summary_json(const assessment& verdict, const gradient_flow_summary& flow,
                         const info::debug_info& details);

} // namespace tensorvigil::tool
