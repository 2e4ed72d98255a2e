#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tensorvigil::detail::graphs {

/// A T for each signature, in one array. With a million entries, a map of nodes would miss the
/// cache several times in each search, and once more to free each.
template <class T>
class signature_table {
public:
  /// Null if there is none.
  [[nodiscard]] const T* find(std::uint64_t key) const noexcept {
    const slot* const place = slots_.empty() ? nullptr : &slots_[place_of(key)];
    return place != nullptr && place->key != 0 ? &place->value : nullptr;
  }

  /// The one that is there, or else `fresh` once it has been added.
  T& find_or_add(std::uint64_t key, const T& fresh = {}) {
    if (4 * size_ >= 3 * slots_.size()) {
      grow();
    }
    slot& place = slots_[place_of(key)];
    if (place.key == 0) {
      place = {stored(key), fresh};
      ++size_;
    }
    return place.value;
  }

private:
  struct slot {
    std::uint64_t key = 0; // if it is empty
    T value = {};
  };

  static std::uint64_t stored(std::uint64_t key) noexcept {
    return std::max<std::uint64_t>(key, 1);
  }

  [[nodiscard]] std::size_t place_of(std::uint64_t key) const noexcept {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = stored(key) & mask;
    while (slots_[at].key != 0 && slots_[at].key != stored(key)) {
      at = (at + 1) & mask;
    }
    return at;
  }

  void grow() {
    const std::size_t room = std::max<std::size_t>(2 * slots_.size(), 64);
    for (const slot& each : std::exchange(slots_, std::vector<slot>(room))) {
      if (each.key != 0) {
        slots_[place_of(each.key)] = each;
      }
    }
  }

  std::vector<slot> slots_;
  std::size_t size_ = 0;
};

} // namespace tensorvigil::detail::graphs
