#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <tensorvigil/io/escape.hpp>

namespace tensorvigil::detail {

/// Whether a spreadsheet might run it. Some trim a cell, and some read full-width signs as plain.
inline bool may_be_formula(std::string_view cell) noexcept {
  cell.remove_prefix(std::min(cell.find_first_not_of(' '), cell.size()));
  for (const std::string_view sign : {"=", "+", "-", "@", "\t", "\r", "\n", "\xef\xbc\x9d",
                                      "\xef\xbc\x8b", "\xef\xbc\x8d", "\xef\xbc\xa0"}) {
    if (cell.starts_with(sign)) {
      return true;
    }
  }
  return false;
}

/// Quoted as RFC 4180 asks. A spreadsheet runs even a quoted formula, so one gets an apostrophe. So
/// does a leading apostrophe, so that taking one off always gives the name back.
inline std::string csv_field(std::string_view name, controls treatment = controls::keep) {
  std::string field = escaped(name, treatment);
  if (may_be_formula(field) || field.starts_with('\'')) {
    field.insert(0, 1, '\'');
  }
  if (field.find_first_of(",;\"\t\r\n") == std::string::npos) {
    return field;
  }
  std::string out = "\"";
  for (const char character : field) {
    out.append(character == '"' ? 2 : 1, character);
  }
  return out + '"';
}

} // namespace tensorvigil::detail
