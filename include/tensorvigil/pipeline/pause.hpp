#pragma once

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/lock.hpp>
#include <tensorvigil/simd/level.hpp>

namespace tensorvigil::detail {

/// Holds both of a pipeline's locks, so that no other thread is halfway through a change.
template <class Plan, bool = Plan::enabled>
class [[nodiscard]] pause_guard {
public:
  explicit pause_guard(hub<Plan>& owner) : acting_(owner.acting), observing_(owner.observing) {
    // The first scan detects the CPU under the C++ runtime's lock, which a child would inherit too.
    static_cast<void>(simd::active_level());
  }

private:
  held<decltype(hub<Plan>::acting)> acting_;
  held<decltype(hub<Plan>::observing)> observing_;
};

template <class Plan>
class [[nodiscard]] pause_guard<Plan, false> {
public:
  // NOLINTNEXTLINE(modernize-use-equals-default): a trivial one would make its variable "unused"
  TENSORVIGIL_INLINE ~pause_guard() {}
};

} // namespace tensorvigil::detail
