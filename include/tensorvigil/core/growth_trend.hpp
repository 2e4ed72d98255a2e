#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace tensorvigil::detail {

// `memory_profile` gives these, so a replay can tell that it ran.
inline constexpr std::string_view live_bytes_gauge = "memory.live_bytes";
inline constexpr std::string_view resident_gauge = "memory.resident_bytes";

/// The rule for memory that only ever grows. It is given the least use in each window of time,
/// which temporary buffers do not reach. `Moment` is what the caller wants to know of a window.
template <class Moment>
class growth_trend {
public:
  static constexpr std::uint64_t window = 16; ///< steps, requests or reports
  /// An allocator takes memory in lumps, so a leak may stand still for this many windows.
  static constexpr std::uint32_t max_still = 16;

  struct point {
    double bytes = 0;
    Moment when = {};
  };

  /// Whether this is a new height of a steady rise.
  bool add(double floor, const Moment& now) noexcept {
    falls_ = falls_ << 1U | (floor < latest_ ? 1U : 0U);
    latest_ = floor;
    const point here{floor, now};
    const double gain = floor - top().bytes;
    rise_.still = gain > 0 ? 0 : rise_.still + 1;
    if (rise_.rises == 0 || floor < (onset().bytes + top().bytes) / 2 || rise_.still > max_still) {
      rise_ = {here, here, begun_ && gain > 0 ? 1U : 0U};
      begun_ = true;
      return false;
    }
    if (gain > 0) {
      rise_.top = here;
      rise_.squared_gains += gain * gain;
      ++rise_.rises;
    }
    if (std::has_single_bit(++rise_.windows)) {
      rise_.early_growth = rise_.marked_growth;
      rise_.marked_growth = growth();
    }
    // A leap or two among small rises is something being loaded. The squared sum over the sum of
    // squares counts the rises that matter: it is n for n equal ones, and 2.33 to 3 for doublings.
    if (rises() >= min_rises && growth() * growth() < 2.2 * rise_.squared_gains) {
      rise_ = {here, here, 1};
    }
    return steady() && gain > 0;
  }

  /// A floor that wavers reaches a few new heights by chance, so each recent fall asks for more.
  [[nodiscard]] bool steady() const noexcept {
    return rises() >= min_rises + 2 * static_cast<std::uint32_t>(std::popcount(falls_));
  }

  /// Whether it grows more slowly than in its first quarter to half, as a cache with hits does.
  [[nodiscard]] bool slowing() const noexcept {
    const std::uint32_t early = std::bit_floor(rise_.windows) / 2;
    return (growth() - rise_.early_growth) * early <
           0.85 * rise_.early_growth * (rise_.windows - early);
  }

  [[nodiscard]] double growth() const noexcept {
    return top().bytes - onset().bytes;
  }

  /// It is after the first rise, which may be a model being loaded.
  [[nodiscard]] const point& onset() const noexcept {
    return rise_.onset;
  }
  [[nodiscard]] const point& top() const noexcept {
    return rise_.top;
  }
  [[nodiscard]] std::uint32_t rises() const noexcept {
    return rise_.rises;
  }

private:
  static constexpr std::uint32_t min_rises = 4;

  struct rise {
    point onset = {};
    point top = {};
    std::uint32_t rises = 0;
    std::uint32_t windows = 0; // since the onset
    std::uint32_t still = 0;
    double squared_gains = 0;
    double marked_growth = 0; // when `windows` was last a power of two
    double early_growth = 0;  // and the time before
  };

  rise rise_;
  double latest_ = 0;
  std::uint32_t falls_ = 0; // a bit for each of the last 32 windows
  bool begun_ = false;
};

} // namespace tensorvigil::detail
