#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "support/tensors.hpp"

// A record whose merge is associative and has an identity gives one result however its parts are
// grouped. If the merge also commutes, their order does not matter either.
namespace oracle {

/// A number below `size`.
inline std::size_t index_below(std::size_t size, random_source& random) {
  return static_cast<std::size_t>(random.bits() % size);
}

template <class Record>
std::vector<Record> shuffled(std::vector<Record> parts, random_source& random) {
  for (std::size_t left = parts.size(); left > 1; --left) {
    std::swap(parts[left - 1], parts[index_below(left, random)]);
  }
  return parts;
}

/// Puts `empty` among the parts twice, and merges random neighbours until one is left.
template <class Record, class Merge = void (*)(Record&, const Record&)>
Record merged_anyhow(
    std::vector<Record> parts, random_source& random, const Record& empty = {},
    Merge merge = [](Record& into, const Record& from) { into.merge(from); }) {
  const auto any_of_first = [&](std::size_t count) {
    return parts.begin() + static_cast<std::ptrdiff_t>(index_below(count, random));
  };
  for (int i = 0; i < 2; ++i) {
    parts.insert(any_of_first(parts.size() + 1), empty);
  }
  while (parts.size() > 1) {
    const auto left = any_of_first(parts.size() - 1);
    merge(left[0], left[1]);
    parts.erase(left + 1);
  }
  return parts.front();
}

} // namespace oracle
