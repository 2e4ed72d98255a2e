#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include <tensorvigil/analyze/attention_analysis/result.hpp>
#include <tensorvigil/analyze/attention_analysis/row_figures.hpp>
#include <tensorvigil/config/transformer_debug_config.hpp>

namespace tensorvigil::detail::attention {

/// The mean entropy of the rows since it was last taken. A row with few keys says little.
class entropy_window {
public:
  struct figures {
    std::uint64_t rows = 0;
    double entropy = 0;
  };

  void add(const row_figures& row) noexcept {
    if (row.usable && row.visible >= 8) {
      ++sums_.rows;
      sums_.entropy += row.shape.entropy;
    }
  }

  /// Empty until there are enough rows for each head.
  std::optional<figures> take(std::uint64_t heads = 1) noexcept {
    if (sums_.rows < 12 * heads) {
      return std::nullopt;
    }
    sums_.entropy /= static_cast<double>(sums_.rows);
    return std::exchange(sums_, {});
  }

private:
  figures sums_;
};

/// Sound heads put all their weight on a sink, or on the token at some fixed offset. So one head's
/// collapse is judged on the other rows, whose top key is chosen by content.
class content_rows {
public:
  void add(const row_figures& row) noexcept {
    const std::int64_t key = row.top_key;
    const std::int64_t offset = row.meant.own - key;
    const bool by_place = key == row.first_key || std::abs(offset) <= 1 || offset == last_offset_ ||
                          key == last_key_ || key == last_key_ + 1;
    last_key_ = key;
    last_offset_ = offset;
    if (!by_place) {
      window_.add(row);
    }
  }

  std::optional<entropy_window::figures> take() noexcept {
    return window_.take();
  }

private:
  entropy_window window_;
  std::int64_t last_key_ = 0;
  std::int64_t last_offset_ = 0;
};

inline void raise_to(std::optional<double>& most, std::optional<double> value) noexcept {
  if (value) {
    most = std::max(most.value_or(*value), *value);
  }
}

/// What is kept of one head.
struct head_tally {
  attention_head counts; ///< with the largest figures, but not the means
  row_shape sums;
  std::uint64_t shaped_rows = 0;
  content_rows content;
  std::optional<double> early_logit; ///< the largest of the first rows
  std::uint64_t early_step = 0;

  static constexpr std::uint64_t early_rows = 32;

  void add(const row_figures& row, const sample& taken, std::uint64_t step) noexcept {
    if (!row.usable) {
      return;
    }
    ++counts.rows;
    if (row.blind) {
      ++counts.masked_rows;
      return;
    }
    if (!taken.recomputed) {
      raise_to(counts.row_sum_error, row.sum_error);
    }
    if (taken.has_mask || row.meant.causal || row.meant.padded) {
      raise_to(counts.leaked_mass, row.leaked);
    }
    raise_to(counts.max_logit, row.max_logit);
    if (row.visible > 1) {
      sums.add(row.shape);
      content.add(row);
      if (++shaped_rows <= early_rows) {
        early_logit = counts.max_logit;
        early_step = step;
      }
    }
  }

  [[nodiscard]] attention_head figures(const attention_debug_config& config) const {
    attention_head out = counts;
    out.max_logit = config.enable_head_analysis ? out.max_logit : std::nullopt;
    if (shaped_rows == 0) {
      return out;
    }
    const auto rows = static_cast<double>(shaped_rows);
    if (config.enable_head_analysis) {
      out.entropy = sums.entropy / rows;
      out.first_key_mass = sums.first_key / rows;
      out.distance = sums.distance / rows;
      out.keys = sums.keys / rows;
    }
    if (config.enable_pattern_detection) {
      out.pattern = pattern(rows);
    }
    if (config.enable_attention_visualization) {
      for (double& mass : out.profile.emplace(sums.profile)) {
        mass /= rows;
      }
    }
    return out;
  }

private:
  [[nodiscard]] head_pattern pattern(double rows) const noexcept {
    if (sums.entropy > 0.95 * rows) {
      return head_pattern::uniform;
    }
    const std::pair<double, head_pattern> most = std::max(
        {std::pair(sums.first_key, head_pattern::sink), std::pair(sums.self, head_pattern::self),
         std::pair(sums.previous, head_pattern::previous_token),
         std::pair(sums.next, head_pattern::next_token)});
    return most.first > rows / 2 ? most.second : head_pattern::mixed;
  }
};

} // namespace tensorvigil::detail::attention
