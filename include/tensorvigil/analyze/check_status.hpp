#pragma once

#include <cstdint>
#include <string_view>

namespace tensorvigil {

/// How a check ended. Of several parts, the one that comes last here decides.
enum class check_status : std::uint8_t {
  passed,
  inconclusive, ///< it ran, and could not tell
  refused,      ///< it was given something that it cannot check
  failed
};

constexpr std::string_view name_of(check_status status) noexcept {
  constexpr const char* names[] = {"passed", "inconclusive", "refused", "failed"};
  return names[static_cast<int>(status)];
}

} // namespace tensorvigil
