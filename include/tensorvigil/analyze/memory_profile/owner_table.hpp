#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/memory_profile/account.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/name_table.hpp>

namespace tensorvigil::detail::memory {

/// Finds an owner's account. When there are too many, as when each request is an owner, those that
/// hold nothing make room.
class owner_table {
public:
  static constexpr std::size_t max_owners = 4096;
  static constexpr std::string_view other_owners = "(other owners)";

  std::uint64_t forgotten = 0;

  std::uint16_t index_of(const memory_tag& tag, std::uint16_t device, std::vector<account>& owners,
                         const std::vector<device_accounts>& devices) {
    const memory_category category = std::min(tag.category, memory_category::temporary);
    if (const auto* const known = by_name_.find(tag.owner)) {
      for (const std::uint16_t index : *known) {
        if (owners[index].device == device && owners[index].category == category) {
          return index;
        }
      }
    }
    auto index = static_cast<std::uint16_t>(owners.size());
    if (owners.size() < max_owners || tag.owner == other_owners) {
      owners.emplace_back();
    } else if (const std::optional<std::uint16_t> vacant = make_room(owners, devices)) {
      index = *vacant;
    } else {
      return index_of({other_owners, category}, device, owners, devices);
    }
    owners[index] = {.owner = std::string(tag.owner), .category = category, .device = device};
    return by_name_.entries[std::string(tag.owner)].emplace_back(index);
  }

  /// After an owner's blocks have become fewer.
  void notice(const account& owner) noexcept {
    worth_a_search_ = worth_a_search_ || is_idle(owner);
  }

private:
  static bool is_idle(const account& owner) noexcept {
    return owner.live.blocks == 0 && owner.owner != other_owners;
  }

  TENSORVIGIL_NOINLINE std::optional<std::uint16_t>
  make_room(const std::vector<account>& owners, const std::vector<device_accounts>& devices) {
    while (!idle_.empty() && !is_idle(owners[idle_.back()])) {
      idle_.pop_back();
    }
    if (idle_.empty() && worth_a_search_) {
      search(owners, devices);
    }
    if (idle_.empty()) {
      return std::nullopt;
    }
    const std::uint16_t index = idle_.back();
    idle_.pop_back();
    const auto named = by_name_.entries.find(owners[index].owner.value_or(""));
    std::erase(named->second, index);
    if (named->second.empty()) {
      by_name_.entries.erase(named);
    }
    ++forgotten;
    return index;
  }

  /// Takes the half of the idle ones that the report would miss least.
  void search(const std::vector<account>& owners, const std::vector<device_accounts>& devices) {
    for (std::size_t index = 0; index < owners.size(); ++index) {
      if (is_idle(owners[index])) {
        idle_.push_back(static_cast<std::uint16_t>(index));
      }
    }
    std::ranges::sort(idle_, {}, [&](std::uint16_t index) {
      const account& each = owners[index];
      return std::pair(each.bytes_at(devices[each.device].whole.peak), each.allocated_bytes);
    });
    worth_a_search_ = idle_.size() > 1;
    idle_.resize((idle_.size() + 1) / 2);
  }

  name_table<std::vector<std::uint16_t>> by_name_;
  std::vector<std::uint16_t> idle_; // when last searched for
  bool worth_a_search_ = false;
};

} // namespace tensorvigil::detail::memory
