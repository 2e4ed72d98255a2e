#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "console.hpp"
#include "summary/phrases.hpp"
#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using namespace phrases;

constexpr std::size_t max_other_findings = 20;

std::string duration(std::uint64_t nanoseconds) {
  constexpr const char* units[] = {" ns", " us", " ms", " s"};
  auto value = static_cast<double>(nanoseconds);
  std::size_t unit = 0;
  for (; value >= 999.5 && unit < 3; ++unit) {
    value /= 1000;
  }
  return text({detail::number{detail::bits_of(value), 3}, units[unit]});
}

std::string verdict_text(const assessment& verdict) {
  if (const placed_finding* const first = verdict.first_cause()) {
    return finding_text(*first, verdict, true);
  }
  if (verdict.sites == 0 && !verdict.analyses.empty()) {
    return styled(style::bold, "No finding above Low") + ": the trace has only analyses.\n";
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

std::string starts_text(const assessment& verdict) {
  const auto ranks = static_cast<std::size_t>(
      std::ranges::count_if(verdict.run_ranks, [](const auto& rank) { return rank.has_value(); }));
  const std::size_t starts = verdict.runs - ranks + verdict.jobs;
  return text({ranks > 1 ? text({" in all, over ", ranks, " ranks"}) : "",
               starts > 1 ? text({", ", starts, " starts (--last reads the latest)"}) : ""});
}

std::string run_text(const assessment& verdict, const gradient_flow_summary& flow) {
  std::string out = heading("Run");
  out += line({"  ", counted(verdict.sites, "site"),
               verdict.steps != 0 ? ", " + counted(verdict.steps, "step") : "",
               verdict.requests != 0 ? ", " + counted(verdict.requests, "request") : "",
               starts_text(verdict), ", from ", counted(verdict.files.size(), "file")});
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
  const bool clean = verdict.sites != 0 && audit.clean() && !counts.first_non_finite_step;
  std::string out = heading(clean ? "Runtime audit: clean" : "Runtime audit");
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

std::string summary_text(const assessment& verdict, const gradient_flow_summary& flow) {
  std::string out = verdict_text(verdict) + other_findings(verdict);
  for (const placed_analysis& each : verdict.analyses) {
    out += analysis_text(each, verdict);
  }
  out += run_text(verdict, flow) + audit_text(verdict);
  out += verdict.caveats.empty() ? "" : heading("Notes");
  for (const std::string& caveat : verdict.caveats) {
    out += line({"  ", caveat});
  }
  return out;
}

} // namespace tensorvigil::tool
