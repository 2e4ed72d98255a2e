#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>

namespace tensorvigil::detail {

/// Of the ops and links that lead to a fault.
inline constexpr std::string_view dot_fault_colour = "color=\"#c81e3a\"";

/// Graphviz refuses a string of 16 KB. Names tend to differ at their ends, so the middle goes.
inline std::string dot_shortened(std::string_view name) {
  constexpr std::size_t kept = 60;
  if (name.size() <= 2 * kept + 3) {
    return std::string(name);
  }
  const auto boundary = [name](std::size_t at) {
    const std::size_t limit = at + 3;
    while (at < limit && (static_cast<unsigned char>(name[at]) & 0xc0U) == 0x80) {
      ++at;
    }
    return at;
  };
  return text({name.substr(0, boundary(kept)), "…", name.substr(boundary(name.size() - kept))});
}

/// A user's text, for a quoted label, in which Graphviz expands both `\N` and `&lt;`.
inline std::string dot_literal(std::string_view name) {
  const std::string shown = escaped(dot_shortened(name), controls::escape);
  std::string out;
  for (std::string_view rest = shown; !rest.empty();) {
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {
      // These two are UTF-8 but not XML, and would spoil an SVG.
      out += rest[2] == '\xbe' ? R"(\\xef\\xbf\\xbe)" : R"(\\xef\\xbf\\xbf)";
      rest.remove_prefix(3);
      continue;
    }
    out.append(rest[0] == '"' || rest[0] == '\\' ? 1 : 0, '\\');
    out += rest[0] == '&' ? "&amp;" : rest.substr(0, 1);
    rest.remove_prefix(1);
  }
  return out;
}

} // namespace tensorvigil::detail
