#pragma once

#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::collect {

/// Has statistics measured and keeps nothing, so that a trace has more than the detectors need.
template <need Needs = need::everything>
struct measure {
  static constexpr auto kind = policy_kind::collector;
  static constexpr need needs = Needs;

  void on_tensor(const tensor_event& /*event*/) noexcept {}
};

} // namespace tensorvigil::collect
