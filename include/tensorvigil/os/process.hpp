#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string_view>

#if defined(_WIN32)
#include <process.h>
#else
#include <unistd.h>
#endif

// What the system tells of this process. A figure is empty where it does not.
namespace tensorvigil::detail {

inline std::uint64_t process_id() noexcept {
#if defined(_WIN32)
  return static_cast<std::uint64_t>(::_getpid());
#else
  return static_cast<std::uint64_t>(::getpid());
#endif
}

inline std::optional<double> cpu_seconds() noexcept {
#if defined(_WIN32)
  return std::nullopt; // its std::clock gives wall time
#else
  const std::clock_t now = std::clock();
  return now < 0 ? std::nullopt : std::optional(static_cast<double>(now) / CLOCKS_PER_SEC);
#endif
}

inline std::optional<std::uint64_t> resident_bytes() noexcept {
  std::optional<std::uint64_t> bytes;
#if defined(__linux__)
  if (std::FILE* const status = std::fopen("/proc/self/status", "re")) {
    constexpr std::string_view key = "VmRSS:";
    char line[128];
    while (!bytes && std::fgets(line, sizeof(line), status) != nullptr) {
      if (std::string_view(line).starts_with(key)) {
        bytes = 1024 * std::strtoull(line + key.size(), nullptr, 10);
      }
    }
    std::fclose(status);
  }
#endif
  return bytes;
}

} // namespace tensorvigil::detail
