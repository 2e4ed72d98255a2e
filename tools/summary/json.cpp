#include <cmath>
#include <string>
#include <variant>

#include <tensorvigil/report/debug_info_json.hpp>
#include <tensorvigil/report/runtime_json.hpp>

#include "summary/wording.hpp"

namespace tensorvigil::tool {
namespace {

using writer = detail::reporting::json_writer;
using tree = writer::tree;

void add(tree& object, std::string_view key, const auto& value) {
  writer::add(object, key, writer::write(value));
}

void add_rank(tree& object, std::optional<std::uint32_t> rank) {
  object["rank"] = rank ? tree(*rank) : tree();
}

tree axes_tree(const std::optional<axes>& values) {
  return values ? tree(std::vector(values->begin(), values->end())) : tree();
}

tree cause_tree(const root_cause& cause) {
  const auto name = [](const std::string& given) {
    return given.empty() ? tree() : writer::write(given);
  };
  const auto integer = [](const auto& value) { return value ? tree(*value) : tree(); };
  return {{"mechanism", name_of(cause.mechanism)},
          {"op", name(cause.op)},
          {"input", name(cause.input)},
          {"row", axes_tree(cause.row)},
          {"channel", integer(cause.channel)},
          {"slot", integer(cause.slot)},
          {"scale_exponent", integer(cause.scale_exponent)}};
}

tree history_tree(const std::vector<history_entry>& history) {
  tree out = tree::array();
  for (const history_entry& each : history) {
    out.push_back({{"step", each.step},
                   {"site", writer::write(each.site)},
                   {"role", writer::write(each.role)},
                   {"figure", writer::write(each.figure)},
                   {"non_finite", each.non_finite}});
  }
  return out;
}

tree finding_tree(const placed_finding& placed, const assessment& verdict) {
  const finding& found = placed.found;
  tree out = tree::object();
  add(out, "kind", found.kind);
  add(out, "severity", found.severity);
  add(out, "site", found.site);
  add(out, "role", found.role);
  out["index"] = axes_tree(found.index);
  add(out, "message", found.message);
  add(out, "advice", found.advice);
  tree evidence = tree::object();
  for (const measurement& each : found.evidence) {
    add(evidence, each.name, each.value);
  }
  out["evidence"] = std::move(evidence);
  out["cause"] = found.cause ? cause_tree(*found.cause) : tree();
  out["history"] = history_tree(found.history);
  out["bundle"] = found.bundle.empty() ? tree() : writer::write(found.bundle);
  out["step"] = placed.has_step ? tree(found.step) : tree();
  add(out, "phase", found.phase);
  add(out, "scope", found.scope);
  out["run"] = placed.run + 1;
  add_rank(out,
           placed.joint && !found.measured("rank") ? std::nullopt : verdict.rank_of(placed.run));
  add(out, "other_ranks", placed.other_ranks);
  add(out, "echoes", found.echoes);
  add(out, "echo_sites", found.echo_sites);
  out["last_step"] = placed.has_step ? tree(found.last_step) : tree();
  add(out, "detector", found.detector);
  add(out, "recorded", !placed.from_replay);
  return out;
}

tree cell_tree(const analysis::cell& cell) {
  if (const auto* const figure = std::get_if<double>(&cell)) {
    const bool count = std::abs(*figure) < 0x1p53 && *figure == std::floor(*figure);
    return count ? tree(static_cast<std::int64_t>(*figure)) : writer::write(*figure);
  }
  const auto* const words = std::get_if<std::string>(&cell);
  return words != nullptr ? writer::write(*words) : tree();
}

tree analysis_tree(const placed_analysis& placed, const assessment& verdict) {
  const analysis& result = placed.result;
  tree out = tree::object();
  add(out, "kind", result.kind);
  add(out, "headline", result.headline);
  add(out, "notes", result.notes);
  add(out, "step", placed.step);
  add(out, "scope", placed.scope);
  out["run"] = placed.run + 1;
  add_rank(out, placed.joint ? std::nullopt : verdict.rank_of(placed.run));
  out["findings"] = result.findings.size();
  add(out, "others", placed.others);
  add(out, "columns", result.columns);
  tree rows = tree::array();
  for (const auto& cells : result.rows) {
    tree& row = rows.emplace_back(tree::object());
    for (std::size_t column = 0; column < cells.size(); ++column) {
      writer::add(row, result.columns[column], cell_tree(cells[column]));
    }
  }
  out["rows"] = std::move(rows);
  add(out, "rows_left_out", placed.rows_left_out);
  return out;
}

tree run_tree(const assessment& verdict) {
  tree facts = tree::object();
  for (const run_fact& fact : verdict.facts) {
    add(facts, fact.key, fact.value);
  }
  return {{"files", writer::write(verdict.files)},
          {"runs", verdict.runs},
          {"steps", verdict.steps},
          {"requests", verdict.requests},
          {"sites", verdict.sites},
          {"facts", std::move(facts)}};
}

void add_runtime(tree& object, const assessment& verdict) {
  add(object, "runtime", verdict.runtime);
  add(object, "audit", verdict.audit);
}

} // namespace

std::string runtime_json(const assessment& verdict) {
  tree root = tree::object();
  add_runtime(root, verdict);
  return root.dump();
}

std::string summary_json(const assessment& verdict, const gradient_flow_summary& flow,
                         const info::debug_info& details) {
  const placed_finding* const first = verdict.first_cause();
  tree root = {{"schema", "tensorvigil/summary/1"},
               {"serious", verdict.serious()},
               {"first_cause", first != nullptr ? finding_tree(*first, verdict) : tree()},
               {"findings", tree::array()},
               {"analyses", tree::array()},
               {"caveats", writer::write(verdict.caveats)},
               {"run", run_tree(verdict)}};
  for (const placed_finding& each : verdict.findings) {
    root["findings"].push_back(finding_tree(each, verdict));
  }
  for (const placed_analysis& each : verdict.analyses) {
    root["analyses"].push_back(analysis_tree(each, verdict));
  }
  add(root, "gradient_flow", flow);
  add_runtime(root, verdict);
  tree info = {{"schema", report::debug_info_schema}};
  writer::add_fields(info, details);
  writer::add(root, "debug_info", std::move(info));
  return root.dump(2) + '\n';
}

} // namespace tensorvigil::tool
