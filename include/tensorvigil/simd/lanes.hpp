#pragma once

#include <cstddef>
#include <cstdint>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/simd/batch_ops.hpp>
#include <tensorvigil/simd/builtin_batch.hpp>
#include <tensorvigil/simd/target.hpp>

// One struct for each instruction level. A kernel is written once against this interface:
//
//   batch<T>       a register of T, with the arithmetic of xsimd::batch
//   ways           how many registers one step of a kernel takes, to hide their latency
//   pin(batch)     stops -ffast-math from moving arithmetic across this value
//   widen_f16      (optional) converts halves in hardware
//   widen_f32      (optional) converts floats in one instruction, where GCC would take four
//   run<Kernel>    calls Kernel::run<Lanes> in a function that may use the level's instructions
namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// For levels that the file's own flags allow.
template <class Lanes>
struct host_lanes {
  template <class Batch>
  TENSORVIGIL_INLINE static void pin([[maybe_unused]] Batch& value) noexcept {
#if defined(__GNUC__) && defined(__x86_64__)
    asm("" : "+x"(value.data));
#elif defined(__GNUC__) && defined(__aarch64__)
    asm("" : "+w"(value.data));
#elif defined(__GNUC__)
    asm("" : "+m"(value.data));
#endif
  }

  template <class Kernel, class... Arguments>
  TENSORVIGIL_NOINLINE static std::size_t run(Arguments... arguments) noexcept {
    return Kernel::template run<Lanes>(arguments...);
  }
};

struct scalar_lanes : host_lanes<scalar_lanes> {
  template <class T>
  using batch = builtin_batch<T, 1>;
  static constexpr std::size_t ways = 1;
};

#if XSIMD_WITH_SSE2 || XSIMD_WITH_NEON64

/// 128 bits, which every x86-64 and AArch64 CPU has.
struct baseline_lanes : host_lanes<baseline_lanes> {
  template <class T>
#if XSIMD_WITH_SSE4_2
  using batch = xsimd::batch<T, xsimd::sse4_2>;
#elif XSIMD_WITH_SSE2
  using batch = xsimd::batch<T, xsimd::sse2>;
#else
  using batch = xsimd::batch<T, xsimd::neon64>;
#endif
  static constexpr std::size_t ways = 2;
};

#endif

#if TENSORVIGIL_X86_DISPATCH

// Functions with a target cannot be force-inlined into the kernels, which have none. They take
// references, so that they are right when called, and `flatten` inlines them into `run`. Assembly
// stands in for intrinsics because <immintrin.h> takes longer to parse than this whole library.

/// Memory as the operand of an instruction.
template <std::size_t Size>
TENSORVIGIL_INLINE const auto& bytes_at(const std::byte* source) noexcept {
  return *reinterpret_cast<const std::byte(*)[Size]>(source);
}

#define TENSORVIGIL_AVX2 gnu::target("avx2,fma,f16c")

struct avx2_lanes {
  template <class T>
#if XSIMD_WITH_FMA3_AVX2
  using batch = xsimd::batch<T, xsimd::fma3<xsimd::avx2>>;
#else
  using batch = builtin_batch<T, 32 / sizeof(T)>;
#endif
  static constexpr std::size_t ways = 2;

  template <class Batch>
  [[TENSORVIGIL_AVX2]] static void pin(Batch& value) noexcept {
    asm("" : "+x"(value.data));
  }

  [[TENSORVIGIL_AVX2]] static void widen_f16(const std::byte* source, batch<float>& out) noexcept {
    const auto halves = load<builtin_batch<std::int16_t, 8>>(source);
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(out.data) : "x"(halves.data));
  }

  [[TENSORVIGIL_AVX2]] static void widen_f32(const std::byte* source, batch<double>& out) noexcept {
    asm("vcvtps2pd {%1, %0|%0, %1}" : "=x"(out.data) : "m"(bytes_at<16>(source)));
  }

  template <class Kernel, class... Arguments>
  [[TENSORVIGIL_AVX2, gnu::flatten, gnu::noinline]] static std::size_t
  run(Arguments... arguments) noexcept {
    return Kernel::template run<avx2_lanes>(arguments...);
  }
};

#define TENSORVIGIL_AVX512 gnu::target("avx512f,avx512cd,avx512dq,avx512bw,fma")

struct avx512_lanes {
  template <class T>
#if XSIMD_WITH_AVX512BW
  using batch = xsimd::batch<T, xsimd::avx512bw>;
#else
  using batch = builtin_batch<T, 64 / sizeof(T)>;
#endif
  static constexpr std::size_t ways = 2;

  template <class Batch>
  [[TENSORVIGIL_AVX512]] static void pin(Batch& value) noexcept {
    asm("" : "+v"(value.data));
  }

  [[TENSORVIGIL_AVX512]] static void widen_f16(const std::byte* source,
                                               batch<float>& out) noexcept {
    const auto halves = load<builtin_batch<std::int16_t, 16>>(source);
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=v"(out.data) : "v"(halves.data));
  }

  [[TENSORVIGIL_AVX512]] static void widen_f32(const std::byte* source,
                                               batch<double>& out) noexcept {
    asm("vcvtps2pd {%1, %0|%0, %1}" : "=v"(out.data) : "m"(bytes_at<32>(source)));
  }

  template <class Kernel, class... Arguments>
  [[TENSORVIGIL_AVX512, gnu::flatten, gnu::noinline]] static std::size_t
  run(Arguments... arguments) noexcept {
    return Kernel::template run<avx512_lanes>(arguments...);
  }
};

#undef TENSORVIGIL_AVX2
#undef TENSORVIGIL_AVX512

#endif

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
