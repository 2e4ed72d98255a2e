#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/collect/flow/frame.hpp>
#include <tensorvigil/collect/info/binning.hpp>
#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail::collecting {

/// Now, unless this is a replay.
inline info::time wall_time(std::optional<std::uint64_t> recorded_at) noexcept {
  const std::uint64_t time = recorded_at ? *recorded_at : wall_clock();
  return {time / 1'000'000'000U, time % 1'000'000'000U};
}

inline info::figure ratio(std::uint64_t part, std::uint64_t whole) noexcept {
  return whole == 0 ? info::figure{} : static_cast<double>(part) / static_cast<double>(whole);
}

/// A figure that no loss scale changes, as a collector may keep it.
inline info::figure keepable_shape(const tensor_event& event, info::figure value) noexcept {
  return event.run.statistics_only ? blurred(value, event.stats.finite_count()) : value;
}

inline info::gradient_statistics figures_of(const tensor_event& event) noexcept {
  const statistics& stats = event.stats;
  return {keepable(event, stats.l2_norm()),
          keepable(event, stats.mean()),
          keepable(event, stats.stddev()),
          keepable(event, stats.max()),
          keepable(event, stats.min()),
          stats.zero_count(),
          stats.has(need::zeros) ? ratio(stats.zeros, stats.count) : info::figure{}};
}

/// One probe, in a fixed size.
struct tensor_record {
  static constexpr std::array percents = {1, 5, 25, 50, 75, 95, 99};

  struct digest {
    equal_bins counts = {};
    std::array<double, percents.size()> percentiles = {};
  };

  info::time time = {};
  std::uint64_t step = 0;
  tensor_layout layout = {};
  std::uint64_t count = 0;
  std::uint64_t nan_count = 0;
  std::uint64_t inf_count = 0;
  info::gradient_statistics figures = {};
  info::figure skewness = {};
  info::figure kurtosis = {};
  std::optional<digest> distribution = {};
  std::optional<value_sample> sample = {};

  static tensor_record of(const tensor_event& event) noexcept {
    const statistics& stats = event.stats;
    tensor_record record{wall_time(event.run.recorded_at),
                         event.run.step,
                         event.layout,
                         stats.count,
                         stats.non_finite.nan.count,
                         stats.non_finite.total() - stats.non_finite.nan.count,
                         figures_of(event),
                         keepable_shape(event, stats.skewness()),
                         keepable_shape(event, stats.kurtosis())};
    if (record.figures.min && stats.range && stats.distribution.count() != 0) {
      digest made{rebin(stats.distribution, stats.range->min, stats.range->max)};
      percentile_cursor percentile(stats.distribution);
      for (std::size_t i = 0; i < percents.size(); ++i) {
        made.percentiles[i] = keepable(event, percentile(percents[i])).value_or(0);
      }
      record.distribution = made;
    }
    if (stats.sample && !event.run.statistics_only && event.unscaled(1.0)) {
      record.sample = stats.sample;
      for (double& value : record.sample->values) {
        value = event.unscaled(value).value_or(value);
      }
    }
    return record;
  }

  /// All of a snapshot but what the site knows.
  [[nodiscard]] info::tensor_snapshot expand(role which) const {
    info::tensor_snapshot out{.timestamp = time, .step = step, .role = which};
    for (const std::int64_t extent : layout.shape) {
      out.shape.push_back(static_cast<std::uint64_t>(extent));
    }
    out.dtype = name_of(layout.type);
    out.statistics = {figures.mean,
                      figures.std,
                      figures.min,
                      figures.max,
                      nan_count,
                      inf_count,
                      figures.zero_count,
                      figures.sparsity,
                      expand_distribution(),
                      which == role::gradient ? figures.norm : std::nullopt};
    if (sample) {
      out.sample_values.emplace(sample->values.data(), sample->values.data() + sample->count);
      out.full_values = sample->complete ? out.sample_values : std::nullopt;
    }
    out.metadata.memory_usage = count * size_of(layout.type);
    return out;
  }

private:
  [[nodiscard]] info::value_distribution expand_distribution() const {
    info::value_distribution out{.kurtosis = kurtosis, .skewness = skewness};
    if (distribution && figures.min && figures.max) {
      out.histogram.assign(distribution->counts.begin(), distribution->counts.end());
      for (std::size_t i = 0; i <= out.histogram.size(); ++i) {
        out.bin_edges.push_back(edge_of(i, *figures.min, *figures.max));
      }
      for (std::size_t i = 0; i < percents.size(); ++i) {
        out.percentiles[percents[i]] = distribution->percentiles[i];
      }
    }
    return out;
  }
};

} // namespace tensorvigil::detail::collecting
