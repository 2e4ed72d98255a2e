#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>

#include "run/assessment.hpp"

// The pieces that the summary's text is made of.
namespace tensorvigil::tool::phrases {

using detail::append;
using detail::fragment;
using detail::quoted;
using detail::text;

/// All that comes from a trace passes through here.
std::string line(std::initializer_list<fragment> parts);

std::string heading(std::string_view title);
std::string counted(std::uint64_t count, std::string_view noun);
std::string in_quotes(const std::string& name);

/// The request and the start of the program, as far as they need saying.
std::string origin(const std::optional<std::string>& scope, std::uint32_t run, bool joint,
                   const assessment& verdict);

/// Lines with their cells in columns. Long cells are cut, but for the last of a row.
std::string table(std::string_view indent, const std::vector<std::vector<std::string>>& rows);

std::string listed(const auto& items, const auto& spelt, std::size_t most = 6) {
  std::string out;
  for (std::size_t i = 0; i < std::min(items.size(), most); ++i) {
    append(out, {i == 0 ? "" : ", ", spelt(items[i])});
  }
  return items.size() > most ? text({out, " and ", items.size() - most, " more"}) : out;
}

} // namespace tensorvigil::tool::phrases
