#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/values.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

namespace detail {

/// Writes a tensor's values in row-major order. `out` has as many.
inline void read_floats(const view& tensor, std::span<float> out) {
  if (out.empty()) {
    return;
  }
  if (tensor.type() == dtype::f32 && tensor.contiguous()) {
    std::memcpy(out.data(), tensor.data(), out.size_bytes());
  } else {
    std::size_t next = 0;
    ops::for_each_value(tensor, [&](double value) { out[next++] = static_cast<float>(value); });
  }
}

/// Empty if the view is not valid.
inline std::vector<float> floats_of(const view& tensor) {
  std::vector<float> out(static_cast<std::size_t>(tensor.size()));
  read_floats(tensor, out);
  return out;
}

inline std::uint32_t bits_at(std::span<const float> values, std::size_t position) noexcept {
  return element_at<std::uint32_t>(std::as_bytes(values).data(), position);
}

/// For a message, by its bits, which -ffast-math leaves alone.
inline number number_at(std::span<const float> values, std::size_t position) noexcept {
  return {f32_format::widen(bits_at(values, position))};
}

inline std::optional<std::size_t> first_non_finite(std::span<const float> values) noexcept {
  // Adding 1 to an exponent of all ones carries into the sign. With no branch, the loop vectorises.
  const auto carry = [&](std::size_t i) { return (bits_at(values, i) & 0x7f800000U) + 0x800000U; };
  std::uint32_t any = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    any |= carry(i);
  }
  if (any >> 31U == 0) {
    return std::nullopt;
  }
  std::size_t position = 0;
  while (carry(position) >> 31U == 0) {
    ++position;
  }
  return position;
}

} // namespace detail

/// What a callback returns when the model could not run.
struct model_failure {
  std::string reason;
};

/// What a callback returns: a vector of floats, a view, or a `model_failure`.
struct model_values {
  model_values() = default;

  model_values(std::vector<float> flat) noexcept : values(std::move(flat)) {}

  /// Copies the values, of any dtype and strides. The shape is then checked as well as the count.
  model_values(const view& tensor) : values(detail::floats_of(tensor)), shape(tensor.shape()) {
    if (!tensor.valid()) {
      failure = detail::text({"returned a view that cannot be read: ", describe(tensor.error())});
    }
  }

  model_values(const model_failure& failed)
      : failure(detail::text({"failed: ", detail::quoted{failed.reason}})) {}

  std::vector<float> values;
  std::optional<axes> shape;
  std::string failure; ///< worded to follow "the callback"
};

} // namespace tensorvigil
