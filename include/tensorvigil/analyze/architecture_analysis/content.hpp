#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/result.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/tensor_data.hpp>

namespace tensorvigil::detail::structure {

/// What one pass over a tensor's values tells of its place in a model.
struct content {
  std::uint64_t hash = 0;
  std::uint64_t unordered_hash = 0; ///< the same for its transpose
  bool constant = true;
  bool zero = true;
  bool finite = true;
  bool binary = true; ///< it holds only 0 and 1
  std::optional<repeated_units> repeats = {};
};

constexpr std::uint64_t mixed(std::uint64_t value) noexcept {
  value = (value ^ (value >> 32U)) * 0x9e37'79b9'7f4a'7c15U;
  value = (value ^ (value >> 29U)) * 0xbf58'476d'1ce4'e5b9U;
  return value ^ (value >> 32U);
}

/// Of hashes that began at 1, and have each taken in `length` values.
inline repeated_units repeats_among(const std::vector<std::uint64_t>& hashes, std::size_t axis,
                                    std::uint64_t length) {
  std::uint64_t of_zeros = 1;
  for (std::uint64_t i = 0; i < length; ++i) {
    of_zeros = mixed(of_zeros);
  }
  std::vector<std::pair<std::uint64_t, std::uint64_t>> sorted(hashes.size());
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    sorted[i] = {hashes[i], i};
  }
  std::sort(sorted.begin(), sorted.end());
  repeated_units out{{}, axis, hashes.size()};
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i].first == sorted[i - 1].first && sorted[i].first != of_zeros &&
        (out.copies++ == 0 || sorted[i - 1].second < out.first)) {
      out.first = sorted[i - 1].second;
      out.second = sorted[i].second;
    }
  }
  return out;
}

/// Empty if the values cannot all be read. A matrix may have its units in rows or in columns, so
/// `compare_units` looks at both. It takes memory for each of those, and none for each value.
inline std::optional<content> read_content(const tensor_data& tensor, bool compare_units) {
  const view outline = outline_of(tensor);
  if (!outline.valid()) {
    return std::nullopt;
  }
  const bool units = compare_units && outline.rank() >= 2 && outline.size() != 0;
  std::vector<std::uint64_t> rows(units ? static_cast<std::size_t>(outline.shape()[0]) : 0, 1);
  const std::size_t length = units ? outline.size() / rows.size() : 0;
  std::vector<std::uint64_t> columns(outline.rank() == 2 ? length : 0, 1);

  content out;
  std::optional<std::uint64_t> first;
  std::size_t row = 0;
  std::size_t column = 0;
  const auto add = [&](std::uint64_t bits) {
    bits = bits << 1U == 0 ? 0 : bits; // a mask leaves -0 behind
    out.hash = mixed(out.hash + bits + 1);
    out.unordered_hash += mixed(bits);
    first = first ? first : bits;
    out.constant = out.constant && bits == *first;
    out.binary = out.binary && (bits == 0 || bits == bits_of(1.0));
    out.finite = out.finite && is_finite(std::bit_cast<double>(bits));
    if (units) {
      rows[row] = mixed(rows[row] + bits);
      if (!columns.empty()) {
        columns[column] = mixed(columns[column] + bits);
      }
      column = column + 1 == length ? 0 : column + 1;
      row += column == 0 ? 1 : 0;
    }
  };
  const bool whole = for_each_run(tensor, [&](const run& next) {
    std::uint64_t bits[256];
    for (std::size_t done = 0; done < next.count; done += std::size(bits)) {
      const std::size_t count = std::min(std::size(bits), next.count - done);
      decode(outline.type(), next.data + done * size_of(outline.type()), count, bits);
      std::for_each(bits, bits + count, add);
    }
    return true;
  });
  out.zero = out.constant && first.value_or(0) == 0;

  // Units of a few values, above all narrow ones, can be equal by chance.
  const auto consider = [&](const auto& hashes, std::size_t axis, std::size_t values) {
    if (values * size_of(outline.type()) < 8 || values < 2) {
      return;
    }
    const repeated_units found = repeats_among(hashes, axis, values);
    if (found.share() > (out.repeats ? out.repeats->share() : 0)) {
      out.repeats = found;
    }
  };
  consider(rows, 0, length);
  consider(columns, 1, rows.size());
  return whole ? std::optional(out) : std::nullopt;
}

} // namespace tensorvigil::detail::structure
