#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tensorvigil/config/distributed_debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil {

/// Compares a job's ranks with each other, once `attach` has joined them. All need the same
/// settings.
struct rank_check {
  static constexpr auto kind = policy_kind::detector;
  static constexpr auto name = "rank_check";
  static constexpr auto group = feature_group::rank_check;
  static constexpr need intermediate_needs = need::non_finite;

  static constexpr need needs(role which) noexcept {
    if (which == role::activation) {
      return need::non_finite;
    }
    return which == role::parameter ? need::moments | need::sketch : need::moments;
  }

  distributed_debug_config config = {};
  std::uint64_t check_every = 1;     ///< steps
  std::string_view sharded = {};     ///< a pattern of the tensors of which each rank holds a part
  std::string_view replicated = "*"; ///< and of the other parameters, which they should hold alike
  double drift_tolerance = 1e-5;     ///< relative to a parameter's norm
  double straggler_factor = 1.5;     ///< over the median rank's time
  double straggler_seconds = 1e-3;   ///< and by at least this much
  std::uint32_t max_replicated = 64; ///< in one check; if there are more, they take turns
  std::uint32_t max_sharded = 16;    ///< likewise

  [[nodiscard]] std::string_view problem() const noexcept {
    constexpr std::uint32_t max_slots = 1U << 16U;
    if (check_every == 0 || max_replicated == 0 || max_sharded == 0 || max_replicated > max_slots ||
        max_sharded > max_slots) {
      return "rank_check: check_every must be at least 1, and max_replicated and max_sharded from "
             "1 "
             "to 65536.";
    }
    const auto at_least = [](double value, double least) {
      return is_finite(value) && value >= least;
    };
    return at_least(drift_tolerance, 0) && at_least(straggler_seconds, 0) &&
                   at_least(straggler_factor, 1.1)
               ? ""
               : "rank_check: drift_tolerance and straggler_seconds must be finite and not "
                 "negative, and straggler_factor at least 1.1.";
  }

  class state; // in analyze/rank_check.hpp
};

namespace detail::ranks {

/// The name of our own collectives, and of the waits in them.
inline constexpr std::string_view own_collective = "tensorvigil::rank_check";

} // namespace detail::ranks

} // namespace tensorvigil
