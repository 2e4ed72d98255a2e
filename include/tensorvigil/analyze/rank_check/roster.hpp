#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/site.hpp>

namespace tensorvigil::detail::ranks {

/// FNV-1a, as `std::hash` may differ between the ranks' builds.
constexpr std::uint32_t stable_hash(std::string_view bytes) noexcept {
  std::uint32_t hash = 0x811c9dc5U;
  for (const char each : bytes) {
    hash = (hash ^ static_cast<unsigned char>(each)) * 0x01000193U;
  }
  return hash;
}

/// The latest slot of each tensor, in the order in which they were first probed. A record has room
/// for only some, so they take turns.
template <class Slot>
class roster {
public:
  struct entry {
    std::string name;
    tensorvigil::role role;
    std::uint32_t hash;
    Slot slot = {};
  };

  /// Null unless `belongs()`, which is asked once for each site.
  entry* find(const site& where, const auto& belongs) {
    std::size_t* const known = places_[static_cast<int>(where.role)].find_or_add(where.name);
    if (known != nullptr && *known == unseen) {
      *known = belongs() ? entries_.size() + 1 : left_out;
      if (*known != left_out) {
        entries_.push_back({std::string(where.name), where.role,
                            stable_hash(where.name) + static_cast<std::uint32_t>(where.role)});
      }
    }
    return known != nullptr && *known != left_out ? &entries_[*known - 1] : nullptr;
  }

  /// What a slot that is filled now goes by. It waits for its turn, and must then not be taken for
  /// one that another rank filled at another time.
  [[nodiscard]] std::uint32_t identity_of(const entry& tensor) const noexcept {
    return tensor.hash + 4 * next_turn_;
  }

  /// Hands over the slots whose turn it is.
  void take(std::uint64_t turn, std::size_t room, std::vector<Slot>& out) {
    const std::size_t turns = (entries_.size() + room - 1) / room;
    first_ = turns == 0 ? 0 : turn % turns * room;
    next_turn_ = static_cast<std::uint32_t>(turn + 1);
    out.clear();
    for (std::size_t i = first_; i < entries_.size() && out.size() < room; ++i) {
      out.push_back(std::exchange(entries_[i].slot, {}));
    }
  }

  /// The tensor of one of the slots that were taken last.
  [[nodiscard]] const entry& of_slot(std::size_t index) const noexcept {
    return entries_[first_ + index];
  }

private:
  static constexpr std::size_t unseen = 0;
  static constexpr std::size_t left_out = ~std::size_t{0};

  name_table<std::size_t> places_[3]; // by role; one more than the index
  std::vector<entry> entries_;
  std::size_t first_ = 0;
  std::uint32_t next_turn_ = 0;
};

} // namespace tensorvigil::detail::ranks
