#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace tensorvigil {

/// A small stand-in for a tensor, to compare it with one from another run, machine or engine.
///
/// Each finite value is added to one of the sums with a weight near 1 or -1; its row-major position
/// chooses both. That map is linear and keeps lengths to within about 9% (one standard deviation),
/// so every figure here is an estimate. The bits depend only on the values and their order: not on
/// shape, strides, dtype or instruction set. Compare tensors of the same size only.
struct fingerprint {
  static constexpr std::size_t size = 64;
  /// A smaller relative distance could be the rounding of the sums, and reads as 0.
  static constexpr double resolution = 0x1p-26;

  std::array<std::int32_t, size> sums = {}; ///< in units of 2^exponent
  std::int32_t exponent = 0;
  /// A hash of the places and kinds of the NaNs and infinities, which the sums take as zeros.
  std::uint32_t non_finite = 0;

  friend bool operator==(const fingerprint&, const fingerprint&) = default;

  /// The L2 norm of the tensor.
  [[nodiscard]] double norm() const noexcept {
    return std::ldexp(std::sqrt(dot(*this)), exponent);
  }

  /// |this - reference| / |reference|. Empty if the reference is zero and this is not, or so much
  /// smaller that the ratio is no double.
  [[nodiscard]] std::optional<double> relative_l2(const fingerprint& reference) const noexcept {
    constexpr int widest_gap = 400; // its square is still a double
    const double squares = reference.dot(reference);
    if (dot(*this) == 0) {
      return squares == 0 ? 0 : 1;
    }
    if (squares == 0 || exponent - reference.exponent > widest_gap) {
      return std::nullopt;
    }
    const double unit = std::ldexp(1.0, exponent - reference.exponent);
    double total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double gap = sums[i] * unit - reference.sums[i];
      total += gap * gap;
    }
    const double ratio = std::sqrt(total / squares);
    return ratio < resolution ? 0 : ratio;
  }

  /// The cosine of the angle between the two tensors. Empty if either is zero.
  [[nodiscard]] std::optional<double> cosine(const fingerprint& other) const noexcept {
    const double lengths = std::sqrt(dot(*this) * other.dot(other));
    if (lengths == 0) {
      return std::nullopt;
    }
    return std::fmax(-1.0, std::fmin(dot(other) / lengths, 1.0));
  }

private:
  [[nodiscard]] double dot(const fingerprint& other) const noexcept {
    double total = 0;
    for (std::size_t i = 0; i < size; ++i) {
      total += static_cast<double>(sums[i]) * other.sums[i];
    }
    return total;
  }
};

} // namespace tensorvigil
