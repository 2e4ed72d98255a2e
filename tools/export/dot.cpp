#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/dot_text.hpp>

#include "console.hpp"
#include "export/exporter.hpp"
#include "export/graph.hpp"
#include "output_file.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::dot_literal;
using detail::text;

std::string label_of(const mean_time& time) {
  constexpr const char* units[] = {" ns", " µs", " ms", " s"};
  double mean = time.total / static_cast<double>(time.count);
  std::size_t unit = 0;
  while (mean >= 999.5 && unit + 1 < std::size(units)) {
    mean /= 1000;
    ++unit;
  }
  const std::string shown = text({detail::number{detail::bits_of(mean), 3}, units[unit]});
  return time.count == 1 ? shown : text({shown, ", mean of ", time.count});
}

std::string label_of(const placed_finding& placed, bool several_runs) {
  const finding& found = placed.found;
  std::string label = text({name_of(found.severity), ": ", dot_literal(found.kind), "\\n",
                            name_of(found.role), " ", dot_literal(found.site)});
  if (several_runs) {
    detail::append(label, {"\\nrun ", placed.run + 1});
  }
  if (found.scope) {
    detail::append(label, {"\\nrequest ", dot_literal(*found.scope)});
  }
  if (placed.has_step) {
    detail::append(label, {"\\nstep ", found.step});
  }
  return label;
}

std::string_view colour_of(severity level) {
  constexpr const char* colours[] = {"#e8e8e8", "#dbe9f6", "#ffe9a8", "#ffc2a3", "#ff9c9c"};
  return colours[static_cast<int>(level)];
}

/// The node that a finding is about. A weight has none as a rule, but its layer may.
std::optional<std::size_t> subject_of(const finding& found, const graph& drawn) {
  auto at = drawn.nodes().find(found.site);
  if (at == drawn.nodes().end() &&
      (found.role == role::gradient || found.role == role::parameter)) {
    at = drawn.nodes().find(detail::layer_of(found.site));
  }
  if (at == drawn.nodes().end() || found.role == role::scalar) {
    return std::nullopt;
  }
  return at->second.id;
}

/// By node: whether it is where the first non-finite value arose, or leads there.
std::vector<bool> ancestry_of_fault(const assessment& verdict, const graph& drawn) {
  std::vector<bool> marked(drawn.nodes().size());
  const auto fault = std::ranges::find_if(verdict.findings, [&](const placed_finding& each) {
    return each.found.kind == "non_finite" && drawn.nodes().contains(each.found.site);
  });
  if (fault == verdict.findings.end()) {
    return marked;
  }
  std::vector<std::vector<std::size_t>> inputs(marked.size());
  for (const auto& [ends, time] : drawn.links()) {
    inputs[ends.second].push_back(ends.first);
  }
  std::vector<std::size_t> pending{drawn.nodes().find(fault->found.site)->second.id};
  while (!pending.empty()) {
    const std::size_t id = pending.back();
    pending.pop_back();
    if (!marked[id]) {
      marked[id] = true;
      pending.insert(pending.end(), inputs[id].begin(), inputs[id].end());
    }
  }
  return marked;
}

class dot final : public exporter {
public:
  explicit dot(const export_options& options) : file_(options.output, options.traces.paths) {}

  void add(const moment&, const tensor_row& row) override {
    if (row.role == role::activation && ops_.nodes().empty()) {
      probes_.node_for(row.name);
    }
  }

  void add(const moment&, const scalar_row&) override {}

  void add(const moment&, const op_row& row) override {
    graph::node* const op = ops_.node_for(row.name, row.type);
    if (op != nullptr && row.nanoseconds) {
      op->time.add(*row.nanoseconds);
    }
    for (const std::string_view input : row.inputs) {
      ops_.link_for(ops_.node_for(input), op);
    }
  }

  void add(const moment&, const edge_row& row) override {
    const graph::node* const from = ops_.node_for(row.from);
    if (mean_time* const link = ops_.link_for(from, ops_.node_for(row.to))) {
      link->add(row.nanoseconds);
    }
  }

  void end_step(const moment&, bool) override {}

  void finish(const assessment& verdict) override {
    const bool data_flow = !ops_.nodes().empty();
    const graph& drawn = data_flow ? ops_ : probes_;
    file_.write("digraph tensorvigil {\n"
                "  graph [fontname=Helvetica, labelloc=t]\n"
                "  node [fontname=Helvetica, style=filled, fillcolor=white]\n"
                "  edge [fontname=Helvetica]\n");
    write_line({R"(label=")",
                data_flow ? "Ops and their inputs"
                          : "Activations in probe order, not data flow: the trace has no ops",
                drawn.complete() ? "" : " (cut short)", "\""});
    write_nodes(drawn);
    if (data_flow) {
      const std::vector<bool> marked = ancestry_of_fault(verdict, ops_);
      write_links(marked);
    } else {
      for (std::size_t id = 1; id < probes_.nodes().size(); ++id) {
        write_line({"n", id - 1, " -> n", id, " [style=dotted]"});
      }
    }
    write_findings(verdict, drawn);
    file_.write("}\n");
    file_.commit();
    if (!drawn.complete()) {
      warn(text({"The graph is too large, and has only its first ", drawn.nodes().size(),
                 " nodes and the first links between them."}));
    }
  }

private:
  void write_line(std::initializer_list<detail::fragment> parts) {
    file_.write("  " + text(parts) + "\n");
  }

  void write_nodes(const graph& drawn) {
    // Graphviz breaks ties by the order of declaration.
    std::vector<const graph::node_map::value_type*> in_order(drawn.nodes().size());
    for (const auto& entry : drawn.nodes()) {
      in_order[entry.second.id] = &entry;
    }
    for (const auto* const entry : in_order) {
      const auto& [name, node] = *entry;
      std::string label = dot_literal(name);
      label += node.type.empty() ? "" : "\\n" + dot_literal(node.type);
      label += node.time.count == 0 ? "" : "\\n" + label_of(node.time);
      write_line({"n", node.id, R"( [label=")", label, "\"", node.is_op ? ", shape=box]" : "]"});
    }
  }

  void write_links(const std::vector<bool>& marked) {
    for (std::size_t id = 0; id < marked.size(); ++id) {
      if (marked[id]) {
        write_line({"n", id, " [", detail::dot_fault_colour, "]"});
      }
    }
    for (const auto& [ends, time] : ops_.links()) {
      write_line({"n", ends.first, " -> n", ends.second,
                  time.count == 0 ? "" : R"( [label=")" + label_of(time) + "\"]",
                  marked[ends.second] ? text({" [", detail::dot_fault_colour, "]"}) : ""});
    }
  }

  void write_findings(const assessment& verdict, const graph& drawn) {
    std::map<std::size_t, severity> worst;
    std::size_t note = 0;
    for (const placed_finding& placed : verdict.findings) {
      const severity level = placed.found.severity;
      write_line({"f", ++note, R"( [shape=note, label=")", label_of(placed, verdict.runs > 1),
                  R"(", fillcolor=")", colour_of(level), "\"]"});
      if (const std::optional<std::size_t> id = subject_of(placed.found, drawn)) {
        write_line({"f", note, " -> n", *id, " [style=dashed, arrowhead=none]"});
        worst[*id] = std::max(worst[*id], level);
      }
    }
    for (const auto& [id, level] : worst) {
      write_line({"n", id, R"( [fillcolor=")", colour_of(level), "\"]"});
    }
  }

  output_file file_;
  graph ops_;
  graph probes_; // drawn only if there are no ops
};

} // namespace

std::unique_ptr<exporter> dot_exporter(const export_options& options) {
  return std::make_unique<dot>(options);
}

} // namespace tensorvigil::tool::exporting
