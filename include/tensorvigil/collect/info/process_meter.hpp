#pragma once

#include <cstdint>
#include <optional>

#include <tensorvigil/collect/info/records.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/os/process.hpp>

namespace tensorvigil::detail::collecting {

class process_meter {
public:
  /// The mean number of busy cores since this was made.
  [[nodiscard]] info::figure cpu_usage() const noexcept {
    const double elapsed = 1e-9 * static_cast<double>(steady_clock() - wall_start_);
    const std::optional<double> now = cpu_seconds();
    if (!cpu_start_ || !now || *now < *cpu_start_ || elapsed <= 0) {
      return std::nullopt;
    }
    return (*now - *cpu_start_) / elapsed;
  }

private:
  std::uint64_t wall_start_ = steady_clock();
  std::optional<double> cpu_start_ = cpu_seconds();
};

} // namespace tensorvigil::detail::collecting
