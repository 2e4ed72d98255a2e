#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/architecture_analysis/content.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::structure {

inline constexpr const char* separators = "./";

/// One of a model's tensors, from a probe or from a file.
struct member {
  std::string name = {};
  axes shape = {};
  std::string type = {};
  std::uint64_t count = 0;
  std::optional<std::uint64_t> bytes = {};
  bool frozen = false;
  bool quantized = false;
  bool compared = false; ///< its units were searched for copies
  std::optional<structure::content> content = {};
  std::optional<tied_weight> tie = {};

  [[nodiscard]] std::string_view layer() const noexcept {
    return std::string_view(name).substr(0, name.find_last_of(separators));
  }

  /// Neither files nor probes mark buffers, so they are told by their usual names, by a dtype that
  /// no weight has, or by being a mask of zeros and ones.
  [[nodiscard]] bool is_buffer() const noexcept {
    const auto leaf = std::string_view(name).substr(name.find_last_of(separators) + 1);
    const bool mask = content && content->binary && !content->constant && shape.size() >= 2 &&
                      !matches("*weight*|kernel|w|w?", leaf);
    return mask || type == "bool" || type == "i64" ||
           matches("running_mean|running_var|num_batches_tracked|moving_mean|moving_variance|"
                   "inv_freq|cos_cached|sin_cached|position_ids|token_type_ids|masked_bias|mask|"
                   "*_mask|relative_position_index",
                   leaf) ||
           name == "rope_freqs.weight";
  }

  /// A matrix or a kernel, unlike a bias or a gain of any rank.
  [[nodiscard]] bool is_weight() const noexcept {
    const auto long_axes = std::ranges::count_if(shape, [](std::int64_t n) { return n > 1; });
    const bool one_unit = shape.size() == 2 && matches("*weight|*kernel", name);
    return (long_axes >= 2 || one_unit) && !is_buffer();
  }

  /// Layers may well begin with the same ones or zeros, and a few values may agree by chance.
  [[nodiscard]] bool is_distinctive() const noexcept {
    return content && !content->constant && count >= 16 && !is_buffer();
  }
};

/// Whether the item of this number is among an evenly spread share, which has the first.
inline bool is_among(double share, std::size_t number) noexcept {
  const auto place = static_cast<double>(number);
  return std::ceil((place + 1) * share) > std::ceil(place * share);
}

} // namespace tensorvigil::detail::structure
