#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "console.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using detail::append;
using detail::fragment;
using detail::quoted;
using detail::text;

constexpr std::size_t max_other_findings = 20;
constexpr std::size_t max_names = 6;

/// All that comes from a trace passes through here.
std::string line(std::initializer_list<fragment> parts) {
  return printable(text(parts)) + '\n';
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const char* const plural = noun.ends_with('o') ? "es" : "s";
  return text({count, " ", noun, count == 1 ? "" : plural});
}

std::string listed(const auto& items, const auto& spelt) {
  std::string out;
  for (std::size_t i = 0; i < std::min(items.size(), max_names); ++i) {
    append(out, {i == 0 ? "" : ", ", spelt(items[i])});
  }
  return items.size() > max_names ? text({out, " and ", items.size() - max_names, " more"}) : out;
}

std::string in_quotes(const std::string& name) {
  return text({quoted{name}});
}

std::string duration(std::uint64_t nanoseconds) {
  constexpr const char* units[] = {" ns", " us", " ms", " s"};
  auto value = static_cast<double>(nanoseconds);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit < 3; ++unit) {
    value /= 1000;
  }
  return text({detail::number{detail::bits_of(value), 3}, units[unit]});
}

std::string heading(std::string_view title) {
  return '\n' + styled(style::bold, title) + '\n';
}

std::string verdict_text(const assessment& verdict) {
  if (const placed_finding* const first = verdict.first_cause()) {
    return finding_text(*first, verdict, true);
  }
  if (verdict.sites == 0) {
    return styled(style::yellow, "Nothing was checked") +
           ": no tensor or scalar is in the trace.\n";
  }
  return styled(style::green, "Healthy") + ": no finding is above Low.\n";
}

std::string other_findings(const assessment& verdict) {
  std::vector<const placed_finding*> others;
  others.reserve(verdict.findings.size());
  for (const placed_finding& each : verdict.findings) {
    others.push_back(&each);
  }
  std::erase(others, verdict.first_cause());
  if (others.empty()) {
    return {};
  }
  std::string out = heading(verdict.first_cause() != nullptr ? "Other findings" : "Minor findings");
  const std::size_t hidden = others.size() - std::min(others.size(), max_other_findings);
  if (hidden != 0) {
    std::ranges::sort(others, {}, [](const placed_finding* each) {
      return std::pair(-static_cast<int>(each->found.severity), each);
    });
    others.resize(max_other_findings);
    std::ranges::sort(others);
  }
  for (const placed_finding* each : others) {
    out += finding_text(*each, verdict, false);
  }
  return hidden == 0 ? out : out + line({"And ", hidden, " more, which --json lists."});
}

std::string run_text(const assessment& verdict, const gradient_flow_summary& flow) {
  std::string out = heading("Run");
  out +=
      line({"  ", counted(verdict.sites, "site"),
            verdict.steps != 0 ? ", " + counted(verdict.steps, "step") : "",
            verdict.requests != 0 ? ", " + counted(verdict.requests, "request") : "",
            verdict.runs > 1 ? text({", ", verdict.runs, " starts (--last reads the latest)"}) : "",
            ", from ", counted(verdict.files.size(), "file")});
  if (!verdict.facts.empty()) {
    out += line({"  ", listed(verdict.facts, [](const run_fact& fact) {
                   return text({fact.key, " = ", quoted{fact.value}});
                 })});
  }
  if (flow.total_steps != 0) {
    out += line({"  Gradient flow: ", name_of(flow.overall_health), ", ", flow.flagged_steps,
                 " of ", counted(flow.total_steps, "step"), " flagged"});
  }
  for (const auto& [word, layers] : {std::pair("vanishing", &flow.layers_with_vanishing_grads),
                                     {"exploding", &flow.layers_with_exploding_grads}}) {
    out += layers->empty() ? "" : line({"    ", word, ": ", listed(*layers, in_quotes)});
  }
  return out;
}

std::string audit_text(const assessment& verdict) {
  const runtime::summary& counts = verdict.runtime;
  const runtime::audit& audit = verdict.audit;
  std::string out = heading(audit.clean() && !counts.first_non_finite_step ? "Runtime audit: clean"
                                                                           : "Runtime audit");
  out += line({"  Observed: ", counted(counts.tensor_observations, "tensor"), ", ",
               counted(counts.gradient_observations, "gradient"), ", ",
               counted(counts.operation_observations, "op"),
               counts.avg_operation_duration_ns
                   ? " of " + duration(*counts.avg_operation_duration_ns) + " on average"
                   : ""});
  if (counts.first_non_finite_step) {
    out += line({"  First non-finite step: ", *counts.first_non_finite_step});
  }
  const auto row = [&](const char* label, const auto& items, const auto& spelt) {
    out += items.empty() ? "" : line({"  ", label, ": ", listed(items, spelt)});
  };
  const auto key = [](const runtime::parameter_id& each) { return in_quotes(each.key); };
  row("Missing gradients", audit.missing_gradients, key);
  row("Zero gradients", audit.zero_gradients, key);
  row("Non-finite gradients", audit.non_finite_gradients, key);
  row("Conflicting gradients", audit.gradient_conflicts,
      [&](const runtime::gradient_conflict& each) { return key(each.identity); });
  row("Tensors that changed", audit.tensor_conflicts, [](const runtime::tensor_conflict& each) {
    return text({quoted{each.static_id}, " in ", name_of(each.kind), " (", each.values[0], " and ",
                 each.values[1], ")"});
  });
  row("Saturating", audit.saturating_activations, key);

  std::vector<runtime::edge_timing> edges = counts.edge_timings;
  std::ranges::sort(edges, std::greater{}, [](const auto& each) { return each.timing.avg_ns; });
  row("Edges, slowest first", edges, [](const runtime::edge_timing& each) {
    return text({quoted{each.from}, " to ", quoted{each.to}, " ", duration(each.timing.avg_ns)});
  });
  return out;
}

} // namespace

std::string finding_text(const placed_finding& placed, const assessment& verdict, bool in_full) {
  constexpr const char* levels[] = {"Info", "Low", "Medium", "High", "Critical"};
  constexpr style looks[] = {style::faint, style::faint, style::yellow, style::red, style::red};
  const finding& found = placed.found;
  const auto level = static_cast<std::size_t>(found.severity);
  const std::string file =
      placed.run < verdict.run_files.size() ? ", " + in_quotes(verdict.run_files[placed.run]) : "";
  std::string out = styled(looks[level], levels[level]);
  out += line(
      {": ", found.kind, placed.has_step ? text({" at step ", found.step}) : "",
       found.scope ? " of request " + in_quotes(*found.scope) : "",
       verdict.runs > 1 ? text({" in start ", placed.run + 1, " of ", verdict.runs, file}) : ""});
  out += line({"  ", name_of(found.role), " ", quoted{found.site}, " ", found.message});
  if (in_full && !found.evidence.empty()) {
    out += line({"  Evidence: ", listed(found.evidence, [](const measurement& each) {
                   return text({each.name, " ", detail::number{detail::bits_of(each.value), 7}});
                 })});
  }
  if (in_full && found.echoes != 0) {
    out += line({"  Then: ", counted(found.echoes, "echo"), " up to step ", found.last_step,
                 found.echo_sites.empty() ? "" : ", at ", listed(found.echo_sites, in_quotes)});
  }
  return found.advice.empty() ? out : out + line({"  Next: ", found.advice});
}

std::string summary_text(const assessment& verdict, const gradient_flow_summary& flow) {
  std::string out = verdict_text(verdict) + other_findings(verdict) + run_text(verdict, flow) +
                    audit_text(verdict);
  out += verdict.caveats.empty() ? "" : heading("Notes");
  for (const std::string& caveat : verdict.caveats) {
    out += line({"  ", caveat});
  }
  return out;
}

} // namespace tensorvigil::tool
