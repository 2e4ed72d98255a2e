#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/io/escape.hpp>

namespace tensorvigil::detail {

/// Appends compact JSON to a string, with no tree in between.
class json_builder {
public:
  explicit json_builder(std::string& out) noexcept : out_(out) {}

  /// `bracket` is '{' or '['.
  json_builder& open(char bracket) {
    separate();
    out_ += bracket;
    first_ = true;
    return *this;
  }

  json_builder& close(char bracket) {
    out_ += bracket;
    first_ = false;
    return *this;
  }

  json_builder& key(std::string_view name) {
    value(name);
    out_ += ':';
    first_ = true;
    return *this;
  }

  json_builder& value(std::string_view text) {
    separate();
    out_ += '"';
    if (is_plain(text)) [[likely]] {
      out_ += text;
    } else {
      append_escaped(text);
    }
    out_ += '"';
    return *this;
  }

  template <std::integral Integer>
  json_builder& value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      return token(number ? "true" : "false");
    } else {
      return digits(number);
    }
  }

  /// With as many digits as read back exactly.
  json_builder& value(double number) {
    if (is_finite(number)) [[likely]] {
      return digits(number);
    }
    const float_class kind = classify(number);
    const char* const infinity = kind == float_class::positive_infinity ? "Infinity" : "-Infinity";
    return value(kind == float_class::nan ? "NaN" : infinity);
  }

  template <class T>
  json_builder& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : token("null");
  }

  json_builder& field(std::string_view name, const auto& item) {
    return key(name).value(item);
  }

  /// Leaves the key out if there is no value.
  template <class T>
  json_builder& given(std::string_view name, const std::optional<T>& maybe) {
    return maybe ? field(name, *maybe) : *this;
  }

  /// Leaves the key out if it has its default.
  template <class T>
  json_builder& unless(std::string_view name, const T& item, const T& usual) {
    return item == usual ? *this : field(name, item);
  }

  json_builder& list(std::string_view name, const auto& items) {
    key(name).open('[');
    for (const auto& item : items) {
      value(item);
    }
    return close(']');
  }

  /// Of the whole string, with what it held before.
  [[nodiscard]] std::size_t size() const noexcept {
    return out_.size();
  }

private:
  void separate() {
    if (!first_) {
      out_ += ',';
    }
    first_ = false;
  }

  json_builder& token(std::string_view text) {
    separate();
    out_ += text;
    return *this;
  }

  json_builder& digits(auto number) {
    char buffer[32];
    const char* const end = std::to_chars(buffer, buffer + sizeof(buffer), number).ptr;
    return token({buffer, static_cast<std::size_t>(end - buffer)});
  }

  static bool is_plain(std::string_view text) noexcept {
    bool plain = true;
    for (const char c : text) {
      plain = plain && c >= ' ' && c <= '~' && c != '"' && c != '\\';
    }
    return plain;
  }

  void append_escaped(std::string_view text) {
    for (const char c : escaped(text, controls::keep)) {
      if (static_cast<unsigned char>(c) < ' ') {
        out_.append({'\\', 'u', '0', '0', "01"[c / 16], "0123456789abcdef"[c % 16]});
      } else {
        out_.append(c == '"' || c == '\\' ? 1 : 0, '\\').append(1, c);
      }
    }
  }

  std::string& out_;
  bool first_ = true;
};

} // namespace tensorvigil::detail
