#pragma once

#include <string>

#include <tensorvigil/analyze/architecture_analysis/wording.hpp>

namespace tensorvigil::tool {

std::string as_json(const architecture_result& model);

} // namespace tensorvigil::tool
