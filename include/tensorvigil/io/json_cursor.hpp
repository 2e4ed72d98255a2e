#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>
#include <tensorvigil/io/json_text.hpp>

namespace tensorvigil::detail {

/// Reads JSON in place, value by value. Traces are read with this because they are too long for a
/// tree, and may hold Python's bare NaN. After the first fault every read gives a default.
class json_cursor {
public:
  static constexpr int max_depth = 64;

  struct fault {
    std::size_t offset;
    std::string reason;
    bool cut_off; ///< the text is sound as far as it goes
  };

  explicit json_cursor(std::string_view source) noexcept
      : begin_(source.data()), at_(begin_), end_(begin_ + source.size()) {}

  [[nodiscard]] const std::optional<fault>& failed() const noexcept {
    return failed_;
  }

  /// Calls `member(key)`, which must read or skip the value.
  void object(const auto& member) {
    std::string storage;
    sequence('{', '}', "an object", [&] {
      const std::string_view name = text(storage);
      key_ = name.data() == storage.data() ? std::string_view() : name;
      if (take(':')) {
        member(name);
      } else {
        expected("':'");
      }
    });
  }

  /// Calls `item()`, which must read or skip the value.
  void array(const auto& item) {
    sequence('[', ']', "a list", item);
  }

  /// The result refers to the source, or to `storage` if it had escapes.
  std::string_view text(std::string& storage) {
    if (!take('"')) {
      expected("text");
      return {};
    }
    const char* const start = at_;
    while (at_ != end_ && *at_ != '"' && *at_ != '\\') {
      ++at_;
    }
    if (at_ != end_ && *at_ == '"') [[likely]] {
      return {start, static_cast<std::size_t>(at_++ - start)};
    }
    storage.assign(start, at_);
    unescape_rest(storage);
    return storage;
  }

  std::string text() {
    std::string storage;
    return std::string(text(storage));
  }

  /// NaN and the infinities may be bare or quoted, and null is NaN. What is too small is zero.
  double number() {
    if (null()) {
      return std::bit_cast<double>(f64_format::first_non_finite | std::uint64_t{1} << 51U);
    }
    const bool in_quotes = at_ != end_ && *at_ == '"';
    double value = 0;
    const auto [next, error] = std::from_chars(at_ + (in_quotes ? 1 : 0), end_, value);
    if (error == std::errc::result_out_of_range && !in_quotes && is_tiny({at_, next})) {
      value = std::bit_cast<double>(*at_ == '-' ? f64_format::sign : std::uint64_t{0});
    } else if (error != std::errc{} ||
               (in_quotes && (is_finite(value) || next == end_ || *next != '"'))) {
      expected("a number");
      return 0;
    }
    at_ = next + (in_quotes ? 1 : 0);
    return value;
  }

  std::int64_t integer() {
    return read_integer<std::int64_t>("a whole number");
  }

  std::uint64_t whole() {
    return read_integer<std::uint64_t>("a whole number, 0 or more");
  }

  bool boolean() {
    const bool value = take("true");
    if (!value && !take("false")) {
      expected("true or false");
    }
    return value;
  }

  /// Takes a null, if that is next.
  bool null() noexcept {
    return take("null");
  }

  [[nodiscard]] bool at_text() noexcept {
    return peek() == '"';
  }

  /// The enumerator, up to `last`, that `name_of` spells so.
  template <class Enum>
  Enum choice(Enum last) {
    std::string storage;
    const std::string_view given = text(storage);
    for (int value = 0; value <= static_cast<int>(last); ++value) {
      if (name_of(static_cast<Enum>(value)) == given) {
        return static_cast<Enum>(value);
      }
    }
    refuse({quoted{given.substr(0, 40)}, " is not one of its values."});
    return {};
  }

  void skip() {
    std::string storage;
    const char next = peek();
    if (next == '{') {
      object([this](std::string_view /*key*/) { skip(); });
    } else if (next == '[') {
      array([this] { skip(); });
    } else if (next == '"') {
      text(storage);
    } else if (!take("true") && !take("false")) {
      number();
    }
  }

  /// Passes over the rest of the source, unread.
  void abandon() noexcept {
    at_ = end_;
    abandoned_ = true;
  }

  void finish() {
    key_ = {};
    if (peek(); at_ != end_) {
      refuse({"more text follows the JSON value: ", glimpse()});
    }
  }

  /// Fails for what the value of the latest key means.
  TENSORVIGIL_COLD void refuse(std::initializer_list<fragment> reason, bool cut_off = false) {
    if (!failed_ && !abandoned_) {
      std::string named = key_.empty() ? "" : detail::text({quoted{key_.substr(0, 40)}, ": "});
      append(named, reason);
      failed_ = {static_cast<std::size_t>(at_ - begin_),
                 cut_off ? "the JSON is cut off." : escaped(named, controls::escape), cut_off};
    }
    at_ = end_;
  }

private:
  /// Of a number that no double holds: whether it is too small, and not too large.
  static bool is_tiny(std::string_view digits) noexcept {
    const std::size_t mark = std::min(digits.find_first_of("eE"), digits.size());
    const auto point = static_cast<std::int64_t>(std::min(digits.find('.'), mark));
    const auto first = static_cast<std::int64_t>(digits.find_first_of("123456789"));
    std::string_view power = digits.substr(std::min(mark + 1, digits.size()));
    power.remove_prefix(power.starts_with('+') ? 1 : 0);
    std::int64_t exponent = 0;
    const auto read = std::from_chars(power.data(), power.data() + power.size(), exponent);
    return read.ec == std::errc::result_out_of_range ? power.starts_with('-')
                                                     : exponent < first - point;
  }

  char peek() noexcept {
    while (at_ != end_ && *at_ <= ' ' &&
           (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t')) {
      ++at_;
    }
    return at_ == end_ ? '\0' : *at_;
  }

  bool take(char wanted) noexcept {
    const bool there = peek() == wanted;
    at_ += there ? 1 : 0;
    return there;
  }

  bool take(std::string_view word) noexcept {
    const bool there = peek() == word.front() && rest().starts_with(word);
    at_ += there ? word.size() : 0;
    return there;
  }

  [[nodiscard]] std::string_view rest() const noexcept {
    return {at_, static_cast<std::size_t>(end_ - at_)};
  }

  [[nodiscard]] std::string_view glimpse() const noexcept {
    return rest().substr(0, std::min<std::size_t>(24, rest().find_first_of("\r\n")));
  }

  TENSORVIGIL_COLD void expected(std::string_view what) {
    // What is left may be the first part of a word, a number or a quoted NaN.
    const std::size_t stop = rest().find_first_of(",:]} ");
    refuse({"expected ", what, ", found ", glimpse()}, stop == std::string_view::npos);
  }

  void sequence(char open, char close, const char* what, const auto& item) {
    if (!take(open)) {
      expected(what);
    } else if (++depth_ > max_depth) {
      refuse({"it is nested more than ", max_depth, " deep."});
    } else if (!take(close)) {
      for (item(); take(','); item()) {
      }
      if (!take(close)) {
        expected(close == '}' ? "',' or '}'" : "',' or ']'");
      }
    }
    --depth_;
    key_ = open == '{' ? std::string_view() : key_;
  }

  template <class Integer>
  Integer read_integer(const char* what) {
    peek();
    Integer value = 0;
    auto [next, error] = std::from_chars(at_, end_, value);
    if (error == std::errc{} && next != end_ && (*next == '.' || (*next | 0x20) == 'e')) {
      double real = 0.5; // some tools write every number with a fraction
      next = std::from_chars(at_, end_, real).ptr;
      const bool fits = std::abs(real) <= 0x1p53 && real == std::floor(real);
      error = fits ? error : std::errc::invalid_argument;
      value = fits ? static_cast<Integer>(real) : 0;
    }
    if (error != std::errc{}) {
      expected(what);
      return 0;
    }
    at_ = next;
    return value;
  }

  void unescape_rest(std::string& out) {
    constexpr std::string_view letters = "\"\\/bfnrt";
    while (at_ != end_ && *at_ != '"') {
      if (*at_ != '\\') {
        out += *at_++;
      } else if (const auto code = take_code_unit()) {
        append_code_unit(out, *code);
      } else if (end_ - at_ >= 2 && letters.find(at_[1]) != std::string_view::npos) {
        out += "\"\\/\b\f\n\r\t"[letters.find(at_[1])];
        at_ += 2;
      } else {
        expected("an escape");
      }
    }
    if (!take('"')) {
      expected("'\"'");
    }
  }

  std::optional<std::uint32_t> take_code_unit() noexcept {
    std::uint32_t code = 0;
    if (end_ - at_ < 6 || !rest().starts_with("\\u") ||
        std::from_chars(at_ + 2, at_ + 6, code, 16).ptr != at_ + 6) {
      return std::nullopt;
    }
    at_ += 6;
    return code;
  }

  /// Half a surrogate pair becomes bytes that are not UTF-8, which every writer escapes.
  void append_code_unit(std::string& out, std::uint32_t code) {
    const char* const after = at_;
    const auto low = (code & 0xfc00U) == 0xd800U ? take_code_unit() : std::nullopt;
    if (low && (*low & 0xfc00U) == 0xdc00U) {
      append_utf8(out, 0x10000U + ((code & 0x3ffU) << 10U) + (*low & 0x3ffU));
    } else {
      at_ = after;
      append_utf8(out, code);
    }
  }

  const char* begin_;
  const char* at_;
  const char* end_;
  std::string_view key_;
  int depth_ = 0;
  bool abandoned_ = false;
  std::optional<fault> failed_;
};

/// The text of a key of the object that `source` begins with. Nothing after that key is read.
inline std::optional<std::string> peek_text(std::string_view source, std::string_view wanted) {
  std::optional<std::string> found;
  json_cursor json(source);
  json.object([&](std::string_view key) {
    if (key == wanted) {
      found = json.text();
      json.abandon();
    } else {
      json.skip();
    }
  });
  return json.failed() ? std::nullopt : found;
}

} // namespace tensorvigil::detail
