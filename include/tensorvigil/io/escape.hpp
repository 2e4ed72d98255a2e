#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// A site's name is any bytes, and the files that name it are UTF-8.
namespace tensorvigil::detail {

/// The bytes of the UTF-8 character that `rest` begins with; 0 if it does not begin with one.
inline std::size_t character_length(std::string_view rest) noexcept {
  const std::uint32_t lead = static_cast<unsigned char>(rest.front());
  if (lead < 0x80) {
    return 1;
  }
  const std::size_t length = 2U + (lead >= 0xe0 ? 1U : 0U) + (lead >= 0xf0 ? 1U : 0U);
  if (lead < 0xc0 || lead > 0xf4 || rest.size() < length) {
    return 0;
  }
  std::uint32_t code = lead & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const std::uint32_t next = static_cast<unsigned char>(rest[i]);
    if ((next & 0xc0U) != 0x80) {
      return 0;
    }
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::uint32_t smallest[] = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < smallest[length - 2] || code > 0x10ffff || surrogate ? 0 : length;
}

/// U+2028 to U+202E and U+2066 to U+2069, which end a line or change its direction.
inline bool turns_text(std::string_view character) noexcept {
  const auto last = static_cast<unsigned char>(character.empty() ? 0 : character.back());
  return (character.starts_with("\xe2\x80") && last >= 0xa8 && last <= 0xae) ||
         (character.starts_with("\xe2\x81") && last >= 0xa6 && last <= 0xa9);
}

enum class controls : std::uint8_t { keep, escape };

/// Writes each byte that is not UTF-8 as `\xNN`. Unlike U+FFFD, that keeps two names apart.
inline std::string escaped(std::string_view name, controls treatment) {
  std::string out;
  while (!name.empty()) {
    const std::size_t length = character_length(name);
    const auto lead = static_cast<unsigned char>(name.front());
    const bool control =
        lead < 0x20 || lead == 0x7f ||
        (lead == 0xc2 && length == 2 && static_cast<unsigned char>(name[1]) < 0xa0) ||
        turns_text(name.substr(0, length));
    if (length == 0 || (control && treatment == controls::escape)) {
      constexpr const char* hex = "0123456789abcdef";
      out.append({'\\', 'x', hex[lead / 16], hex[lead % 16]});
      name.remove_prefix(1);
    } else {
      out += name.substr(0, length);
      name.remove_prefix(length);
    }
  }
  return out;
}

} // namespace tensorvigil::detail
