#pragma once

#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::collect {

/// Has statistics measured and keeps nothing, so that a trace has more than the detectors need.
/// `Inner` is for the tensors inside layers, which an attached engine shows.
template <need Needs = need::everything, need Inner = need::nothing>
struct measure {
  static constexpr auto kind = policy_kind::collector;
  static constexpr need needs = Needs;
  static constexpr need intermediate_needs = Inner;

  void on_tensor(const tensor_event& /*event*/) noexcept {}
};

} // namespace tensorvigil::collect
