#include <string>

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

tree finding_tree(const placed_finding& placed) {
  const finding& found = placed.found;
  tree out = tree::object();
  add(out, "kind", found.kind);
  add(out, "severity", found.severity);
  add(out, "site", found.site);
  add(out, "role", found.role);
  out["index"] = found.index ? tree(std::vector(found.index->begin(), found.index->end())) : tree();
  add(out, "message", found.message);
  add(out, "advice", found.advice);
  tree evidence = tree::object();
  for (const measurement& each : found.evidence) {
    add(evidence, each.name, each.value);
  }
  out["evidence"] = std::move(evidence);
  out["step"] = placed.has_step ? tree(found.step) : tree();
  add(out, "phase", found.phase);
  add(out, "scope", found.scope);
  out["run"] = placed.run + 1;
  add(out, "echoes", found.echoes);
  add(out, "echo_sites", found.echo_sites);
  out["last_step"] = placed.has_step ? tree(found.last_step) : tree();
  add(out, "detector", found.detector);
  add(out, "recorded", !placed.from_replay);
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
               {"first_cause", first != nullptr ? finding_tree(*first) : tree()},
               {"findings", tree::array()},
               {"caveats", writer::write(verdict.caveats)},
               {"run", run_tree(verdict)}};
  for (const placed_finding& each : verdict.findings) {
    root["findings"].push_back(finding_tree(each));
  }
  add(root, "gradient_flow", flow);
  add_runtime(root, verdict);
  tree info = {{"schema", report::debug_info_schema}};
  writer::add_fields(info, details);
  writer::add(root, "debug_info", std::move(info));
  return root.dump(2) + '\n';
}

} // namespace tensorvigil::tool
