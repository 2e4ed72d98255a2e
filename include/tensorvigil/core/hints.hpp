#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/non_finite_counts.hpp>

namespace tensorvigil {

/// The function that made an activation. `relu` stands for any whose idle units give 0 or less.
enum class activation_kind : std::uint8_t { unknown, linear, relu, sigmoid, tanh };

constexpr std::string_view name_of(activation_kind which) noexcept {
  constexpr const char* names[] = {"unknown", "linear", "relu", "sigmoid", "tanh"};
  return names[static_cast<int>(which)];
}

/// Some axes of a tensor, such as `{0, -1}`. Negative ones count from the end.
class axis_set {
public:
  static constexpr int lowest = -static_cast<int>(max_rank);
  static constexpr int highest = static_cast<int>(max_rank) - 1;

  template <std::same_as<int>... Axes>
  TENSORVIGIL_INLINE constexpr axis_set(Axes... given) noexcept {
    (insert(given), ...);
  }

  /// No tensor has an axis outside `lowest` to `highest`, so such a one changes nothing.
  TENSORVIGIL_INLINE constexpr void insert(int axis) noexcept {
    if (axis >= lowest && axis <= highest) {
      bits_ = static_cast<std::uint16_t>(bits_ | 1U << (axis - lowest));
    }
  }

  constexpr void merge(axis_set other) noexcept {
    bits_ |= other.bits_;
  }

  [[nodiscard]] constexpr bool empty() const noexcept {
    return bits_ == 0;
  }
  /// Whether it was given under this very number.
  [[nodiscard]] constexpr bool lists(int axis) const noexcept {
    return axis >= lowest && axis <= highest && (bits_ >> (axis - lowest) & 1) != 0;
  }
  [[nodiscard]] constexpr bool contains(std::size_t axis, std::size_t rank) const noexcept {
    return lists(static_cast<int>(axis)) || lists(static_cast<int>(axis) - static_cast<int>(rank));
  }

private:
  std::uint16_t bits_ = 0;
};

class explainer;

/// What a probe may say about its tensor.
struct hints {
  std::optional<int> channel_axis = {}; ///< the last axis if empty; negative counts from the end
  activation_kind kind = activation_kind::unknown;
  expect expected = expect::nothing;
  bool unscaled = false;              ///< this gradient has already been divided by the loss scale
  std::optional<bool> trainable = {}; ///< whether this parameter is meant to learn
  axis_set varying_axes = {};         ///< whose lengths may change, as a batch's does
  /// It lies inside a layer, where values are not judged as a layer's are. Only the policies that
  /// have `intermediate_needs` see it.
  bool intermediate = false;
  /// Its op can turn an infinity into finite values, so the explainer is asked in any case.
  bool absorbs = false;
  const tensorvigil::explainer* explainer = nullptr;
};

namespace detail {

/// The channel counters for a probe: `low` and `high` count the values at which a unit is flat.
constexpr channel_request channels_for(const hints& given) noexcept {
  const int axis = given.channel_axis.value_or(-1);
  switch (given.kind) {
  case activation_kind::sigmoid:
    return {axis, 0.01, 0.99};
  case activation_kind::tanh:
    return {axis, -0.98, 0.98}; // the same points, as tanh(x) = 2 sigmoid(2x) - 1
  default:
    return {.axis = axis};
  }
}

} // namespace detail

} // namespace tensorvigil
