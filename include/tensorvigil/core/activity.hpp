#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/core/view.hpp>

// What takes a step's time besides its ops.
namespace tensorvigil {

enum class activity_kind : std::uint8_t {
  input,           ///< the host waits for data
  synchronization, ///< the host waits for a device, a lock or another thread
  collective,      ///< the host waits for other ranks
  copy_to_device,
  copy_to_host,
  copy_on_device ///< within one device, or between two
};

constexpr std::string_view name_of(activity_kind which) noexcept {
  constexpr const char* names[] = {"input",          "synchronization", "collective",
                                   "copy_to_device", "copy_to_host",    "copy_on_device"};
  return names[static_cast<int>(which)];
}

namespace detail {

constexpr bool is_copy(activity_kind which) noexcept {
  return which >= activity_kind::copy_to_device;
}

} // namespace detail

/// A wait or a copy that is over.
struct activity_info {
  activity_kind kind = activity_kind::synchronization;
  std::string_view name = {}; ///< what was waited for, or the tensor that was copied
  std::uint64_t nanoseconds = 0;
  std::optional<std::uint64_t> bytes = {};
  std::string_view device = {};            ///< that took part, if any
  std::optional<std::uint64_t> ended = {}; ///< in nanoseconds of the steady clock; now, if empty
};

/// A collective that this rank is about to enter. The ranks of a group must say the same.
struct collective_info {
  std::string_view name = {};               ///< such as that of its tensor
  std::string_view type = {};               ///< such as "all_reduce"
  std::optional<tensor_layout> layout = {}; ///< leave it out if the ranks' parts may differ
  std::string_view group = {};              ///< empty for all the ranks
};

} // namespace tensorvigil
