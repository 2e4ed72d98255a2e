#pragma once

#include <span>
#include <string>
#include <string_view>

#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/json_builder.hpp>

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
  std::string out;
  detail::json_builder(out).value(value);
  return out;
}

inline std::string json_string(std::string_view bytes) {
  std::string out;
  detail::json_builder(out).value(bytes);
  // Perfetto 52 takes a quote after an escaped backslash to be escaped, and refuses the file.
  if (bytes.ends_with('\\')) {
    out.replace(out.size() - 2, 1, "u005c");
  }
  return out;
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
