#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/activity.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/copied_names.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail {

/// Reports a wait or a copy when it goes out of scope. It copies the names.
template <class Front>
class [[nodiscard]] activity_timer {
public:
  /// No `front`, no work.
  TENSORVIGIL_INLINE activity_timer(const Front* front, activity_kind kind, std::string_view name,
                                    std::optional<std::uint64_t> bytes, std::string_view device)
      : front_(front), kind_(kind), bytes_(bytes) {
    if (front_ != nullptr) {
      names_.keep(name, device);
      began_ = steady_clock();
    }
  }

  activity_timer(const activity_timer&) = delete;
  activity_timer& operator=(const activity_timer&) = delete;

  TENSORVIGIL_INLINE ~activity_timer() {
    if (front_ != nullptr) {
      const std::uint64_t ended = steady_clock();
      front_->activity({kind_, names_.data()[0], ended - began_, bytes_, names_.data()[1], ended});
    }
  }

private:
  const Front* front_;
  activity_kind kind_;
  std::optional<std::uint64_t> bytes_;
  copied_names names_;
  std::uint64_t began_ = 0;
};

} // namespace tensorvigil::detail
