#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/fingerprint.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/histogram.hpp>
#include <tensorvigil/core/moments.hpp>
#include <tensorvigil/core/need.hpp>
#include <tensorvigil/core/non_finite_counts.hpp>
#include <tensorvigil/core/sketch.hpp>

namespace tensorvigil {

/// The smallest and largest of some finite values.
struct value_range {
  double min = 0;
  double max = 0;

  TENSORVIGIL_ANYWHERE void merge(const value_range& other) noexcept {
    min = key(other.min) < key(min) ? other.min : min;
    max = key(other.max) > key(max) ? other.max : max;
  }

  [[nodiscard]] double abs_max() const noexcept {
    return std::abs(key(max) < -key(min) ? min : max);
  }

private:
  TENSORVIGIL_ANYWHERE static std::int64_t key(double value) noexcept {
    return detail::order_key(detail::bits_of(value));
  }
};

/// What one pass over a tensor measured. The members are the mergeable parts, and hold something
/// if `measured` says so. The functions are the figures: each covers the finite values, and is
/// empty if it was not measured or the values do not define it.
struct statistics {
  need measured = need::nothing;
  std::uint64_t count = 0;
  non_finite_counts non_finite = {};
  std::uint64_t zeros = 0;
  std::uint64_t subnormals = 0;
  std::optional<value_range> range = {};
  moments sums = {};
  histogram distribution = {};
  std::vector<channel_counts> channels = {};
  std::vector<channel_sums> channel_moments = {};
  std::optional<tensorvigil::sketch> sketch = {};
  std::optional<value_sample> sample = {};
  std::optional<tensorvigil::fingerprint> fingerprint = {};

  [[nodiscard]] bool has(need part) const noexcept {
    return includes(measured, part);
  }
  [[nodiscard]] std::uint64_t finite_count() const noexcept {
    return count - non_finite.total();
  }

  [[nodiscard]] std::optional<std::uint64_t> zero_count() const noexcept {
    return has(need::zeros) ? std::optional{zeros} : std::nullopt;
  }
  [[nodiscard]] std::optional<std::uint64_t> subnormal_count() const noexcept {
    return has(need::subnormals) ? std::optional{subnormals} : std::nullopt;
  }

  [[nodiscard]] std::optional<double> min() const noexcept {
    return range ? std::optional{range->min} : std::nullopt;
  }
  [[nodiscard]] std::optional<double> max() const noexcept {
    return range ? std::optional{range->max} : std::nullopt;
  }
  [[nodiscard]] std::optional<double> abs_max() const noexcept {
    return range ? std::optional{range->abs_max()} : std::nullopt;
  }

  [[nodiscard]] std::optional<double> mean() const noexcept {
    return defined(need::moments) ? figure(sums.mean) : std::nullopt;
  }
  /// The population's standard deviation.
  [[nodiscard]] std::optional<double> stddev() const noexcept {
    return defined(need::moments) ? figure(std::sqrt(sums.m2 / sums.count)) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> l2_norm() const noexcept {
    const double squares = sums.m2 + sums.count * sums.mean * sums.mean;
    return has(need::moments) ? figure(std::sqrt(squares)) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> l1_norm() const noexcept {
    return has(need::l1_norm) ? figure(sums.abs_sum) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> mean_abs() const noexcept {
    return defined(need::l1_norm) ? figure(sums.abs_sum / sums.count) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> skewness() const noexcept {
    if (!defined(need::higher_moments) || sums.m2 <= 0) {
      return std::nullopt;
    }
    return sums.m3 / sums.m2 / std::sqrt(sums.m2 / sums.count);
  }
  /// Excess kurtosis: 0 for a normal distribution.
  [[nodiscard]] std::optional<double> kurtosis() const noexcept {
    if (!defined(need::higher_moments) || sums.m2 <= 0) {
      return std::nullopt;
    }
    return sums.m4 / sums.m2 / (sums.m2 / sums.count) - 3;
  }

  [[nodiscard]] std::optional<double> percentile(double percent) const noexcept {
    return has(need::histogram) ? distribution.percentile(percent) : std::nullopt;
  }

  /// Appends the values that `next` describes: another block, thread or rank. What only one side
  /// measured is dropped, and so are channel counters of different lengths, and the fingerprint,
  /// whose weights follow the positions in a whole tensor.
  void merge(const statistics& next) {
    if (count == 0 && (measured == need::nothing || next.count != 0)) {
      *this = next;
      return;
    }
    if (next.count == 0) {
      return;
    }
    measured = measured & next.measured & need::everything;
    fingerprint.reset();
    non_finite.merge(next.non_finite, count);
    count += next.count;
    zeros += next.zeros;
    subnormals += next.subnormals;
    if (!has(need::extrema)) {
      range.reset();
    } else if (next.range) {
      widen_range(*next.range);
    }
    sums.merge(next.sums);
    distribution.merge(next.distribution);
    merge_channels(next);
    if (sketch && next.sketch) {
      sketch->merge(*next.sketch);
    } else {
      sketch.reset();
    }
    if (sample && next.sample) {
      sample->complete = false;
    } else {
      sample.reset();
    }
  }

  void widen_range(const value_range& other) noexcept {
    range = range.value_or(other);
    range->merge(other);
  }

  /// As if every value had been seen `times` times. First positions stay.
  void repeat(std::uint64_t times) noexcept {
    for (std::uint64_t* total : {&count, &non_finite.nan.count, &non_finite.positive_infinity.count,
                                 &non_finite.negative_infinity.count, &zeros, &subnormals}) {
      *total *= times;
    }
    sums.repeat(times);
    distribution.repeat(times);
    for (channel_counts& channel : channels) {
      channel.repeat(times);
    }
    const auto factor = static_cast<double>(times);
    for (channel_sums& channel : channel_moments) {
      channel = {channel.values * factor, channel.squares * factor};
    }
    if (sketch) {
      sketch->scale(std::sqrt(factor));
    }
  }

  /// Forgets everything and keeps the storage.
  void clear() noexcept {
    measured = need::nothing;
    count = zeros = subnormals = 0;
    non_finite = {};
    range.reset();
    sums = {};
    distribution.clear();
    channels.clear();
    channel_moments.clear();
    sketch.reset();
    sample.reset();
    fingerprint.reset();
  }

  /// Marks the channel counters as not measured.
  void drop_channels() noexcept {
    channels.clear();
    channel_moments.clear();
    measured = measured &
               (need::cheap | need::histogram | need::sketch | need::sample | need::fingerprint);
  }

private:
  [[nodiscard]] bool defined(need part) const noexcept {
    return has(part) && sums.count > 0;
  }

  [[nodiscard]] std::optional<double> figure(double scaled) const noexcept {
    return sums.unscaled(scaled);
  }

  void merge_channels(const statistics& next) noexcept {
    if (channels.size() != next.channels.size()) {
      drop_channels();
    }
    for (std::size_t i = 0; i < channels.size(); ++i) {
      channels[i].merge(next.channels[i]);
    }
    if (!has(need::channel_moments)) {
      channel_moments.clear();
    }
    for (std::size_t i = 0; i < channel_moments.size(); ++i) {
      channel_moments[i].values += next.channel_moments[i].values;
      channel_moments[i].squares += next.channel_moments[i].squares;
    }
  }
};

} // namespace tensorvigil
