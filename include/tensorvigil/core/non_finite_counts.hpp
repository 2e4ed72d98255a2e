#pragma once

#include <cstdint>
#include <optional>

#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil {

/// Kinds of non-finite value that are there on purpose; combine them with `|`.
enum class expect : std::uint8_t {
  nothing = 0,
  nan = 1,
  positive_infinity = 2,
  negative_infinity = 4, ///< as in an attention mask, or logits masked for sampling
  infinity = 6,
  anything = 7
};

constexpr expect operator|(expect a, expect b) noexcept {
  return static_cast<expect>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

constexpr expect operator&(expect a, expect b) noexcept {
  return static_cast<expect>(static_cast<unsigned>(a) & static_cast<unsigned>(b));
}

constexpr bool includes(expect set, expect part) noexcept {
  return (set | part) == set;
}

/// How often one kind of value occurs.
struct occurrences {
  std::uint64_t count = 0;
  std::uint64_t first = 0; ///< row-major position; meaningful if `count` is not 0

  /// Adds occurrences whose positions count from `offset`.
  TENSORVIGIL_ANYWHERE constexpr void merge(const occurrences& other,
                                            std::uint64_t offset = 0) noexcept {
    if (other.count != 0 && (count == 0 || other.first + offset < first)) {
      first = other.first + offset;
    }
    count += other.count;
  }
};

struct non_finite_counts {
  occurrences nan = {};
  occurrences positive_infinity = {};
  occurrences negative_infinity = {};

  [[nodiscard]] constexpr std::uint64_t total() const noexcept {
    return nan.count + positive_infinity.count + negative_infinity.count;
  }

  /// The row-major position of the first non-finite value.
  [[nodiscard]] constexpr std::optional<std::uint64_t> first() const noexcept {
    occurrences all = nan;
    all.merge(positive_infinity);
    all.merge(negative_infinity);
    return all.count != 0 ? std::optional{all.first} : std::nullopt;
  }

  [[nodiscard]] constexpr non_finite_counts without(expect expected) const noexcept {
    return {includes(expected, expect::nan) ? occurrences{} : nan,
            includes(expected, expect::positive_infinity) ? occurrences{} : positive_infinity,
            includes(expected, expect::negative_infinity) ? occurrences{} : negative_infinity};
  }

  TENSORVIGIL_ANYWHERE constexpr void merge(const non_finite_counts& other,
                                            std::uint64_t offset) noexcept {
    nan.merge(other.nan, offset);
    positive_infinity.merge(other.positive_infinity, offset);
    negative_infinity.merge(other.negative_infinity, offset);
  }
};

} // namespace tensorvigil
