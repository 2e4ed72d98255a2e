#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/analyze/attention_analysis/sample.hpp>

namespace tensorvigil {

/// What the masks of a batch are meant to be.
struct attention_batch {
  std::vector<std::int64_t> lengths = {}; ///< how many keys of each entry are no padding
  bool pads_left = false;
  /// How many keys come before the first query's own. If empty, the queries are the last keys.
  std::optional<std::int64_t> first_query = {};
  std::string sites = "*"; ///< a pattern of the sites for which this holds
};

namespace detail::attention {

/// The keys that a query is meant to see.
struct sight {
  std::int64_t own;   ///< the query's place among them
  std::int64_t begin; ///< those outside `begin` to `end` are padding
  std::int64_t end;
  bool causal;
  bool padded; ///< the lengths are known

  static sight of(const sample& taken, const query_row& row, const attention_batch& batch,
                  bool causal) noexcept {
    const auto keys = static_cast<std::int64_t>(taken.size.length);
    const bool padded = batch.lengths.size() == taken.size.batch;
    const std::int64_t length = padded ? batch.lengths[row.entry] : keys;
    return {batch.first_query.value_or(row.first_query) + static_cast<std::int64_t>(row.query),
            batch.pads_left ? keys - length : 0, batch.pads_left ? keys : length, causal, padded};
  }

  [[nodiscard]] bool pads(std::int64_t key) const noexcept {
    return key < begin || key >= end;
  }
};

enum class barrier : std::uint8_t { own_mask, padding, causality };

/// What is summed over a head's rows.
struct row_shape {
  double entropy = 0;
  double first_key = 0;
  double self = 0;
  double previous = 0;
  double next = 0;
  double distance = 0;
  double keys = 0;
  std::array<double, 8> profile = {};

  void add(const row_shape& row) noexcept {
    entropy += row.entropy;
    first_key += row.first_key;
    self += row.self;
    previous += row.previous;
    next += row.next;
    distance += row.distance;
    keys += row.keys;
    for (std::size_t i = 0; i < profile.size(); ++i) {
      profile[i] += row.profile[i];
    }
  }
};

struct row_figures {
  sight meant;
  bool usable = false; ///< it is finite, and its query is no padding
  bool blind = false;  ///< it is masked entirely
  std::int64_t visible = 0;
  std::int64_t first_key = 0; ///< of those
  std::int64_t top_key = 0;
  std::int64_t leaking_keys = 0;
  double bits = 0; ///< the entropy
  double sum = 0;
  double sum_error = 0;
  double leaked = 0;
  std::int64_t leaked_to = 0; ///< the key that has most of it
  barrier passed = {};
  std::optional<double> max_logit = {};
  row_shape shape = {}; ///< of the row divided by its sum
};

inline void measure_shape(std::span<const double> weights, double threshold, row_figures& out) {
  row_shape& shape = out.shape;
  double top = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double weight = weights[i] / out.sum;
    if (weight <= 0) {
      continue;
    }
    const auto key = static_cast<std::int64_t>(i);
    const std::int64_t back = out.meant.own - key;
    const auto distance = static_cast<std::uint64_t>(std::abs(back));
    out.bits -= weight * std::log2(weight);
    shape.first_key += key == out.first_key ? weight : 0;
    shape.self += back == 0 ? weight : 0;
    shape.previous += back == 1 ? weight : 0;
    shape.next += back == -1 ? weight : 0;
    shape.distance += weight * static_cast<double>(distance);
    shape.keys += weight >= threshold ? 1 : 0;
    shape
        .profile[static_cast<std::size_t>(std::bit_width(std::min<std::uint64_t>(distance, 64)))] +=
        weight;
    out.top_key = weight > top ? key : out.top_key;
    top = std::max(top, weight);
  }
  shape.entropy = out.bits / std::log2(static_cast<double>(out.visible + out.leaking_keys));
}

inline row_figures measure_row(const sample& taken, std::size_t line, const sight& meant,
                               double threshold) {
  row_figures out{.meant = meant, .max_logit = taken.max_logits[line]};
  const std::span<const double> weights = taken.weights_of(line);
  // Only in self-attention is a query one of the keys.
  if ((meant.causal || taken.size.rows == taken.size.length) && meant.padded &&
      meant.pads(meant.own)) {
    return out;
  }
  double worst = 0;
  bool all_hidden = true;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double weight = weights[i];
    if (!is_finite(weight)) {
      return out; // detect::non_finite names its cause
    }
    const auto key = static_cast<std::int64_t>(i);
    const bool hidden = taken.hidden[line * weights.size() + i] != 0;
    const bool barred = meant.pads(key) || (meant.causal && key > meant.own);
    out.sum += weight;
    all_hidden = all_hidden && hidden;
    if (!hidden && !barred) {
      out.first_key = out.visible++ == 0 ? key : out.first_key;
    } else if (barred || taken.has_mask) {
      out.leaked += std::abs(weight);
      out.leaking_keys += weight != 0 ? 1 : 0;
      if (std::abs(weight) > worst) {
        worst = std::abs(weight);
        out.leaked_to = key;
        out.passed = meant.pads(key) ? barrier::padding : barrier::causality;
        out.passed = hidden && taken.has_mask ? barrier::own_mask : out.passed;
      }
    }
  }
  out.usable = true;
  out.blind = all_hidden || (out.sum == 0 && !taken.has_sinks);
  out.visible = out.blind || out.sum <= 0 ? 0 : out.visible;
  out.sum_error = taken.has_sinks ? std::max(out.sum - 1, 0.0) : std::abs(out.sum - 1);
  if (out.visible > 1) {
    measure_shape(weights, threshold, out);
  }
  return out;
}

/// Of two rows, each divided by its sum: 0 bits if they are equal, 1 if they share no key.
inline double jensen_shannon(std::span<const double> a, const row_figures& of_a,
                             std::span<const double> b, const row_figures& of_b) noexcept {
  double mixed = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double weight = (a[i] / of_a.sum + b[i] / of_b.sum) / 2;
    mixed -= weight > 0 ? weight * std::log2(weight) : 0;
  }
  return std::max(mixed - (of_a.bits + of_b.bits) / 2, 0.0);
}

/// The figures of one probe, which are made while no lock is held.
struct reading {
  struct pair_sum {
    double bits = 0;
    double rows = 0;
  };

  reading(const sample& taken, const attention_batch& batch, bool causal, double threshold) {
    lines.reserve(taken.lines());
    for (std::size_t line = 0; line < taken.lines(); ++line) {
      const sight meant = sight::of(taken, taken.rows[line % taken.rows.size()], batch, causal);
      lines.push_back(measure_row(taken, line, meant, threshold));
    }
  }

  /// The pairs are many, so they are compared on 16 rows at most.
  void compare_heads(const sample& taken) {
    pairs.resize(taken.heads * taken.heads);
    const std::size_t step = (taken.rows.size() + 15) / 16;
    for (std::size_t pair = 0; pair < pairs.size(); ++pair) {
      const std::size_t a = taken.line(pair / taken.heads, 0);
      const std::size_t b = taken.line(pair % taken.heads, 0);
      for (std::size_t row = step - 1; a < b && row < taken.rows.size(); row += step) {
        const row_figures& of_a = lines[a + row];
        const row_figures& of_b = lines[b + row];
        if (of_a.usable && of_b.usable && of_a.visible > 1 && of_b.visible > 1) {
          pairs[pair].bits +=
              jensen_shannon(taken.weights_of(a + row), of_a, taken.weights_of(b + row), of_b);
          ++pairs[pair].rows;
        }
      }
    }
  }

  std::vector<row_figures> lines;
  std::vector<pair_sum> pairs; ///< heads by heads, above the diagonal
};

} // namespace detail::attention

} // namespace tensorvigil
