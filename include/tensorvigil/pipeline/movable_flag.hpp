#pragma once

#include <atomic>

namespace tensorvigil::detail {

/// A flag that is used without the `observing` lock. It moves with its scope.
struct movable_flag : std::atomic<bool> {
  movable_flag() noexcept : std::atomic<bool>(false) {}
  movable_flag(movable_flag&& other) noexcept : std::atomic<bool>(other.load()) {}

  movable_flag& operator=(movable_flag&& other) noexcept {
    store(other.load());
    return *this;
  }
};

} // namespace tensorvigil::detail
