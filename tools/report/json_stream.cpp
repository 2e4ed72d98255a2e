#include "report/json_stream.hpp"

#include <charconv>
#include <cmath>
#include <functional>
#include <iterator>

#include <tensorvigil/io/escape.hpp>

namespace tensorvigil::tool::page {

std::string abridged(std::string_view text) {
  if (text.size() <= max_text_bytes) {
    return std::string(text);
  }
  const std::string mark = "... (" + std::to_string(text.size()) + " bytes, hash " +
                           std::to_string(std::hash<std::string_view>{}(text)) + ")";
  return std::string(text.substr(0, max_text_bytes - mark.size())) + mark;
}

json_stream& json_stream::open(char bracket) {
  verbatim({&bracket, 1});
  follows_value_ = false;
  return *this;
}

json_stream& json_stream::close(char bracket) {
  follows_value_ = false;
  return verbatim({&bracket, 1});
}

json_stream& json_stream::key(std::string_view name) {
  text(name);
  file_.write(":");
  follows_value_ = false;
  return *this;
}

json_stream& json_stream::text(std::string_view bytes) {
  std::string quoted(1, '"');
  for (const char each : detail::escaped(abridged(bytes), detail::controls::escape)) {
    if (each == '"' || each == '\\') {
      quoted += '\\';
    }
    quoted += each;
  }
  return verbatim(quoted + '"');
}

json_stream& json_stream::whole(std::uint64_t value) {
  return verbatim(std::to_string(value));
}

json_stream& json_stream::flag(bool value) {
  return verbatim(value ? "true" : "false");
}

json_stream& json_stream::number(std::optional<double> value, int digits) {
  if (!value) {
    return verbatim("null");
  }
  if (std::isnan(*value)) {
    return text("NaN");
  }
  if (std::isinf(*value)) {
    return text(*value < 0 ? "-Infinity" : "Infinity");
  }
  // Rounding up the largest doubles would make them infinite.
  const int precision = std::abs(*value) > 1e308 ? 17 : digits;
  char spelt[32];
  const auto end =
      std::to_chars(spelt, std::end(spelt), *value, std::chars_format::general, precision);
  return verbatim({spelt, end.ptr});
}

json_stream& json_stream::verbatim(std::string_view json) {
  if (follows_value_) {
    file_.write(",");
  }
  // Only "<" can end a script element or open a comment in it, and JSON has it only in strings.
  for (auto at = json.find('<'); at != std::string_view::npos; at = json.find('<')) {
    file_.write(json.substr(0, at));
    file_.write("\\u003c");
    json.remove_prefix(at + 1);
  }
  file_.write(json);
  follows_value_ = true;
  return *this;
}

} // namespace tensorvigil::tool::page
