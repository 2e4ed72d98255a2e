#pragma once

#include <optional>
#include <string>

#include <tensorvigil/analyze/diff/result.hpp>

#include "commands.hpp"

namespace tensorvigil::tool {

/// Throws a refusal rather than give a result with an error.
diff_result compare(const comparison_options& options, const std::string& run,
                    const std::optional<std::string>& config_file);

/// `all` lists every pair, and not only those around the first divergence.
std::string diff_text(const diff_result& result, bool all);

std::string diff_json(const diff_result& result);

} // namespace tensorvigil::tool
