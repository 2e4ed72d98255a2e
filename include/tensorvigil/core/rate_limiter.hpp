#pragma once

#include <cstdint>
#include <ctime>

namespace tensorvigil::detail {

/// Lets a number of things happen in each minute.
class rate_limiter {
public:
  enum class answer : std::uint8_t { allowed, first_refusal, refused };

  /// `now` is in seconds. A clock that is set back begins a new minute.
  answer ask(std::uint64_t per_minute, std::time_t now = std::time(nullptr)) noexcept {
    if (asked_ == 0 || now < start_ || now - start_ >= 60) {
      start_ = now;
      asked_ = 0;
    }
    if (++asked_ <= per_minute) {
      return answer::allowed;
    }
    return asked_ == per_minute + 1 ? answer::first_refusal : answer::refused;
  }

private:
  std::time_t start_ = 0;
  std::uint64_t asked_ = 0;
};

} // namespace tensorvigil::detail
