#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "support/tensors.hpp"

namespace oracle {

/// Compared with, so that a failed assertion prints the error.
inline constexpr std::string_view no_error;

/// Values that are hard on a file format, for tests of round trips.
class arbitrary {
public:
  explicit arbitrary(std::uint64_t seed) : random_(seed) {}

  std::uint64_t below(std::uint64_t limit) {
    return random_.bits() % limit;
  }
  bool flag() {
    return below(2) == 0;
  }
  /// Of any width.
  std::uint64_t whole() {
    const std::uint64_t bits = below(8) == 0 ? ~std::uint64_t{0} : random_.bits();
    return bits >> (below(8) == 0 ? 0 : below(64));
  }

  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(static_cast<std::uint64_t>(last) + 1));
  }

  template <class T>
  std::optional<T> perhaps(const T& value) {
    return flag() ? std::optional(value) : std::nullopt;
  }

  double number() {
    using range = std::numeric_limits<double>;
    constexpr double edges[] = {0,
                                1,
                                0.1,
                                1e22,
                                0x1p53,
                                0x1p63,
                                0x1p64,
                                range::max(),
                                range::min(),
                                range::denorm_min(),
                                range::infinity(),
                                range::quiet_NaN()};
    const double sign = flag() ? 1 : -1;
    return flag() ? sign * edges[below(std::size(edges))] : std::bit_cast<double>(random_.bits());
  }

  /// UTF-8. A path has no control character.
  std::string text(bool path = false) {
    constexpr std::string_view pieces[] = {
        "a",          "fc1.",   " ",  "\"", "\\",   "/",    "//",     "*",
        "{",          "]",      ",",  ":",  "\\u0", "NaN",  "\u00e9", "\u2028",
        "\U0001F600", "\uFEFF", "\n", "\r", "\t",   "\x1b", {"\0", 1}};
    std::string made;
    for (std::uint64_t left = below(6); left > 0; --left) {
      made += pieces[below(std::size(pieces) - (path ? 5 : 0))];
    }
    return made;
  }

private:
  random_source random_;
};

/// Spells values out bit for bit, so that two records can be compared. All NaNs are alike.
struct transcript {
  std::string text;

  template <class... Values>
  void put(const Values&... values) {
    ((add(values), text += ' '), ...);
  }

private:
  template <class T>
  void add(const T& value) {
    if constexpr (std::convertible_to<T, std::string_view>) {
      text.append("'").append(value).append("'");
    } else if constexpr (std::floating_point<T>) {
      text += std::isnan(value) ? "NaN" : std::to_string(std::bit_cast<std::uint64_t>(value));
    } else if constexpr (std::integral<T> || std::is_enum_v<T>) {
      text += std::to_string(static_cast<std::uint64_t>(value));
    } else if constexpr (requires { value.has_value(); }) {
      value ? add(*value) : add("absent");
    } else {
      for (const auto& each : value) {
        put(each);
      }
      text += ';';
    }
  }
};

} // namespace oracle
