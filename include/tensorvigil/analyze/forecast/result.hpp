#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/ops/limits.hpp>
#include <tensorvigil/core/site.hpp>

namespace tensorvigil {

/// How a model is to be run.
struct precision_plan {
  dtype storage = dtype::f16;     ///< of the ops' inputs and outputs
  dtype accumulator = dtype::f32; ///< of the squares and partial sums inside them
  double min_headroom = 0;        ///< in bits; an op with less is kept in f32

  [[nodiscard]] std::string_view problem() const noexcept {
    if (!is_floating(storage) || !is_floating(accumulator)) {
      return "precision_plan: storage and accumulator must be floating dtypes.";
    }
    return is_finite(min_headroom) && min_headroom >= 0
               ? ""
               : "precision_plan: min_headroom must be a number of bits, 0 or more.";
  }
};

/// Numbers that an op has to hold.
enum class op_part : std::uint8_t { output, input, squares, partial_sums };

constexpr std::string_view name_of(op_part which) noexcept {
  constexpr const char* names[] = {"output", "input", "squares", "partial_sums"};
  return names[static_cast<int>(which)];
}

/// How one part of an op would fare in each floating dtype. Masks and non-finite values are left
/// out.
struct part_forecast {
  struct losses {
    std::uint64_t overflows = 0;
    std::uint64_t flushes = 0;   ///< values that would become 0
    std::uint64_t lost_rows = 0; ///< rows, along the last axis, of which nothing would be left
  };

  op_part part = op_part::output;
  std::string input = {}; ///< its name, if it is one
  double abs_max = 0;
  std::uint64_t count = 0; ///< 0 if only the peak is known, as of the sums in a product
  std::array<losses, 6> by_dtype = {};
  std::uint64_t faulty = 0; ///< values that were NaN or +Inf in the run itself
  /// Whether a row of zeros would do harm. Single values that flush are lost among their
  /// neighbours, as small probabilities are, but a whole row may be what an op divides by.
  bool needs_rows = true;

  [[nodiscard]] losses in(dtype type) const noexcept {
    return is_floating(type) ? by_dtype[static_cast<std::size_t>(type)] : losses{};
  }

  /// How often the values could double. Negative if they overflow, and empty if all are 0.
  [[nodiscard]] std::optional<double> headroom(dtype type) const noexcept {
    const double largest = detail::ops::limits_of(type).largest;
    return abs_max > 0 ? std::optional(std::log2(largest) - std::log2(abs_max)) : std::nullopt;
  }
  /// Of the largest power of two that the values may be multiplied by. That one flushes the fewest.
  [[nodiscard]] std::optional<int> scale_exponent(dtype type,
                                                  double spare_bits = 0) const noexcept {
    const double needed = abs_max * std::exp2(spare_bits);
    return needed > 0 && is_finite(needed)
               ? std::optional(detail::ops::fitting_exponent(needed, type))
               : std::nullopt;
  }
  [[nodiscard]] std::optional<double> overflow_share(dtype type) const noexcept {
    return share(in(type).overflows);
  }
  [[nodiscard]] std::optional<double> flush_share(dtype type) const noexcept {
    return share(in(type).flushes);
  }

  [[nodiscard]] dtype held_in(const precision_plan& plan) const noexcept {
    return part >= op_part::squares ? plan.accumulator : plan.storage;
  }
  [[nodiscard]] bool overflows(const precision_plan& plan) const noexcept {
    const detail::ops::float_limits limits = detail::ops::limits_of(held_in(plan));
    return abs_max >= limits.overflow / std::exp2(plan.min_headroom);
  }
  [[nodiscard]] bool fits(const precision_plan& plan) const noexcept {
    return !overflows(plan) && (!needs_rows || in(held_in(plan)).lost_rows == 0);
  }

private:
  [[nodiscard]] std::optional<double> share(std::uint64_t some) const noexcept {
    return count != 0 ? std::optional(static_cast<double>(some) / static_cast<double>(count))
                      : std::nullopt;
  }
};

struct site_forecast {
  std::string name = {};
  tensorvigil::role role = tensorvigil::role::activation;
  std::string op = {}; ///< empty if the probe did not say; then only the output is known
  /// In the order in which the op meets them: inputs, what is inside, and last the output.
  std::vector<part_forecast> parts = {};
  /// Of a softmax: the lowest finite mask that covered a whole row. Empty if none did.
  std::optional<double> row_mask = {};

  [[nodiscard]] const part_forecast& output() const noexcept {
    return parts.back();
  }

  /// The first part that does not fit, or null.
  [[nodiscard]] const part_forecast* obstacle(const precision_plan& plan) const noexcept {
    for (const part_forecast& each : parts) {
      if (!each.fits(plan)) {
        return &each;
      }
    }
    return nullptr;
  }
};

} // namespace tensorvigil
