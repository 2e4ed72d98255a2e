#pragma once

#if __cplusplus <= 201703L && !defined(_MSC_VER)
#error "tensorvigil needs C++20. Compile with -std=c++20."
#endif

// TENSORVIGIL_INLINE leaves no symbol behind, which is what lets a disabled pipeline vanish and
// keeps code built for a newer CPU out of functions that the linker may share between files.
// TENSORVIGIL_COLD keeps reporting code small and away from the probes.
#if defined(__GNUC__)
#define TENSORVIGIL_INLINE [[gnu::always_inline]] inline
#define TENSORVIGIL_NOINLINE [[gnu::noinline]]
#define TENSORVIGIL_COLD [[gnu::cold, gnu::noinline]]
#else
#define TENSORVIGIL_INLINE inline
#define TENSORVIGIL_NOINLINE
#define TENSORVIGIL_COLD
#endif

// Marks what must be one and the same in every shared library, even under -fvisibility=hidden.
#if defined(__GNUC__) && !defined(_WIN32)
#define TENSORVIGIL_VISIBLE [[gnu::visibility("default")]]
#else
#define TENSORVIGIL_VISIBLE
#endif

// Marks what a CUDA kernel shares with the CPU.
#if defined(__CUDACC__)
#define TENSORVIGIL_ANYWHERE __host__ __device__
#else
#define TENSORVIGIL_ANYWHERE
#endif
