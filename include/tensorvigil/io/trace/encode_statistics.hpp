#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/fingerprint_text.hpp>
#include <tensorvigil/io/trace/format.hpp>

namespace tensorvigil::detail::tracing {

inline void encode(json_builder& json, const non_finite_counts& counts) {
  json.key("non_finite").open('{');
  for (const non_finite_kind& kind : non_finite_kinds) {
    if (const occurrences& seen = counts.*kind.counts; seen.count != 0) {
      json.key(kind.key).open('[').value(seen.count).value(seen.first).close(']');
    }
  }
  json.close('}');
}

inline void encode(json_builder& json, std::string_view sign, const magnitude_bins& bins) {
  if (bins.size() == 0) {
    return;
  }
  json.key(sign).open('{').field("low", bins[0].low).field("high", bins[bins.size() - 1].high);
  json.key("counts").open('[');
  std::int64_t empty = 0;
  for (std::size_t i = 0; i < bins.size(); ++i) {
    const std::uint64_t count = bins.count_at(i);
    if (count == 0) {
      ++empty;
      continue;
    }
    if (empty != 0) {
      json.value(empty == 1 ? 0 : -empty);
    }
    json.value(count);
    empty = 0;
  }
  json.close(']').close('}');
}

template <class Channel, class T>
void encode_column(json_builder& json, std::string_view key, const std::vector<Channel>& channels,
                   T Channel::* member) {
  json.key(key).open('[');
  for (const Channel& channel : channels) {
    json.value(channel.*member);
  }
  json.close(']');
}

inline void encode_channels(json_builder& json, const statistics& stats) {
  channel_counts all;
  for (const channel_counts& channel : stats.channels) {
    all.merge(channel);
  }
  json.key("channels").open('{').field("size", stats.channels.size());
  for (const auto& [key, member] : channel_columns) {
    if (all.*member != 0) {
      encode_column(json, key, stats.channels, member);
    }
  }
  if (stats.has(need::channel_moments)) {
    encode_column(json, "sums", stats.channel_moments, &channel_sums::values);
    encode_column(json, "squares", stats.channel_moments, &channel_sums::squares);
  }
  json.close('}');
}

inline void encode_costly(json_builder& json, const statistics& stats) {
  if (stats.has(need::histogram)) {
    json.key("histogram").open('{').field("zeros", histogram_parts::zeros(stats.distribution));
    encode(json, "negative", histogram_parts::side(stats.distribution, true));
    encode(json, "positive", histogram_parts::side(stats.distribution, false));
    json.close('}');
  }
  if (stats.has(need::channels)) {
    encode_channels(json, stats);
  }
  if (stats.sketch) {
    json.key("sketch").open('{').list("sums", stats.sketch->sums);
    json.list("marks", std::span(stats.sketch->marks).first(stats.sketch->mark_count)).close('}');
  }
  if (stats.sample) {
    json.key("sample").open('{');
    json.list("values", std::span(stats.sample->values).first(stats.sample->count));
    json.field("complete", stats.sample->complete).close('}');
  }
  if (const std::optional<fingerprint>& print = stats.fingerprint) {
    json.key("fingerprint").open('{').field("sums", sums_as_text(*print));
    json.field("exponent", print->exponent).unless("non_finite", print->non_finite, 0U).close('}');
  }
}

/// Under `statistics_only` the figures are blurred, and what could give a value away is left out.
inline void encode(json_builder& json, const statistics& stats, bool statistics_only) {
  const auto shown = [&](std::optional<double> figure) {
    return statistics_only ? blurred(figure, stats.finite_count()) : figure;
  };
  if (stats.has(need::non_finite)) {
    encode(json, stats.non_finite);
  }
  json.given("zeros", stats.zero_count()).given("subnormals", stats.subnormal_count());
  if (!shown(0.0)) {
    return;
  }
  if (stats.has(need::extrema)) {
    json.field("min", shown(stats.min())).field("max", shown(stats.max()));
  }
  if (stats.has(need::moments)) {
    json.field("mean", shown(stats.sums.mean)).field("m2", shown(stats.sums.m2));
    json.unless("exponent", stats.sums.exponent, 0);
  }
  if (stats.has(need::higher_moments)) {
    json.field("m3", shown(stats.sums.m3)).field("m4", shown(stats.sums.m4));
  }
  if (stats.has(need::l1_norm)) {
    json.field("abs_sum", shown(stats.sums.abs_sum));
  }
  if (!statistics_only) {
    encode_costly(json, stats);
  }
}

} // namespace tensorvigil::detail::tracing
