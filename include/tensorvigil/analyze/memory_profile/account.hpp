#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <tensorvigil/core/allocation.hpp>
#include <tensorvigil/core/growth_trend.hpp>
#include <tensorvigil/core/severity.hpp>

namespace tensorvigil::detail::memory {

/// How far a run has come. A round is a step or a request.
struct moment {
  std::uint64_t steps = 0; ///< that have ended, in the pipeline or in any request
  std::uint64_t requests = 0;
  std::uint64_t nanoseconds = 0;
  std::uint64_t blocks = 0; ///< that an account held then

  [[nodiscard]] std::uint64_t round() const noexcept {
    return steps + requests;
  }
};

using trend = growth_trend<moment>;

/// Growth is followed over steps and over requests, each in short and in long windows. The long
/// ones find a leak that is rare, or small beside its owner's other blocks.
struct timescale {
  bool of_requests;
  std::uint64_t window;
};

inline constexpr std::array<timescale, 4> timescales = {{{true, trend::window},
                                                         {false, trend::window},
                                                         {true, 16 * trend::window},
                                                         {false, 16 * trend::window}}};

struct holding {
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;

  void change(holding out, holding in) noexcept {
    bytes += in.bytes - out.bytes;
    blocks += in.blocks - out.blocks;
  }
};

/// The blocks of an owner, of a category or of a whole device.
struct account {
  holding live = {};
  holding kept = {}; ///< of those, all but what open requests allocated, which is no leak yet
  std::uint64_t peak = 0;
  std::uint64_t allocations = 0;
  std::uint64_t allocated_bytes = 0;
  std::uint64_t short_lived_bytes = 0; ///< freed in the round that allocated them
  std::uint64_t large_churn = 0;       ///< those in large blocks, since churn was last judged

  /// A copy of every account at each new peak would be slow. So each notes what it held only when
  /// it first changes after one: until then, that is what it still holds.
  std::uint64_t noted_peak = 0;
  std::uint64_t noted_bytes = 0;

  /// The least in each open window. It begins at what is kept, and falls only with what is live,
  /// as a request may replace a kept block.
  std::array<holding, timescales.size()> floors = {};
  std::array<trend, timescales.size()> trends = {};
  severity told = severity::info; ///< the worst that has been said of its growth

  std::optional<std::string> owner = {}; ///< none for a sum over owners
  memory_category category = memory_category::other;
  std::uint16_t device = 0;

  [[nodiscard]] std::uint64_t bytes_at(std::uint64_t device_peak) const noexcept {
    return noted_peak == device_peak ? noted_bytes : live.bytes;
  }

  void change(holding out, holding in, std::uint64_t device_peak) noexcept {
    noted_bytes = bytes_at(device_peak);
    noted_peak = device_peak;
    live.change(out, in);
    if (in.bytes < out.bytes) {
      for (holding& floor : floors) {
        floor = live.bytes < floor.bytes ? live : floor;
      }
    }
  }
};

struct device_accounts {
  static constexpr std::size_t category_count = 8;
  static_assert(static_cast<std::size_t>(memory_category::temporary) + 1 == category_count);

  std::string name = {}; ///< empty for the host
  account whole = {};
  std::array<account, category_count> categories = {};
  std::uint64_t peak_step = 0;
  std::optional<std::string> peak_request = {};
  std::array<std::uint64_t, 6> sizes = {};
};

} // namespace tensorvigil::detail::memory
