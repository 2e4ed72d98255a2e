#pragma once

#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>

// Values as strict JSON, for formats that are written a line at a time.
namespace tensorvigil::tool::exporting {

/// The fewest digits that read back exactly, or NaN, Infinity or -Infinity.
inline std::string exact(double value) {
  switch (classify(value)) {
  case float_class::positive_infinity:
    return "Infinity";
  case float_class::negative_infinity:
    return "-Infinity";
  default:
    return detail::text({detail::number{detail::bits_of(value), 0}});
  }
}

inline std::string json_number(double value) {
  return is_finite(value) ? exact(value) : '"' + exact(value) + '"';
}

inline std::string json_string(std::string_view bytes) {
  std::string out = "\"";
  for (const char character : detail::escaped(bytes, detail::controls::keep)) {
    const auto code = static_cast<unsigned char>(character);
    if (code < 0x20) {
      constexpr const char* hex = "0123456789abcdef";
      out.append({'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]});
    } else {
      out.append(character == '"' || character == '\\' ? 1 : 0, '\\');
      out += character;
    }
  }
  // Perfetto 52 takes the quote after an escaped backslash for an escaped one, and refuses the
  // file.
  if (out.back() == '\\') {
    out.replace(out.size() - 1, 1, "u005c");
  }
  return out + '"';
}

inline std::string json_list(std::span<const std::string_view> names) {
  std::string items;
  for (const std::string_view name : names) {
    detail::append(items, {items.empty() ? "" : ",", json_string(name)});
  }
  return '[' + items + ']';
}

inline std::string json_object(std::span<const measurement> evidence) {
  std::string members;
  for (const auto& [name, value] : evidence) {
    detail::append(members,
                   {members.empty() ? "" : ",", json_string(name), ":", json_number(value)});
  }
  return '{' + members + '}';
}

} // namespace tensorvigil::tool::exporting
