#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/mutable_view.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/tensor_data.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::differencing {

/// Half the distance from 1 to the next value, for f64, f32, f16 and bf16.
constexpr double roundoff(dtype type) noexcept {
  constexpr double by_dtype[] = {0x1p-53, 0x1p-24, 0x1p-11, 0x1p-8};
  return by_dtype[static_cast<int>(type)];
}

/// Without squares that overflow or vanish.
inline double root_mean_square(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) {
    largest = std::max(largest, std::abs(value));
  }
  double sum = 0;
  for (const double value : values) {
    sum += largest > 0 ? (value / largest) * (value / largest) : 0;
  }
  return largest > 0 ? largest * std::sqrt(sum / static_cast<double>(values.size())) : 0;
}

/// A dense copy of a tensor, in its own dtype.
struct packed {
  explicit packed(const tensor_data& tensor) : layout(tensor.layout()) {
    whole = outline_of(tensor).valid() && for_each_run(tensor, [&](const run& next) {
              bytes.insert(bytes.end(), next.data, next.data + next.count * size_of(layout.type));
              return true;
            });
  }

  [[nodiscard]] std::vector<double> values() const {
    const std::size_t width = size_of(layout.type);
    std::vector<double> out(bytes.size() / width);
    for (std::size_t i = 0; i < out.size(); ++i) {
      std::uint64_t bits = 0;
      decode(layout.type, &bytes[i * width], 1, &bits);
      out[i] = std::bit_cast<double>(bits);
    }
    return out;
  }

  tensor_layout layout;
  std::vector<std::byte> bytes;
  bool whole = false;
};

/// Whether each axis steps over all the axes with shorter strides.
inline bool elements_are_apart(const view& tensor) {
  std::vector<std::pair<std::int64_t, std::int64_t>> by_stride(tensor.rank());
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    by_stride[axis] = {std::abs(tensor.strides()[axis]), tensor.shape()[axis]};
  }
  std::sort(by_stride.begin(), by_stride.end());
  std::int64_t reach = 0;
  for (const auto& [stride, extent] : by_stride) {
    if (extent > 1 && stride <= reach) {
      return tensor.size() == 0;
    }
    reach += stride * (extent - 1);
  }
  return true;
}

/// A parameter as the user gave it.
struct declared {
  std::string name;
  std::optional<mutable_view> parameter;
  packed gradient;

  /// Why it cannot be checked; empty if it can.
  [[nodiscard]] std::string obstacle() const {
    if (!parameter || !parameter->valid()) {
      return text(
          {"of the parameter, ", parameter ? describe(parameter->error()) : not_in_host_memory});
    }
    if (!gradient.whole) {
      return "it has no values that can be read";
    }
    if (const dtype type = std::max(parameter->type(), gradient.layout.type); type > dtype::bf16) {
      return text({"differences need f64, f32, f16 or bf16, not ", name_of(type)});
    }
    if (gradient.layout.shape != parameter->shape()) {
      return text(
          {"its shape is ", gradient.layout.shape, " and the parameter's is ", parameter->shape()});
    }
    return elements_are_apart(*parameter) ? "" : "the parameter's strides overlap";
  }
};

/// An element that a direction moves, up or down.
struct move {
  std::size_t position;
  double sign;
};

/// Steps are powers of two, and all elements move alike, so that few moves are rounded.
using direction = std::vector<move>;

/// A parameter under test. Its bits are put back on destruction.
class subject {
public:
  struct displacement {
    double claimed = 0; ///< the change of the loss, by the gradient and the moves really made
    bool finite = true;
    bool faithful = true; ///< the moves were near enough to those asked for
  };

  explicit subject(const declared& given) : subject(*given.parameter, given.gradient.values()) {}

  /// With no gradient, it is moved by `store` and not by `displace`.
  explicit subject(const mutable_view& tensor, std::vector<double> gradient = {})
      : tensor_(tensor), original_(tensor_), addresses_(tensor_.size()),
        values_(original_.values()), gradient_(std::move(gradient)) {
    for_each_element(tensor_, [&](std::size_t i, std::byte* address) { addresses_[i] = address; });
  }

  subject(const subject&) = delete;
  subject& operator=(const subject&) = delete;

  ~subject() {
    for (std::size_t position = 0; position < size(); ++position) {
      restore(position);
    }
  }

  displacement displace(const direction& along, double step) const {
    displacement out;
    double missed = 0;
    for (const auto [position, sign] : along) {
      const double reached = store(position, values_[position] + sign * step);
      if (!is_finite(reached)) {
        return {0, false, false};
      }
      const double moved = reached - values_[position];
      out.claimed += gradient_[position] * moved;
      missed += (moved / step - sign) * (moved / step - sign);
    }
    out.faithful = missed <= static_cast<double>(along.size()) / 16;
    return out;
  }

  void restore(const direction& along) const noexcept {
    for (const move& each : along) {
      restore(each.position);
    }
  }

  [[nodiscard]] std::size_t size() const noexcept {
    return addresses_.size();
  }
  [[nodiscard]] const axes& shape() const noexcept {
    return tensor_.shape();
  }
  [[nodiscard]] const std::vector<double>& values() const noexcept {
    return values_;
  }
  [[nodiscard]] const std::vector<double>& gradient() const noexcept {
    return gradient_;
  }

  /// Gives the value that the element then has.
  [[nodiscard]] double store(std::size_t position, double value) const noexcept {
    const auto rounded = [&]<class Format>(Format) {
      const auto bits = Format::narrow(bits_of(value));
      std::memcpy(addresses_[position], &bits, sizeof(bits));
      return std::bit_cast<double>(Format::widen(bits));
    };
    switch (tensor_.type()) {
    case dtype::f32:
      return rounded(f32_format{});
    case dtype::f16:
      return rounded(f16_format{});
    case dtype::bf16:
      return rounded(bf16_format{});
    default:
      // Through bits, or -ffast-math would take (x + step) - x for step.
      store_bits(addresses_[position], sizeof(value), bits_of(value));
      return std::bit_cast<double>(bits_of(value));
    }
  }

private:
  void restore(std::size_t position) const noexcept {
    const std::size_t width = size_of(tensor_.type());
    store_bits(addresses_[position], width, load_bits(&original_.bytes[position * width], width));
  }

  mutable_view tensor_;
  packed original_;
  std::vector<std::byte*> addresses_;
  std::vector<double> values_;
  std::vector<double> gradient_;
};

} // namespace tensorvigil::detail::differencing
