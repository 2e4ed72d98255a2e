#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tensorvigil::detail {

/// A T for each of at most `capacity` names. Looking one up allocates nothing.
template <class T>
class name_table {
  struct hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

public:
  static constexpr std::size_t capacity = std::size_t{1} << 16U;

  /// Null if the name is new and there is no room.
  T* find_or_add(std::string_view name) {
    T* const known = find(name);
    return known != nullptr || entries.size() == capacity ? known : &entries[std::string(name)];
  }

  T* find(std::string_view name) noexcept {
    const auto found = entries.find(name);
    return found == entries.end() ? nullptr : &found->second;
  }

  std::unordered_map<std::string, T, hash, std::equal_to<>> entries;
};

} // namespace tensorvigil::detail
