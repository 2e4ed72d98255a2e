#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/root_cause.hpp>
#include <tensorvigil/core/severity.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// Findings are numbered from 1, in the order in which one pipeline raised them.
using finding_id = std::uint64_t;

/// A number behind a finding.
struct measurement {
  std::string name;
  double value = 0;
};

/// One cause. A detector writes the first group of members, and the pipeline the rest.
struct finding {
  std::string kind = {}; ///< such as "non_finite"
  tensorvigil::severity severity = tensorvigil::severity::medium;
  std::string site = {};
  tensorvigil::role role = tensorvigil::role::activation;
  std::optional<axes> index = {}; ///< of the first element at fault
  std::string message = {};       ///< what was seen, worded to follow the site's name
  std::string advice = {};        ///< the next step that the evidence suggests
  std::vector<measurement> evidence = {};
  std::optional<root_cause> cause = {}; ///< if the op that made the tensor is known

  finding_id id = 0;
  std::string detector = {}; ///< its `name`, if it has one
  std::optional<std::string> scope = {};
  tensorvigil::phase phase = tensorvigil::phase::training;
  std::uint64_t step = 0;
  std::uint64_t echoes = 0;                      ///< later probes that showed the same fault
  std::uint64_t last_step = 0;                   ///< of the latest echo
  std::vector<std::string> echo_sites = {};      ///< the first few other sites that it reached
  std::optional<std::uint64_t> recorded_at = {}; ///< as in `run_state`
  std::vector<history_entry> history = {};       ///< from `collect::flight_recorder`, oldest first
  std::string bundle = {};                       ///< the folder that `act::save_incident` wrote

  static constexpr std::size_t max_echo_sites = 8;

  TENSORVIGIL_COLD void add_evidence(const char* name, double value) {
    evidence.push_back({name, value});
  }

  [[nodiscard]] std::optional<double> measured(std::string_view name) const noexcept {
    for (const measurement& each : evidence) {
      if (each.name == name) {
        return each.value;
      }
    }
    return std::nullopt;
  }
};

namespace detail {

/// What a finding's message follows. A scalar's name says enough, and may be a rank's or a
/// device's.
TENSORVIGIL_COLD inline std::string subject_of(const finding& found) {
  return found.role == role::scalar ? text({quoted{found.site}})
                                    : text({name_of(found.role), " ", quoted{found.site}});
}

/// How a site's figure went over the steps of a history. Empty unless two of them have a sound one.
TENSORVIGIL_COLD inline std::string growth_of(const finding& found, std::string_view site) {
  const history_entry* first = nullptr;
  const history_entry* last = nullptr;
  for (const history_entry& each : found.history) {
    const role wanted = first != nullptr ? first->role : each.role;
    if (each.site == site && each.role == (site == found.site ? found.role : wanted) &&
        each.figure && each.non_finite == 0) {
      first = first != nullptr ? first : &each;
      last = &each;
    }
  }
  if (first == nullptr || first->step == last->step) {
    return {};
  }
  return text({first->role == role::scalar ? "" : "the largest magnitude in ", quoted{site},
               " went from ", *first->figure, " at step ", first->step, " to ", *last->figure,
               " at step ", last->step, "."});
}

/// Of the input at fault, if that was probed, or else of the finding's own site.
TENSORVIGIL_COLD inline std::string growth_before(const finding& found) {
  const std::string of_input = found.cause ? growth_of(found, found.cause->input) : std::string();
  return of_input.empty() ? growth_of(found, found.site) : of_input;
}

} // namespace detail

/// The finding as the log shows it, with no final newline.
TENSORVIGIL_COLD inline std::string describe(const finding& found) {
  std::string out;
  if (found.scope) {
    detail::append(out, {"request ", detail::quoted{*found.scope}, ", "});
  }
  detail::append(out, {"step ", found.step, ": ", detail::subject_of(found), " ", found.message});
  if (const std::string growth = detail::growth_before(found); !growth.empty()) {
    detail::append(out, {"\n  Before: ", growth});
  }
  if (!found.advice.empty()) {
    detail::append(out, {"\n  Next: ", found.advice});
  }
  return out;
}

} // namespace tensorvigil
