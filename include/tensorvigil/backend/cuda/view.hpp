#pragma once

#include <concepts>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/view.hpp>

// Declared here, as their headers are slow to parse.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace tensorvigil {

template <>
struct element_traits<__half> : std::integral_constant<dtype, dtype::f16> {};
template <>
struct element_traits<__nv_bfloat16> : std::integral_constant<dtype, dtype::bf16> {};
template <>
struct element_traits<__nv_fp8_e4m3> : std::integral_constant<dtype, dtype::f8_e4m3fn> {};
template <>
struct element_traits<__nv_fp8_e5m2> : std::integral_constant<dtype, dtype::f8_e5m2> {};

/// A tensor that a CUDA kernel can read. It is made as a `tv::view` is, and is another type so that
/// no pipeline reads it on the host.
class cuda_view {
public:
  template <element T>
  TENSORVIGIL_INLINE cuda_view(const T* data, const axes& shape) noexcept : outline_(data, shape) {}

  template <element T>
  TENSORVIGIL_INLINE cuda_view(const T* data, const axes& shape, const axes& strides) noexcept
      : outline_(data, shape, strides) {}

  TENSORVIGIL_INLINE cuda_view(const void* data, std::same_as<dtype> auto type,
                               const axes& shape) noexcept
      : outline_(data, type, shape) {}

  TENSORVIGIL_INLINE cuda_view(const void* data, dtype type, const axes& shape,
                               const axes& strides) noexcept
      : outline_(data, type, shape, strides) {}

  /// Its layout and address. The host must not read through it.
  [[nodiscard]] TENSORVIGIL_INLINE const view& outline() const noexcept {
    return outline_;
  }

private:
  view outline_;
};

} // namespace tensorvigil
