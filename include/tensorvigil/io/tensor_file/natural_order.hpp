#pragma once

#include <cstddef>
#include <string_view>

namespace tensorvigil::detail {

/// Orders names as people do: `layer.2` before `layer.10`.
struct natural_order {
  bool operator()(std::string_view a, std::string_view b) const noexcept {
    const int order = compare(a, b);
    return order != 0 ? order < 0 : a < b;
  }

private:
  /// Leading zeros make no difference here.
  static int compare(std::string_view a, std::string_view b) noexcept {
    while (!a.empty() && !b.empty()) {
      const bool numbers = is_digit(a.front()) && is_digit(b.front());
      const std::string_view left = numbers ? take_number(a) : take(a, 1);
      const std::string_view right = numbers ? take_number(b) : take(b, 1);
      if (left.size() != right.size()) {
        return left.size() < right.size() ? -1 : 1;
      }
      if (const int order = left.compare(right); order != 0) {
        return order;
      }
    }
    return a.compare(b);
  }

  static bool is_digit(char character) noexcept {
    return character >= '0' && character <= '9';
  }

  static std::string_view take(std::string_view& rest, std::size_t length) noexcept {
    const std::string_view front = rest.substr(0, length);
    rest.remove_prefix(front.size());
    return front;
  }

  static std::string_view take_number(std::string_view& rest) noexcept {
    take(rest, rest.find_first_not_of('0'));
    return take(rest, rest.find_first_not_of("0123456789"));
  }
};

} // namespace tensorvigil::detail
