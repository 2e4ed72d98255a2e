#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/trace/fingerprint_text.hpp>
#include <tensorvigil/io/trace/format.hpp>

namespace tensorvigil::detail::tracing {

/// Rebuilds the record of a scan from the keys of one line. It keeps its storage for the next.
class statistics_decoder {
public:
  void clear() noexcept {
    stats_.clear();
    seen_ = 0;
    min_.reset();
    max_.reset();
  }

  /// False if the key is not that of a statistic.
  bool read(std::string_view key, json_cursor& json) {
    return read_cheap(key, json) || read_costly(key, json);
  }

  /// Checks the figures against each other and the number of values, since policies rely on that.
  const statistics& finish(std::uint64_t count, json_cursor& json) {
    stats_.count = count;
    if (min_ && max_) {
      stats_.range = {*min_, *max_};
    }
    if (const char* const fault = contradiction()) {
      json.refuse({fault});
    }
    stats_.sums.count = stats_.has(need::moments) ? static_cast<double>(stats_.finite_count()) : 0;
    return stats_;
  }

private:
  // A statistic counts as measured only when all of its keys, and those it builds on, are there.
  enum key_bit : std::uint16_t {
    non_finite = 1U << 0U,
    zeros = 1U << 1U,
    subnormals = 1U << 2U,
    min = 1U << 3U,
    max = 1U << 4U,
    mean = 1U << 5U,
    m2 = 1U << 6U,
    m3 = 1U << 7U,
    m4 = 1U << 8U,
    abs_sum = 1U << 9U
  };

  bool read_cheap(std::string_view key, json_cursor& json) {
    const auto is = [&](std::string_view name, key_bit bit) {
      return key == name && (seen_ |= bit) != 0;
    };
    if (is("non_finite", non_finite)) {
      read_non_finite(json);
    } else if (is("zeros", zeros)) {
      stats_.zeros = json.whole();
    } else if (is("subnormals", subnormals)) {
      stats_.subnormals = json.whole();
    } else if (is("min", min)) {
      min_ = json.null() ? std::nullopt : std::optional(finite(json));
    } else if (is("max", max)) {
      max_ = json.null() ? std::nullopt : std::optional(finite(json));
    } else if (is("mean", mean)) {
      stats_.sums.mean = json.number();
    } else if (is("m2", m2)) {
      stats_.sums.m2 = json.number();
    } else if (is("m3", m3)) {
      stats_.sums.m3 = json.number();
    } else if (is("m4", m4)) {
      stats_.sums.m4 = json.number();
    } else if (is("abs_sum", abs_sum)) {
      stats_.sums.abs_sum = json.number();
    } else if (key == "exponent") {
      stats_.sums.exponent =
          static_cast<int>(std::clamp<std::int64_t>(json.integer(), -4096, 4096));
    } else {
      return false;
    }
    return true;
  }

  bool read_costly(std::string_view key, json_cursor& json) {
    if (key == "histogram") {
      read_histogram(json);
    } else if (key == "channels") {
      read_channels(json);
    } else if (key == "sketch") {
      read_sketch(json);
    } else if (key == "sample") {
      read_sample(json);
    } else if (key == "fingerprint") {
      read_fingerprint(json);
    } else {
      return false;
    }
    return true;
  }

  static double finite(json_cursor& json) {
    const double value = json.number();
    if (!is_finite(value)) {
      json.refuse({"it must be finite."});
    }
    return value;
  }

  /// Reads a list of at most `limit` items with `item(index)`, and gives its length.
  static std::size_t bounded(json_cursor& json, std::size_t limit, const auto& item) {
    std::size_t length = 0;
    json.array([&] {
      if (length < limit) {
        item(length++);
      } else {
        json.refuse({"the list is longer than ", limit, "."});
      }
    });
    return length;
  }

  void read_non_finite(json_cursor& json) {
    json.object([&](std::string_view key) {
      const auto* const kind = std::ranges::find(non_finite_kinds, key, &non_finite_kind::key);
      if (kind == std::end(non_finite_kinds)) {
        json.refuse({"it is none of nan, +inf and -inf."});
        return;
      }
      occurrences& seen = stats_.non_finite.*kind->counts;
      bounded(json, 2, [&](std::size_t i) { (i == 0 ? seen.count : seen.first) = json.whole(); });
    });
  }

  void read_histogram(json_cursor& json) {
    mark(need::histogram);
    json.object([&](std::string_view key) {
      if (key == "zeros") {
        histogram_parts::zeros(stats_.distribution) = counted(json.whole(), json);
      } else if (key == "negative" || key == "positive") {
        read_bins(json, histogram_parts::side(stats_.distribution, key == "negative"));
      } else {
        json.skip();
      }
    });
  }

  /// Small enough that a histogram's counts cannot wrap around when they are added.
  static std::uint64_t counted(std::uint64_t count, json_cursor& json) {
    if (count >> 52U != 0) {
      json.refuse({"a count is too large."});
    }
    return count;
  }

  void read_bins(json_cursor& json, magnitude_bins& bins) {
    double low = 0;
    double high = 0;
    counts_.clear();
    const auto read_count = [&] {
      const std::int64_t entry = json.integer();
      const auto room = static_cast<std::int64_t>(magnitude_bins::capacity - counts_.size());
      if (room == 0 || entry < -room) {
        json.refuse({"there are more than ", magnitude_bins::capacity, " bins."});
      } else if (entry < 0) {
        counts_.resize(counts_.size() + static_cast<std::size_t>(-entry));
      } else {
        counts_.push_back(counted(static_cast<std::uint64_t>(entry), json));
      }
    };
    json.object([&](std::string_view key) {
      if (key == "counts") {
        json.array(read_count);
      } else if (key == "low" || key == "high") {
        (key == "low" ? low : high) = json.number();
      } else {
        json.skip();
      }
    });
    if (!bins.assign(bits_of(low), bits_of(high), counts_)) {
      json.refuse({"the histogram's counts do not fit its low and high."});
    }
  }

  void read_channels(json_cursor& json) {
    constexpr auto limit = static_cast<std::size_t>(max_channels);
    std::uint64_t size = 0;
    std::optional<std::size_t> length; // that all the lists share
    const auto column = [&](auto& channels, auto member, const auto& value) {
      const std::size_t items =
          bounded(json, limit, [&](std::size_t i) { grown_to(channels, i).*member = value(); });
      length = length.value_or(items) == items ? items : limit + 1;
    };
    mark(need::channels);
    json.object([&](std::string_view key) {
      const auto* const counts = std::ranges::find(channel_columns, key, &channel_column::key);
      if (counts != std::end(channel_columns)) {
        column(stats_.channels, counts->member, [&] { return json.whole(); });
      } else if (key == "sums" || key == "squares") {
        mark(need::channel_moments);
        column(stats_.channel_moments,
               key == "sums" ? &channel_sums::values : &channel_sums::squares,
               [&] { return json.number(); });
      } else if (key == "size") {
        size = json.whole();
      } else {
        json.skip();
      }
    });
    if (size > limit || length.value_or(size) != size) {
      json.refuse({"the channels' lists must have their size, which is at most ", limit, "."});
      return;
    }
    stats_.channels.resize(size);
  }

  void read_sketch(json_cursor& json) {
    mark(need::sketch);
    sketch& out = stats_.sketch.emplace();
    json.object([&](std::string_view key) {
      if (key == "sums") {
        bounded(json, sketch::size, [&](std::size_t i) { out.sums[i] = json.number(); });
      } else if (key == "marks") {
        out.mark_count = bounded(json, sketch::size, [&](std::size_t i) {
          out.marks[i] = static_cast<std::uint8_t>(json.whole());
        });
      } else {
        json.skip();
      }
    });
  }

  void read_sample(json_cursor& json) {
    mark(need::sample);
    value_sample& out = stats_.sample.emplace();
    json.object([&](std::string_view key) {
      if (key == "values") {
        out.count = bounded(json, value_sample::capacity,
                            [&](std::size_t i) { out.values[i] = json.number(); });
      } else if (key == "complete") {
        out.complete = json.boolean();
      } else {
        json.skip();
      }
    });
  }

  void read_fingerprint(json_cursor& json) {
    mark(need::fingerprint);
    fingerprint& out = stats_.fingerprint.emplace();
    bool has_sums = false;
    json.object([&](std::string_view key) {
      if (key == "sums") {
        has_sums = read_sums(json.text(), out);
      } else if (key == "exponent") {
        out.exponent = static_cast<int>(std::clamp<std::int64_t>(json.integer(), -4096, 4096));
      } else if (key == "non_finite") {
        out.non_finite = static_cast<std::uint32_t>(json.whole());
      } else {
        json.skip();
      }
    });
    if (!has_sums) {
      json.refuse({"a fingerprint's sums must be ", sum_bytes, " bytes in base64."});
    }
  }

  void mark(need part) noexcept {
    stats_.measured = stats_.measured | part;
  }

  void mark_if(need part, unsigned keys) noexcept {
    mark((seen_ & keys) == keys ? part : need::nothing);
  }

  const char* contradiction() noexcept {
    constexpr unsigned moments = non_finite | min | max | mean | m2;
    mark_if(need::non_finite, non_finite);
    mark_if(need::zeros, non_finite | zeros);
    mark_if(need::subnormals, non_finite | zeros | subnormals);
    mark_if(need::extrema, non_finite | min | max);
    mark_if(need::moments, moments);
    mark_if(need::l1_norm, moments | abs_sum);
    mark_if(need::higher_moments, moments | m3 | m4);

    std::uint64_t left = stats_.count;
    for (const non_finite_kind& kind : non_finite_kinds) {
      const occurrences& seen = stats_.non_finite.*kind.counts;
      if (seen.count > left || (seen.count != 0 && seen.first >= stats_.count)) {
        return "the non-finite values do not fit the shape.";
      }
      left -= seen.count;
    }
    if (stats_.zeros > left || stats_.subnormals > left - stats_.zeros) {
      return "there are more zeros and subnormals than finite values.";
    }
    if ((stats_.has(need::extrema) && stats_.range.has_value() != (left != 0)) ||
        (stats_.range && stats_.range->min > stats_.range->max)) {
      return "min and max do not fit each other, or the number of finite values.";
    }
    if (stats_.has(need::histogram) && stats_.distribution.count() != left) {
      return "the histogram does not add up to the number of finite values.";
    }
    const std::size_t channels = stats_.channels.size();
    const bool divides = stats_.count == 0 || (channels != 0 && stats_.count % channels == 0);
    return !stats_.has(need::channels) || divides ? nullptr : "the channels do not fit the shape.";
  }

  statistics stats_;
  unsigned seen_ = 0;
  std::optional<double> min_;
  std::optional<double> max_;
  std::vector<std::uint64_t> counts_;
};

} // namespace tensorvigil::detail::tracing
