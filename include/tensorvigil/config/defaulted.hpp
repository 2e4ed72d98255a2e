#pragma once

#include <concepts>

namespace tensorvigil {

/// A setting that knows whether it was given. One that was not leaves the pipeline as it was built.
/// `Default` is anything that converts to a `T`.
template <class T, auto Default>
class defaulted {
public:
  using value_type = T;

  constexpr defaulted() noexcept = default;
  constexpr defaulted(T value) noexcept : value_(value), given_(true) {}

  constexpr operator T() const noexcept {
    return value_;
  }
  [[nodiscard]] constexpr bool given() const noexcept {
    return given_;
  }

  /// A template, so that comparing with a plain value compares only the value.
  template <std::same_as<defaulted> Other>
  constexpr bool operator==(const Other& other) const noexcept {
    return value_ == other.value_ && given_ == other.given_;
  }

private:
  T value_ = Default;
  bool given_ = false;
};

} // namespace tensorvigil
