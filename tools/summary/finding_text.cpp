#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "console.hpp"
#include "summary/phrases.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using namespace phrases;

constexpr std::size_t max_followed_sites = 4;
constexpr std::size_t max_steps = 10;
constexpr std::size_t max_latest_probes = 4;

std::string cause_text(const root_cause& cause) {
  const auto given = [](const char* label, const auto& value) {
    return value ? text({label, *value}) : "";
  };
  return line({"  Cause: ", name_of(cause.mechanism),
               cause.op.empty() ? "" : " in op " + in_quotes(cause.op),
               cause.input.empty() ? "" : ", input " + in_quotes(cause.input),
               given(", row ", cause.row), given(", channel ", cause.channel),
               given(", slot ", cause.slot),
               given(", would fit scaled by 2^", cause.scale_exponent)});
}

std::string figure_text(const history_entry& entry) {
  if (entry.non_finite != 0) {
    return text({entry.non_finite, " non-finite"});
  }
  return entry.figure ? text({*entry.figure}) : "finite";
}

std::string label_of(const history_entry& entry) {
  return text({entry.role == role::gradient ? "gradient " : "", quoted{entry.site}});
}

/// A column for each site that was followed over several steps, with its last probe of each.
std::string steps_text(const std::vector<history_entry>& history) {
  std::vector<std::string> labels;
  std::map<std::uint64_t, std::map<std::string, std::string>> steps;
  std::map<std::string, std::size_t> lengths;
  for (const history_entry& each : history) {
    const std::string label = label_of(each);
    if (steps[each.step].insert_or_assign(label, figure_text(each)).second &&
        ++lengths[label] == 2 && labels.size() < max_followed_sites) {
      labels.push_back(label);
    }
  }
  if (labels.empty()) {
    return {};
  }
  while (steps.size() > max_steps) {
    steps.erase(steps.begin());
  }
  std::vector<std::vector<std::string>> rows = {{"step"}};
  rows[0].insert(rows[0].end(), labels.begin(), labels.end());
  for (auto& [step, figures] : steps) {
    auto& row = rows.emplace_back(1, text({step}));
    for (const std::string& label : labels) {
      row.push_back(figures.try_emplace(label, "-").first->second);
    }
  }
  return line({"  Before, by largest magnitude:"}) + table("    ", rows);
}

/// Without figures it would say only that all was finite.
std::string history_text(const std::vector<history_entry>& history) {
  if (std::ranges::none_of(history, [](const history_entry& each) {
        return each.figure && each.role != role::scalar;
      })) {
    const bool scalars = !history.empty() && history.back().role == role::scalar;
    return scalars ? steps_text(history) : "";
  }
  const auto count = static_cast<std::ptrdiff_t>(std::min(history.size(), max_latest_probes));
  const std::vector<history_entry> latest(history.end() - count, history.end());
  return steps_text(history) +
         line({"  Last probes: ", listed(latest, [](const history_entry& each) {
                 return text({label_of(each), " ", figure_text(each)});
               })});
}

std::string details_text(const finding& found) {
  std::string out;
  if (!found.evidence.empty()) {
    out += line({"  Evidence: ", listed(found.evidence, [](const measurement& each) {
                   return text({each.name, " ", detail::number{detail::bits_of(each.value), 7}});
                 })});
  }
  out += history_text(found.history);
  if (found.echoes != 0) {
    out += line({"  Then: ", counted(found.echoes, "echo"), " up to step ", found.last_step,
                 found.echo_sites.empty() ? "" : ", at ", listed(found.echo_sites, in_quotes)});
  }
  return out;
}

} // namespace

std::string finding_text(const placed_finding& placed, const assessment& verdict, bool in_full) {
  constexpr const char* levels[] = {"Info", "Low", "Medium", "High", "Critical"};
  constexpr style looks[] = {style::faint, style::faint, style::yellow, style::red, style::red};
  const finding& found = placed.found;
  const auto level = static_cast<std::size_t>(found.severity);
  std::string out = styled(looks[level], levels[level]);
  out += line({": ", found.kind, placed.has_step ? text({" at step ", found.step}) : "",
               origin(found.scope, placed.run, placed.joint, verdict),
               placed.other_ranks != 0 ? " and " + counted(placed.other_ranks, "other") : ""});
  out += line({"  ", detail::subject_of(found), " ", found.message});
  out += found.cause ? cause_text(*found.cause) : "";
  out += in_full ? details_text(found) : "";
  out += found.bundle.empty() ? "" : line({"  Bundle: ", quoted{found.bundle}});
  return found.advice.empty() ? out : out + line({"  Next: ", found.advice});
}

} // namespace tensorvigil::tool
