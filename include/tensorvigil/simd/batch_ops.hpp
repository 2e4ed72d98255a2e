#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/simd/target.hpp>

// Before a loop over an array of batches, which stay in registers only if it is unrolled.
#if defined(__GNUC__)
#define TENSORVIGIL_UNROLL _Pragma("GCC unroll 8")
#else
#define TENSORVIGIL_UNROLL
#endif

// What the kernels do with a batch beyond arithmetic, for xsimd's batches and for ours alike.
namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

template <class Lanes, class T>
using batch = typename Lanes::template batch<T>;

/// Reads a batch from memory of any alignment and type.
template <class Batch>
TENSORVIGIL_INLINE Batch load(const void* source) noexcept {
  Batch result;
#if defined(__GNUC__)
  // A memcpy would be split to suit the file's flags before it is inlined into a wider target.
  struct [[gnu::packed, gnu::may_alias]] unaligned {
    decltype(result.data) data;
  };
  result.data = static_cast<const unaligned*>(source)->data;
#else
  std::memcpy(&result.data, source, sizeof(result.data));
#endif
  return result;
}

template <class Batch>
TENSORVIGIL_INLINE void store(const Batch& source, void* target) noexcept {
#if defined(__GNUC__)
  struct [[gnu::packed, gnu::may_alias]] unaligned {
    decltype(source.data) data;
  };
  static_cast<unaligned*>(target)->data = source.data;
#else
  std::memcpy(target, &source.data, sizeof(source.data));
#endif
}

/// The same bits as lanes of another type.
template <class To, class From>
TENSORVIGIL_INLINE To reinterpret(const From& from) noexcept {
  To result;
  result.data = __builtin_bit_cast(decltype(result.data), from.data);
  return result;
}

/// A batch's lanes as an array, for the reductions that end a block.
template <class Batch>
struct lanes_of {
  typename Batch::value_type values[Batch::size];

  TENSORVIGIL_INLINE explicit lanes_of(const Batch& source) noexcept {
    std::memcpy(values, &source.data, sizeof(values));
  }
};

template <class Batch>
TENSORVIGIL_INLINE auto largest_lane(const Batch& source) noexcept {
  const lanes_of<Batch> lanes(source);
  auto result = lanes.values[0];
  for (const auto value : lanes.values) {
    result = value > result ? value : result;
  }
  return result;
}

template <class Batch>
TENSORVIGIL_INLINE auto smallest_lane(const Batch& source) noexcept {
  const lanes_of<Batch> lanes(source);
  auto result = lanes.values[0];
  for (const auto value : lanes.values) {
    result = value < result ? value : result;
  }
  return result;
}

template <class Batch>
TENSORVIGIL_INLINE auto union_of_lanes(const Batch& source) noexcept {
  const lanes_of<Batch> lanes(source);
  typename Batch::value_type result = 0;
  for (const auto value : lanes.values) {
    result |= value;
  }
  return result;
}

template <class Sum, class Batch>
TENSORVIGIL_INLINE Sum sum_of_lanes(const Batch& source) noexcept {
  const lanes_of<Batch> lanes(source);
  Sum result = 0;
  for (const auto value : lanes.values) {
    result = static_cast<Sum>(result + static_cast<Sum>(value));
  }
  return result;
}

// These two count without comparing, because the type of a comparison's mask is fixed by the
// file's flags, and differs in AVX-512. Lanes are unsigned.

/// 1 in each lane where `a < b`, else 0. Neither may have its top bit set.
template <class Batch>
TENSORVIGIL_INLINE Batch one_if_less(const Batch& a, const Batch& b) noexcept {
  return (a - b) >> static_cast<int>(8 * sizeof(typename Batch::value_type) - 1);
}

template <class Batch>
TENSORVIGIL_INLINE Batch one_if_not_zero(const Batch& value) noexcept {
  return min(value, Batch(typename Batch::value_type{1}));
}

/// Asks for the cache line at an offset that may lie beyond the data; that never faults.
TENSORVIGIL_INLINE void prefetch([[maybe_unused]] const std::byte* data,
                                 [[maybe_unused]] std::size_t offset) noexcept {
#if defined(__GNUC__)
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(data) + offset;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave the array
  __builtin_prefetch(reinterpret_cast<const void*>(address));
#endif
}

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
