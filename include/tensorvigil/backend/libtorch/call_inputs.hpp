#pragma once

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

/// Only in a start callback.
inline c10::ArrayRef<const c10::IValue> inputs_of(const at::RecordFunction& call) noexcept {
  return call.*member_for(inputs_key{});
}

} // namespace tensorvigil::detail::libtorch
