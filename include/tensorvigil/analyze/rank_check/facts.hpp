#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/settings.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/core/text.hpp>

// The settings that decide what is found go into a trace as facts, so that a merge judges alike.
namespace tensorvigil::detail::ranks {

inline constexpr std::pair<const char*, std::string_view rank_check::*> pattern_facts[] = {
    {"sharded", &rank_check::sharded}, {"replicated", &rank_check::replicated}};

inline constexpr std::pair<const char*, double rank_check::*> figure_facts[] = {
    {"drift_tolerance", &rank_check::drift_tolerance},
    {"straggler_factor", &rank_check::straggler_factor},
    {"straggler_seconds", &rank_check::straggler_seconds}};

/// Those that differ from their defaults.
inline std::vector<run_fact> facts_of(const rank_check& settings) {
  const rank_check usual;
  std::vector<run_fact> facts;
  for (const auto& [key, member] : pattern_facts) {
    if (settings.*member != usual.*member) {
      facts.push_back({key, std::string(settings.*member)});
    }
  }
  for (const auto& [key, member] : figure_facts) {
    if (settings.*member != usual.*member) {
      facts.push_back({key, text({number{bits_of(settings.*member), 0}})});
    }
  }
  return facts;
}

} // namespace tensorvigil::detail::ranks
