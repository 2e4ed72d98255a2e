#pragma once

#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/pipeline/lock.hpp>
#include <tensorvigil/pipeline/plan.hpp>

namespace tensorvigil::detail {

/// Charges its lifetime to the policies that govern the pipeline's cost. With none, it is nothing.
template <class Hub, class Policies = typename Hub::policies>
class governor {
public:
  TENSORVIGIL_INLINE explicit governor(Hub& /*owner*/) noexcept {}

  static constexpr bool affords(Hub& /*owner*/, const run_state& /*run*/) noexcept {
    return true;
  }
};

template <class Hub, class... Policies>
  requires(governs<Policies> || ...)
class governor<Hub, list<Policies...>> {
public:
  explicit governor(Hub& owner) noexcept : owner_(owner) {}
  governor(const governor&) = delete;
  governor& operator=(const governor&) = delete;

  /// Under the lock, so that a pause holds up this part of a call too.
  ~governor() {
    const held lock(owner_.observing);
    const std::uint64_t spent = steady_clock() - began_;
    (with<Policies>(owner_, [&](auto& state) { state.charge(spent); }), ...);
  }

  /// The caller holds `observing`.
  static bool affords(Hub& owner, const run_state& run) {
    bool all = true;
    (with<Policies>(owner, [&](auto& state) { all = state.affords(run) && all; }), ...);
    return all;
  }

private:
  template <class Policy>
  static void with([[maybe_unused]] Hub& owner, [[maybe_unused]] const auto& use) {
    if constexpr (governs<Policy>) {
      use(owner.shared.template get<Policy>());
    }
  }

  Hub& owner_;
  std::uint64_t began_ = steady_clock();
};

} // namespace tensorvigil::detail
