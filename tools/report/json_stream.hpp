#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "output_file.hpp"

namespace tensorvigil::tool::page {

/// Writes JSON that is safe inside a script element, and places the commas.
class json_stream {
public:
  explicit json_stream(output_file& file) noexcept : file_(file) {}

  /// `bracket` is one of `{[` or `]}`.
  json_stream& open(char bracket);
  json_stream& close(char bracket);
  json_stream& key(std::string_view name);

  /// Any bytes. Long text is abridged.
  json_stream& text(std::string_view bytes);
  json_stream& whole(std::uint64_t value);
  json_stream& flag(bool value);
  /// Rounded to `digits` significant ones; null if empty.
  json_stream& number(std::optional<double> value, int digits);
  /// A value that is JSON already.
  json_stream& verbatim(std::string_view json);

private:
  output_file& file_;
  bool follows_value_ = false;
};

inline constexpr std::size_t max_text_bytes = 2048;

/// At most `max_text_bytes` of the text. A hash keeps two long names apart.
std::string abridged(std::string_view text);

} // namespace tensorvigil::tool::page
