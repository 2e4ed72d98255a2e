#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/simd/target.hpp>

namespace tensorvigil::simd {

/// An instruction set for the kernels. `avx2` includes FMA and F16C; `avx512` is F, CD, DQ and BW.
enum class level : std::uint8_t { scalar, neon, sse2, avx2, avx512 };

inline constexpr level all_levels[] = {level::scalar, level::neon, level::sse2, level::avx2,
                                       level::avx512};

constexpr std::string_view name_of(level which) noexcept {
  constexpr const char* names[] = {"scalar", "neon", "sse2", "avx2", "avx512"};
  return names[static_cast<int>(which)];
}

/// Whether this build has the level's kernels, and this CPU can run them.
TENSORVIGIL_COLD inline bool supported(level which) noexcept {
#if TENSORVIGIL_X86_DISPATCH
  const auto cpu = xsimd::available_architectures();
  if (which == level::avx2) {
    return cpu.fma3_avx2 != 0;
  }
  if (which == level::avx512) {
    return cpu.avx512f != 0 && cpu.avx512cd != 0 && cpu.avx512dq != 0 && cpu.avx512bw != 0;
  }
#endif
  return which == level::scalar || (which == level::sse2 && XSIMD_WITH_SSE2 != 0) ||
         (which == level::neon && XSIMD_WITH_NEON64 != 0);
}

/// The widest supported level, which is the one in use unless another is forced.
TENSORVIGIL_COLD inline level best_level() noexcept {
  level best = level::scalar;
  for (const level candidate : all_levels) {
    best = supported(candidate) ? candidate : best;
  }
  return best;
}

namespace detail {
inline constexpr int undecided = -1;
TENSORVIGIL_VISIBLE inline std::atomic<int> chosen_level{undecided};
} // namespace detail

inline level active_level() noexcept {
  int chosen = detail::chosen_level.load(std::memory_order_relaxed);
  if (chosen == detail::undecided) [[unlikely]] {
    const int best = static_cast<int>(best_level());
    chosen = detail::chosen_level.compare_exchange_strong(chosen, best) ? best : chosen;
  }
  return static_cast<level>(chosen);
}

/// Makes the whole process use one level. An unsupported one gives false, and changes nothing.
[[nodiscard]] inline bool force_level(level which) noexcept {
  if (!supported(which)) {
    return false;
  }
  detail::chosen_level.store(static_cast<int>(which), std::memory_order_relaxed);
  return true;
}

/// Undoes `force_level`.
inline void reset_level() noexcept {
  detail::chosen_level.store(detail::undecided, std::memory_order_relaxed);
}

} // namespace tensorvigil::simd
