#pragma once

#include <cstddef>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/simd/lanes.hpp>
#include <tensorvigil/simd/level.hpp>
#include <tensorvigil/simd/target.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// Runs a kernel on as many whole steps as the active level can take, and gives how much it took.
template <class Kernel, class... Arguments>
TENSORVIGIL_INLINE std::size_t run_vectorised([[maybe_unused]] Arguments... arguments) noexcept {
  [[maybe_unused]] const simd::level active = simd::active_level();
#if TENSORVIGIL_X86_DISPATCH
  if (active == simd::level::avx2) {
    return avx2_lanes::run<Kernel>(arguments...);
  }
  if (active == simd::level::avx512) {
    return avx512_lanes::run<Kernel>(arguments...);
  }
#endif
#if XSIMD_WITH_SSE2 || XSIMD_WITH_NEON64
  if (active != simd::level::scalar) {
    return baseline_lanes::run<Kernel>(arguments...);
  }
#endif
  return 0;
}

/// Runs a kernel over `size` bytes: at the active level, and what is left in scalar lanes.
template <class Kernel, class... Arguments>
TENSORVIGIL_INLINE void dispatch(const std::byte* data, std::size_t size,
                                 Arguments... arguments) noexcept {
  const std::size_t taken = run_vectorised<Kernel>(data, size, arguments...);
  if (taken != size) {
    scalar_lanes::run<Kernel>(data + taken, size - taken, arguments...);
  }
}

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
