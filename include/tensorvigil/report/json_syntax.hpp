#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>
#include <tensorvigil/io/json_text.hpp>
#include <tensorvigil/report/file.hpp>

namespace tensorvigil::detail::reporting {

/// Finds what the parser would tell only by throwing, and the repeated keys that it lets pass.
class syntax_check {
public:
  explicit syntax_check(std::string_view source) noexcept : source_(source) {}

  std::optional<failure> failed;

  bool null() {
    return true;
  }
  bool boolean(bool /*value*/) {
    return true;
  }
  bool number_integer(std::int64_t /*value*/) {
    return true;
  }
  bool number_unsigned(std::uint64_t /*value*/) {
    return true;
  }
  bool number_float(double /*value*/, const std::string& /*spelling*/) {
    return true;
  }
  bool string(const std::string& /*value*/) {
    return true;
  }
  bool binary(const nlohmann::json::binary_t& /*value*/) {
    return true;
  }
  bool start_array(std::size_t /*size*/) {
    return true;
  }
  bool end_array() {
    return true;
  }
  bool start_object(std::size_t /*size*/) {
    keys_.emplace_back();
    return true;
  }
  bool end_object() {
    keys_.pop_back();
    return true;
  }

  bool key(const std::string& name) {
    if (!keys_.back().insert(name).second) {
      failed = {.place = escaped(name, controls::escape), .reason = "is given twice. Keep one."};
    }
    return !failed;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*fault*/) {
    const std::string_view before = source_.substr(0, position == 0 ? 0 : position - 1);
    const auto line = 1 + std::count(before.begin(), before.end(), '\n');
    if (position > source_.size()) {
      failed = {.reason = text({"the JSON is cut off at line ", line, "."})};
      return false;
    }
    const std::string_view rest = source_.substr(before.size(), 20);
    const std::string shown = escaped(rest.substr(0, rest.find_first_of("\r\n")), controls::escape);
    const bool bare_number = rest.starts_with("NaN") || rest.starts_with("Infinity");
    failed = {.reason = text({"bad JSON at line ", line, ", near: ", shown,
                              bare_number ? " (write a non-finite number in quotes)" : ""})};
    return false;
  }

private:
  std::string_view source_;
  std::vector<std::set<std::string>> keys_;
};

inline std::optional<failure> parse_json(std::string_view bytes, nlohmann::json& root) {
  std::optional<std::string> source = as_utf8(bytes);
  if (!source) {
    return failure{.reason = "not text in UTF-8 or UTF-16. Save it as UTF-8."};
  }
  blank_comments(*source);
  if (source->find_first_not_of(" \t\r\n") == std::string::npos) {
    return failure{.reason = "it is empty."};
  }
  syntax_check check(*source);
  if (nlohmann::json::sax_parse(*source, &check)) {
    root = nlohmann::json::parse(*source, nullptr, false);
  }
  return check.failed;
}

} // namespace tensorvigil::detail::reporting
