#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <random>
#include <string>
#include <string_view>

namespace fuzz {

/// Replaces a number in a text with one at some limit, which changes of bytes would rarely spell.
inline std::string with_extreme_number(std::string text, std::minstd_rand& random) {
  constexpr std::string_view extremes[] = {"0",
                                           "-1",
                                           "2147483647",
                                           "4294967296",
                                           "1152921504606846976",
                                           "9223372036854775807",
                                           "-9223372036854775808",
                                           "18446744073709551615",
                                           "1.7e308",
                                           "-1.7e308",
                                           "5e-324",
                                           "1e-400",
                                           "NaN",
                                           "\"Infinity\"",
                                           "null"};
  constexpr std::string_view parts = "0123456789-+.e";
  const std::size_t digit = text.find_first_of("0123456789", random() % (text.size() + 1));
  if (digit != std::string::npos) {
    const std::size_t start = text.find_last_not_of(parts, digit) + 1;
    const std::size_t end = std::min(text.find_first_not_of(parts, digit), text.size());
    text.replace(start, end - start, extremes[random() % std::size(extremes)]);
  }
  return text;
}

} // namespace fuzz
