#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include <ATen/ATen.h>

#include <tensorvigil/core/statistics.hpp>

// The cheap statistics by ATen ops, so that the values stay on their device.
namespace tensorvigil::detail::libtorch {

/// Brings some scalars to the host in one copy.
template <class T>
std::vector<T> fetch(at::TensorList scalars) {
  const at::Tensor host = at::stack(scalars).cpu().to(c10::CppTypeToScalarType<T>::value);
  return {host.const_data_ptr<T>(), host.const_data_ptr<T>() + scalars.size()};
}

inline non_finite_counts count_non_finite(const at::Tensor& values) {
  std::vector<at::Tensor> parts;
  for (const at::Tensor& found : {values.isnan(), values.isposinf(), values.isneginf()}) {
    parts.push_back(found.sum());
    parts.push_back(found.to(at::kByte).argmax()); // the first, in row-major order
  }
  const std::vector<std::int64_t> got = fetch<std::int64_t>(parts);
  const auto kind = [&](std::size_t at) {
    return occurrences{static_cast<std::uint64_t>(got[at]),
                       static_cast<std::uint64_t>(got[at + 1])};
  };
  return {kind(0), kind(2), kind(4)};
}

inline value_range range_of(const at::Tensor& values) {
  const auto [min, max] = values.aminmax();
  const std::vector<double> got = fetch<double>({min, max});
  return {got[0], got[1]};
}

/// The sums are of the values over a power of two near the largest, so no power leaves the range.
inline moments moments_of(const at::Tensor& values, double abs_max, bool higher) {
  const int exponent = abs_max == 0 ? 0 : std::ilogb(abs_max);
  const at::Tensor scaled = values.to(values.is_mps() ? at::kFloat : at::kDouble)
                                .mul(std::ldexp(1, -exponent / 2))
                                .mul_(std::ldexp(1, exponent / 2 - exponent));
  const at::Tensor mean = scaled.mean();
  const at::Tensor deviations = scaled - mean;
  const at::Tensor squares = deviations.square();
  std::vector<at::Tensor> parts = {mean, squares.sum(), scaled.norm(1)};
  if (higher) {
    parts.insert(parts.end(), {(squares * deviations).sum(), squares.square().sum()});
  }
  std::vector<double> got = fetch<double>(parts);
  got.resize(5);
  moments sums{
      static_cast<double>(values.numel()), got[0], got[1], got[3], got[4], got[2], exponent};
  if (std::abs(exponent) < 200) {
    sums.rescale(0);
  }
  return sums;
}

inline double smallest_normal(at::ScalarType type) noexcept {
  switch (type) {
  case at::kDouble:
    return std::numeric_limits<double>::min();
  case at::kHalf:
  case at::kFloat8_e5m2:
    return 0x1p-14;
  case at::kFloat8_e4m3fn:
    return 0x1p-6;
  default:
    return 0x1p-126;
  }
}

/// A sound tensor costs the guard one reduction, and one copy of two numbers.
inline void reduce(const at::Tensor& tensor, need wanted, statistics& out) {
  out.measured = wanted & need::cheap;
  out.count = static_cast<std::uint64_t>(tensor.numel());
  if (out.count == 0 || out.measured == need::nothing) {
    return;
  }
  at::Tensor values = tensor.detach();
  if (!values.is_floating_point() || values.element_size() == 1) { // few ops take these
    values = values.to(values.element_size() > 2 && !values.is_mps() ? at::kDouble : at::kFloat);
  }
  value_range range = range_of(values);
  if (!is_finite(range.min) || !is_finite(range.max)) {
    out.non_finite = count_non_finite(values);
    if (out.finite_count() == 0 || out.measured == need::non_finite) {
      return;
    }
    values = values.masked_select(values.isfinite());
    range = range_of(values);
  }
  if (out.has(need::extrema)) {
    out.range = range;
  }
  if (out.has(need::zeros)) {
    const at::Tensor zeros = values.eq(0).sum();
    const at::Tensor tiny = out.has(need::subnormals)
                                ? values.abs().lt(smallest_normal(tensor.scalar_type())).sum()
                                : zeros;
    const std::vector<std::int64_t> got = fetch<std::int64_t>({zeros, tiny - zeros});
    out.zeros = static_cast<std::uint64_t>(got[0]);
    out.subnormals = static_cast<std::uint64_t>(got[1]);
  }
  if (out.has(need::moments)) {
    out.sums = moments_of(values, range.abs_max(), out.has(need::higher_moments));
  }
}

} // namespace tensorvigil::detail::libtorch
