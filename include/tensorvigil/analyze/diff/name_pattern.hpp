#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace tensorvigil::detail::diffing {

inline constexpr std::string_view decimal_digits = "0123456789";

/// A name in which `{n}`, `{layer}` or `{n+1}` stands for a whole number. Other braces are text.
class name_pattern {
public:
  using numbers = std::map<std::string, std::int64_t>;

  explicit name_pattern(std::string_view source) {
    while (!source.empty()) {
      if (!take_placeholder(source)) {
        ending_ += source.front();
        source.remove_prefix(1);
      }
    }
  }

  [[nodiscard]] std::set<std::string> placeholders() const {
    std::set<std::string> words;
    for (const part& each : parts_) {
      words.insert(each.word);
    }
    return words;
  }

  /// Empty if the name does not fit.
  [[nodiscard]] std::optional<numbers> match(std::string_view name) const {
    numbers found;
    for (const part& each : parts_) {
      if (!name.starts_with(each.before)) {
        return std::nullopt;
      }
      name.remove_prefix(each.before.size());
      const std::optional<std::int64_t> value = take_number(name);
      if (!value ||
          found.emplace(each.word, *value - each.offset).first->second != *value - each.offset) {
        return std::nullopt;
      }
    }
    return name == ending_ ? std::optional(found) : std::nullopt;
  }

  static std::optional<std::int64_t> take_number(std::string_view& rest) noexcept {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error != std::errc{}) {
      return std::nullopt;
    }
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    return value;
  }

private:
  struct part {
    std::string before;
    std::string word;
    std::int64_t offset;
  };

  bool take_placeholder(std::string_view& source) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    const std::size_t word_end = std::min(source.find_first_not_of(letters, 1), source.size());
    if (!source.starts_with('{') || word_end == 1) {
      return false;
    }
    std::string_view rest = source.substr(word_end);
    std::optional<std::int64_t> offset = 0;
    const bool minus = rest.starts_with('-');
    if (minus || rest.starts_with('+')) {
      rest.remove_prefix(1);
      offset = take_number(rest);
    }
    if (!offset || !rest.starts_with('}')) {
      return false;
    }
    parts_.push_back(
        {ending_, std::string(source.substr(1, word_end - 1)), minus ? -*offset : *offset});
    ending_.clear();
    source = rest.substr(1);
    return true;
  }

  std::vector<part> parts_;
  std::string ending_;
};

} // namespace tensorvigil::detail::diffing
