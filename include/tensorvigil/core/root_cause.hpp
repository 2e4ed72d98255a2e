#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/site.hpp>

namespace tensorvigil {

/// How an op came to give what it gave.
enum class mechanism : std::uint8_t {
  unknown, ///< its inputs were finite, and nothing in them accounts for its output
  overflow,
  hidden_cast, ///< it casts an input to f16 inside, which that input does not fit
  zero_by_zero,
  division_by_zero,
  inf_minus_inf,
  zero_times_inf,
  log_of_zero,
  log_of_negative,
  root_of_negative,
  masked_row,        ///< a softmax was left nothing to choose from
  stray_mask,        ///< a mask's -Inf reached an op that is no softmax, maximum or selection
  absorbed_infinity, ///< its output is finite, and wrong
  bad_weight,
  bad_cache,
  bad_input
};

namespace detail {

inline constexpr mechanism last_mechanism = mechanism::bad_input;

} // namespace detail

constexpr std::string_view name_of(mechanism which) noexcept {
  constexpr const char* names[] = {
      "unknown",           "overflow",         "hidden_cast",    "zero_by_zero",
      "division_by_zero",  "inf_minus_inf",    "zero_times_inf", "log_of_zero",
      "log_of_negative",   "root_of_negative", "masked_row",     "stray_mask",
      "absorbed_infinity", "bad_weight",       "bad_cache",      "bad_input"};
  return names[static_cast<int>(which)];
}

/// Why a tensor is wrong, as far as the op that made it can show.
struct root_cause {
  tensorvigil::mechanism mechanism = tensorvigil::mechanism::unknown;
  std::string op = {};    ///< its type, as the engine calls it
  std::string input = {}; ///< the one at fault, if any is
  /// The first of the output's rows that are wrong from end to end: an index without its last axis.
  std::optional<axes> row = {};
  std::optional<std::int64_t> channel = {}; ///< along the last axis, if no other is wrong
  std::optional<std::int64_t> slot = {};    ///< the position in a cache or a sequence
  std::optional<int> scale_exponent = {};   ///< `input` would fit if multiplied by 2 to this power
};

/// A probe that came before a finding.
struct history_entry {
  std::uint64_t step = 0;
  std::string site = {};
  tensorvigil::role role = tensorvigil::role::activation;
  std::optional<double> figure = {}; ///< a tensor's largest finite magnitude, or a scalar's value
  std::uint64_t non_finite = 0;      ///< how many values were, unexpectedly
};

} // namespace tensorvigil
