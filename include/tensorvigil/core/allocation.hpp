#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensorvigil {

enum class memory_category : std::uint8_t {
  other,
  tensor,
  buffer,
  weights,
  gradients,
  activations,
  cache,
  temporary
};

constexpr std::string_view name_of(memory_category which) noexcept {
  constexpr const char* names[] = {"other",     "tensor",      "buffer", "weights",
                                   "gradients", "activations", "cache",  "temporary"};
  return names[static_cast<int>(which)];
}

/// Whose a block of memory is, what for, and where.
struct memory_tag {
  std::string_view owner = {};
  memory_category category = memory_category::other;
  std::string_view device = {}; ///< empty for the host
};

/// A block that was allocated, or is about to be freed. It is known by its device and address.
struct allocation_info {
  std::uintptr_t address = 0;
  std::optional<std::uint64_t> bytes = {}; ///< empty if it is being freed
  memory_tag tag = {};
};

/// How full a device or a pool is, in bytes.
struct capacity_info {
  std::string_view device = {}; ///< empty for the host
  std::uint64_t total = 0;
  std::uint64_t free = 0;
  std::optional<std::uint64_t> largest_free_block = {};
};

} // namespace tensorvigil
