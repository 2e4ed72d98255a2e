#pragma once

#include <algorithm>

#include <tensorvigil/core/severity.hpp>

namespace tensorvigil::detail {

/// The one to give up among findings that are in order: of the least severe the middle one, as the
/// earliest say how trouble began and the latest where it stands.
auto most_dispensable(auto& findings, const auto& level_of) {
  const severity least = level_of(*std::ranges::min_element(findings, {}, level_of));
  auto left = std::ranges::count(findings, least, level_of) / 2;
  return std::ranges::find_if(
      findings, [&](const auto& each) { return level_of(each) == least && left-- == 0; });
}

} // namespace tensorvigil::detail
