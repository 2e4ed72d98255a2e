#pragma once

#include <xsimd/xsimd.hpp>

// Whether levels above the host's flags can be compiled, through [[gnu::target]]. On Windows, GCC
// does not align its stack for the wider registers, and only patched builds of it survive that.
#if defined(__GNUC__) && defined(__x86_64__) && XSIMD_WITH_SSE2 &&                                 \
    (!defined(_WIN32) || defined(__clang__))
#define TENSORVIGIL_X86_DISPATCH 1
#else
#define TENSORVIGIL_X86_DISPATCH 0
#endif

#if defined(__FAST_MATH__)
#define TENSORVIGIL_WITH_FAST_MATH 1
#else
#define TENSORVIGIL_WITH_FAST_MATH 0
#endif

#if defined(__BMI2__)
#define TENSORVIGIL_WITH_BMI2 1
#else
#define TENSORVIGIL_WITH_BMI2 0
#endif

#if defined(__AVX512VL__)
#define TENSORVIGIL_WITH_AVX512VL 1
#else
#define TENSORVIGIL_WITH_AVX512VL 0
#endif

// The linker keeps one copy of an inline function, and may keep the one from a file built for a
// newer CPU. Kernels therefore live in an inline namespace that is named after the flags. Public
// types and the forced level never do: they are the same in every file.
#define TENSORVIGIL_PASTE_FLAGS(a, b, c, d, e, f, g, h, i, j, k, l, m)                             \
  flags_##a##b##c##d##e##f##g##h##i##j##k##l##m
#define TENSORVIGIL_EXPAND_FLAGS(...) TENSORVIGIL_PASTE_FLAGS(__VA_ARGS__)
#define TENSORVIGIL_FLAGS                                                                          \
  TENSORVIGIL_EXPAND_FLAGS(                                                                        \
      XSIMD_WITH_SSE3, XSIMD_WITH_SSSE3, XSIMD_WITH_SSE4_1, XSIMD_WITH_SSE4_2, XSIMD_WITH_AVX,     \
      XSIMD_WITH_FMA3_AVX, XSIMD_WITH_AVX2, TENSORVIGIL_WITH_BMI2, XSIMD_WITH_AVX512F,             \
      XSIMD_WITH_AVX512BW, TENSORVIGIL_WITH_AVX512VL, XSIMD_WITH_SVE, TENSORVIGIL_WITH_FAST_MATH)
