#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/core/fingerprint.hpp>

// A fingerprint's sums as text: their little-endian bytes in base64, which is half as long as a
// list of numbers.
namespace tensorvigil::detail::tracing {

inline constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
inline constexpr std::size_t sum_bytes = 4 * fingerprint::size;

inline std::string sums_as_text(const fingerprint& print) {
  std::string out;
  for (std::size_t first = 0; first < sum_bytes; first += 3) {
    std::uint32_t group = 0;
    for (std::size_t at = first; at < first + 3; ++at) {
      const auto sum = static_cast<std::uint32_t>(at < sum_bytes ? print.sums[at / 4] : 0);
      group = group << 8U | (sum >> (8 * (at % 4)) & 0xffU);
    }
    for (std::size_t digit = 0; digit < 4; ++digit) {
      out += first + digit > sum_bytes ? '=' : base64_digits[group >> (18 - 6 * digit) & 63U];
    }
  }
  return out;
}

/// False if the text is not what `sums_as_text` writes.
inline bool read_sums(std::string_view text, fingerprint& print) noexcept {
  if (text.size() != (sum_bytes + 2) / 3 * 4 || !text.ends_with("==")) {
    return false;
  }
  print.sums = {};
  std::uint32_t bits = 0;
  std::size_t held = 0;
  std::size_t at = 0;
  for (const char c : text.substr(0, text.size() - 2)) {
    const std::size_t digit = base64_digits.find(c);
    if (digit == std::string_view::npos) {
      return false;
    }
    bits = bits << 6U | static_cast<std::uint32_t>(digit);
    held += 6;
    if (held >= 8) {
      held -= 8;
      print.sums[at / 4] |= static_cast<std::int32_t>((bits >> held & 0xffU) << (8 * (at % 4)));
      ++at;
    }
  }
  return true;
}

} // namespace tensorvigil::detail::tracing
