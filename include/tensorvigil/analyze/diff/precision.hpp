#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::diffing {

/// The noise of computing in some format, in relative L2 errors.
struct precision {
  std::string_view name;
  double rounding; ///< a float's unit roundoff, or about what quantizing does to normal values
  double step;     ///< what a few honest ops may add to inputs that are exact
  double ceiling;  ///< what no depth excuses
};

// Sums in f32 and f64 round at every term, so their steps are hundreds of roundings. Narrower
// formats are summed in f32, and round once an op.
inline constexpr precision precisions[] = {
    {"f64", 0x1p-53, 1e-12, 1e-8}, {"f32", 0x1p-24, 2e-5, 2e-3},
    {"f16", 0x1p-11, 5e-3, 0.1},   {"tf32", 0x1p-11, 5e-3, 0.1},
    {"bf16", 0x1p-8, 0.03, 0.35},  {"q8", 0.006, 0.06, 0.35},
    {"q6", 0.02, 0.1, 0.45},       {"f8_e4m3fn", 0x1p-4, 0.12, 0.5},
    {"q5", 0.04, 0.15, 0.5},       {"f8_e5m2", 0x1p-3, 0.2, 0.6},
    {"q4", 0.09, 0.3, 0.7}};

/// In either case, and with ggml's suffixes: "Q8_0" and "q4_K_M". Null if there is none.
inline const precision* find_precision(std::string name) {
  std::ranges::transform(name, name.begin(), [](char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  });
  const std::string kind = name.starts_with('q') ? name.substr(0, name.find('_')) : name;
  const precision* const found = std::ranges::find(precisions, kind, &precision::name);
  return found == std::end(precisions) ? nullptr : found;
}

inline std::string precision_names() {
  std::string names;
  for (const precision& each : precisions) {
    append(names, {names.empty() ? "" : ", ", each.name});
  }
  return names;
}

/// Null stands for exact, as integers are.
inline const precision* coarser(const precision* a, const precision* b) noexcept {
  return a == nullptr || (b != nullptr && b->step > a->step) ? b : a;
}

inline const precision* precision_of(dtype type) {
  return find_precision(std::string(name_of(type)));
}

/// The floating-point one, if only one is.
inline dtype coarser(dtype a, dtype b) {
  return coarser(precision_of(a), precision_of(b)) == precision_of(a) ? a : b;
}

/// The error that underflow alone explains. Hardware may flush the wide formats' subnormals.
constexpr double underflow_of(dtype type) noexcept {
  constexpr double floats[] = {0x1p-1022, 0x1p-126, 0x1p-24, 0x1p-126, 0x1p-9, 0x1p-16};
  return is_floating(type) ? floats[static_cast<int>(type)] : 0;
}

} // namespace tensorvigil::detail::diffing
