#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_set>
#include <utility>
#include <vector>

#include <c10/core/Storage.h>

namespace tensorvigil::detail::libtorch {

/// Learns when storages are freed. A weak reference holds none of a storage's values, and keeps its
/// address from being used again before its end has been told.
class lifetimes {
public:
  /// Gives its identity.
  std::uintptr_t follow(const c10::Storage& storage) {
    const auto identity = std::bit_cast<std::uintptr_t>(storage.unsafeGetStorageImpl());
    if (known_.insert(identity).second) {
      living_.push_back({identity, storage.getWeakStorageImpl()});
    }
    return identity;
  }

  /// Those that were freed since the last call. Among very many, the news comes a few calls late.
  std::span<const std::uintptr_t> take_freed() {
    freed_.clear();
    credit_ += looks_per_call;
    if (credit_ < living_.size()) {
      return freed_;
    }
    credit_ = 0;
    for (std::size_t i = living_.size(); i-- > 0;) {
      if (living_[i].storage.expired()) {
        freed_.push_back(living_[i].identity);
        known_.erase(living_[i].identity);
        std::swap(living_[i], living_.back());
        living_.pop_back();
      }
    }
    return freed_;
  }

private:
  static constexpr std::size_t looks_per_call = 4096;

  struct entry {
    std::uintptr_t identity;
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  };

  std::vector<entry> living_;
  std::unordered_set<std::uintptr_t> known_;
  std::vector<std::uintptr_t> freed_;
  std::size_t credit_ = 0;
};

} // namespace tensorvigil::detail::libtorch
