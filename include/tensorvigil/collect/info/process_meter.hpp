#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string_view>

#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/core/clock.hpp>

namespace tensorvigil::detail::collecting {

/// What the process uses, where the platform tells.
class process_meter {
public:
  /// The mean number of busy cores since this was made.
  [[nodiscard]] info::figure cpu_usage() const noexcept {
#ifdef _WIN32
    return std::nullopt; // its std::clock gives wall time
#else
    const double elapsed = 1e-9 * static_cast<double>(steady_clock() - wall_start_);
    const std::clock_t now = std::clock();
    if (cpu_start_ < 0 || now < cpu_start_ || elapsed <= 0) {
      return std::nullopt;
    }
    return static_cast<double>(now - cpu_start_) / CLOCKS_PER_SEC / elapsed;
#endif
  }

  [[nodiscard]] static std::optional<std::uint64_t> resident_bytes() noexcept {
    std::optional<std::uint64_t> bytes;
#ifdef __linux__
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

private:
  std::uint64_t wall_start_ = steady_clock();
  std::clock_t cpu_start_ = std::clock();
};

} // namespace tensorvigil::detail::collecting
