#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <tensorvigil/core/dtype.hpp>
#include <tensorvigil/core/float_format.hpp>

namespace tensorvigil::detail::sanitizing {

/// What memory is filled with. A NaN survives a product with zero, and the extremes survive a
/// maximum or a minimum, which may drop a NaN.
enum class fill : std::uint8_t { zero, marked, highest, lowest };

/// The bit patterns of one dtype. A marked NaN is a signalling one, which arithmetic turns quiet.
/// Its mark is in the six bits below the quiet bit, which conversions down to bf16 keep.
class poison {
public:
  static constexpr unsigned marks = 62; ///< 0 and 63 are in the NaNs that processors make

  explicit poison(dtype type) noexcept
      : type_(type), sign_(std::uint64_t{1} << (8 * size_of(type) - 1)) {
    constexpr unsigned mantissas[] = {52, 23, 10, 7, 3, 2};
    if (is_floating(type)) {
      mantissa_ = mantissas[static_cast<int>(type)];
      non_finite_ = sign_ - (type == dtype::f8_e4m3fn ? 1 : std::uint64_t{1} << mantissa_);
    }
  }

  /// If not, every poison is also a value that a kernel may compute.
  [[nodiscard]] bool has_marks() const noexcept {
    return mantissa_ >= 7;
  }

  [[nodiscard]] std::uint64_t bits(fill with, std::size_t mark) const noexcept {
    if (with == fill::zero || type_ == dtype::boolean) {
      return with == fill::zero ? 0 : 1;
    }
    const std::uint64_t ones = sign_ | (sign_ - 1);
    if (with == fill::marked && has_marks()) {
      return non_finite_ | (mark + 1) << (mantissa_ - 7);
    }
    if (with == fill::marked) {
      return is_floating(type_) ? ones : ones & 0xa5a5'a5a5'a5a5'a5a5U;
    }
    if (is_floating(type_)) {
      return (with == fill::lowest ? sign_ : 0) | (non_finite_ - 1);
    }
    if (type_ >= dtype::u8) {
      return with == fill::highest ? ones : 1;
    }
    return with == fill::highest ? sign_ - 1 : sign_;
  }

  [[nodiscard]] bool is_non_finite(std::uint64_t value) const noexcept {
    return is_floating(type_) && (value & (sign_ - 1)) >= non_finite_;
  }

  [[nodiscard]] bool is_nan(std::uint64_t value) const noexcept {
    return is_non_finite(value) &&
           (type_ == dtype::f8_e4m3fn || (value & (sign_ - 1)) != non_finite_);
  }

  [[nodiscard]] std::optional<std::size_t> mark_of(std::uint64_t value) const noexcept {
    const std::uint64_t field = has_marks() && is_nan(value) ? value >> (mantissa_ - 7) & 63U : 0;
    return field == 0 || field > marks ? std::nullopt : std::optional<std::size_t>(field - 1);
  }

private:
  dtype type_;
  std::uint64_t sign_;
  unsigned mantissa_ = 0;
  std::uint64_t non_finite_ = 0; // the least such magnitude
};

} // namespace tensorvigil::detail::sanitizing
