#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>

namespace tensorvigil {

/// A label that owns its text and has no destructor, so that a policy's settings may hold it.
class short_text {
public:
  static constexpr std::size_t capacity = 64;

  constexpr short_text() noexcept = default;

  template <class Text>
    requires std::convertible_to<const Text&, std::string_view>
  constexpr short_text(const Text& text) noexcept {
    const std::string_view whole = text;
    size_ = whole.size();
    for (std::size_t i = 0; i < size_ && i < capacity; ++i) {
      bytes_[i] = whole[i];
    }
  }

  [[nodiscard]] constexpr std::string_view view() const noexcept {
    return {bytes_, fits() ? size_ : capacity};
  }

  /// Whether all of the text was kept. A configuration in which it was not is refused.
  [[nodiscard]] constexpr bool fits() const noexcept {
    return size_ <= capacity;
  }

  friend constexpr bool operator==(const short_text&, const short_text&) = default;

private:
  char bytes_[capacity] = {};
  std::size_t size_ = 0;
};

} // namespace tensorvigil
