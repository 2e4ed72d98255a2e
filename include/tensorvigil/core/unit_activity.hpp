#pragma once

#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/hints.hpp>

namespace tensorvigil::detail {

/// The function that made an activation: the hinted one, or else what its values suggest. That
/// takes the zeros and the channel moments. Masks, one-hot codes and probabilities are `unknown`.
inline activation_kind kind_of(const tensor_event& event) noexcept {
  const statistics& stats = event.stats;
  if (event.hints.kind != activation_kind::unknown) {
    return event.hints.kind;
  }
  if (!stats.range || !is_floating(event.layout.type) || stats.channel_moments.empty()) {
    return activation_kind::unknown;
  }
  channel_sums all;
  for (const channel_sums& channel : stats.channel_moments) {
    all = {all.values + channel.values, all.squares + channel.squares};
  }
  const auto count = static_cast<double>(stats.count);
  const auto zeros = static_cast<double>(stats.zeros);
  const auto [min, max] = *stats.range;
  if (all.squares != 0 && all.squares == count - zeros && stats.range->abs_max() == 1) {
    return activation_kind::unknown; // nothing but 0, 1 and -1
  }
  if (min < 0) {
    return min >= -1 && max <= 1 && max > 0 ? activation_kind::tanh : activation_kind::linear;
  }
  const double row_sum = all.values / count * static_cast<double>(stats.channel_moments.size());
  if (max <= 1.01 && row_sum > 0.99 && row_sum < 1.01) {
    return activation_kind::unknown; // a softmax
  }
  // A sigmoid is 0 only far beyond where it is 1, so it has fewer zeros than its mean suggests.
  if (max <= 1 && max > 0 && zeros < 0.9 * all.values) {
    return activation_kind::sigmoid;
  }
  return zeros > 0 ? activation_kind::relu : activation_kind::linear;
}

/// The relative slope below which a unit counts as saturated, unless a setting says otherwise.
inline constexpr double flat_slope = 0.05;

/// A unit's mean derivative, as a share of the largest that its function has. It follows from two
/// sums, because tanh' = 1 - y^2 and sigmoid' = y (1 - y). It is 1 for other kinds.
constexpr double relative_slope(activation_kind kind, const channel_sums& sums,
                                double count) noexcept {
  if (kind == activation_kind::tanh) {
    return 1 - sums.squares / count;
  }
  return kind == activation_kind::sigmoid ? 4 * (sums.values - sums.squares) / count : 1;
}

} // namespace tensorvigil::detail
