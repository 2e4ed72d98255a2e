#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

namespace tensorvigil::detail {

/// Steps are sampled in runs of this many, because an update or a trend shows between neighbours.
inline constexpr std::uint64_t steps_per_burst = 16;

/// Whether a step gets the costly statistics. Bursts are evenly spaced, and a run's first is among
/// them. Nothing is random, so a run that is repeated is sampled alike.
inline bool is_sampled(double rate, std::uint64_t step, std::uint32_t offset) noexcept {
  const std::uint64_t index = step / steps_per_burst + offset;
  const auto burst = static_cast<double>(index);
  return rate >= 1 || std::ceil((burst + 1) * rate) > std::ceil(burst * rate);
}

/// Requests all begin at step 0, so each begins at a burst of its own, which its id decides.
constexpr std::uint32_t burst_offset(std::string_view request) noexcept {
  std::uint32_t hash = 0;
  for (const char character : request) {
    hash = (hash + static_cast<unsigned char>(character)) * 0x9e37'79b1U;
    hash ^= hash >> 15U;
  }
  return hash;
}

} // namespace tensorvigil::detail
