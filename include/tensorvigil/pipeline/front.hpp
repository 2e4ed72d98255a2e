#pragma once

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/probe_calls.hpp>

namespace tensorvigil::detail {

/// What a pipeline and a scope both offer: the probes, and a way to each feature's results.
template <class Front, class Backend, class Plan>
class front : public probe_calls<Front, Backend, Plan::enabled, Plan::timed, Plan::waits> {
public:
  /// Whether a feature is compiled in.
  template <class Policy>
  static constexpr bool has = Plan::policies::template contains<Policy>;

  [[nodiscard]] TENSORVIGIL_INLINE static constexpr bool enabled() noexcept {
    return Plan::enabled;
  }

  /// A feature's state, or null if it is off. This takes no lock: read it while no probe runs.
  template <class Policy>
  [[nodiscard]] TENSORVIGIL_INLINE state_of<Policy>* find() noexcept {
    if constexpr (has<Policy>) {
      return &access::stream(static_cast<Front&>(*this)).template get<Policy>();
    } else {
      return nullptr;
    }
  }

  template <class Policy>
  [[nodiscard]] TENSORVIGIL_INLINE const state_of<Policy>* find() const noexcept {
    return const_cast<front&>(*this).template find<Policy>();
  }

  /// Like `find`, for a feature that must be on.
  template <class Policy>
  [[nodiscard]] TENSORVIGIL_INLINE state_of<Policy>& get() noexcept {
    static_assert(has<Policy>,
                  "tensorvigil: this feature is off or not in the pipeline. Add it, or call "
                  "find<F>(), which gives null when it is off.");
    return *find<Policy>();
  }

  template <class Policy>
  [[nodiscard]] TENSORVIGIL_INLINE const state_of<Policy>& get() const noexcept {
    return const_cast<front&>(*this).template get<Policy>();
  }
};

} // namespace tensorvigil::detail
