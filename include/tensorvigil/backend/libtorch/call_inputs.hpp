#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include <ATen/record_function.h>

// Without NDEBUG, `RecordFunction::inputs()` asserts on a flag that a release build of LibTorch
// never sets. So the member is read directly, which an explicit instantiation is allowed to name.
namespace tensorvigil::detail::libtorch {

using inputs_member = c10::ArrayRef<const c10::IValue> at::RecordFunction::*;

struct inputs_key {
  friend constexpr inputs_member member_for(inputs_key /*key*/) noexcept;
};

template <inputs_member Member>
struct inputs_access {
  friend constexpr inputs_member member_for(inputs_key /*key*/) noexcept {
    return Member;
  }
};

template struct inputs_access<&at::RecordFunction::inputs_>;

/// Only in a start callback. A call from TorchScript comes with the interpreter's whole stack, so
/// the op's `count` arguments are the last.
inline std::span<const c10::IValue> inputs_of(const at::RecordFunction& call,
                                              std::size_t count) noexcept {
  const c10::ArrayRef<const c10::IValue> stack = call.*member_for(inputs_key{});
  return std::span(stack.data(), stack.size()).last(std::min(count, stack.size()));
}

} // namespace tensorvigil::detail::libtorch
