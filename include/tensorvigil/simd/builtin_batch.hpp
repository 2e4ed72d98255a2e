#pragma once

#include <cstddef>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/simd/target.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

template <class T, std::size_t Lanes>
struct builtin_register {
#if defined(__GNUC__)
  using type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
#endif
};

template <class T>
struct builtin_register<T, 1> {
  using type = T;
};

/// The part of xsimd::batch that the kernels use, over a compiler vector or a single scalar.
///
/// xsimd cannot emit instructions beyond a file's flags. A compiler vector can: it has no
/// instruction set until it is inlined into a function that has one. Hence everything here is
/// force-inlined, and no bare vector crosses a function boundary, where it would need an ABI.
template <class T, std::size_t Lanes>
struct builtin_batch {
  using value_type = T;
  using register_type = typename builtin_register<T, Lanes>::type;
  static constexpr std::size_t size = Lanes;

  register_type data;

  builtin_batch() = default;

  TENSORVIGIL_INLINE explicit builtin_batch(T value) noexcept : data() {
    data = static_cast<register_type>(value - data);
  }

#define TENSORVIGIL_LANEWISE(name, expression)                                                     \
  TENSORVIGIL_INLINE friend builtin_batch name(const builtin_batch& a,                             \
                                               const builtin_batch& b) noexcept {                  \
    builtin_batch result;                                                                          \
    const register_type x = a.data;                                                                \
    const register_type y = b.data;                                                                \
    result.data = static_cast<register_type>(expression);                                          \
    return result;                                                                                 \
  }

  TENSORVIGIL_LANEWISE(operator+, x + y)
  TENSORVIGIL_LANEWISE(operator-, x - y)
  TENSORVIGIL_LANEWISE(operator*, (x * y))
  TENSORVIGIL_LANEWISE(operator&, (x & y))
  TENSORVIGIL_LANEWISE(operator|, x | y)
  TENSORVIGIL_LANEWISE(operator^, x ^ y)
  TENSORVIGIL_LANEWISE(min, x < y ? x : y)
  TENSORVIGIL_LANEWISE(max, x > y ? x : y)

#undef TENSORVIGIL_LANEWISE

  TENSORVIGIL_INLINE friend builtin_batch operator<<(const builtin_batch& a, int bits) noexcept {
    builtin_batch result;
    result.data = static_cast<register_type>(a.data << bits);
    return result;
  }

  TENSORVIGIL_INLINE friend builtin_batch operator>>(const builtin_batch& a, int bits) noexcept {
    builtin_batch result;
    result.data = static_cast<register_type>(a.data >> bits);
    return result;
  }

  TENSORVIGIL_INLINE friend builtin_batch fma(const builtin_batch& a, const builtin_batch& b,
                                              const builtin_batch& c) noexcept {
    builtin_batch result;
    result.data = a.data * b.data + c.data;
    return result;
  }
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
