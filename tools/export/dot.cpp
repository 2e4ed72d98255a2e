#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>

#include "console.hpp"
#include "export/exporter.hpp"
#include "export/graph.hpp"
#include "output_file.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::text;

/// Graphviz refuses a string of 16 KB. Names tend to differ at their ends, so the middle goes.
std::string shortened(std::string_view name) {
  constexpr std::size_t kept = 60;
  if (name.size() <= 2 * kept + 3) {
    return std::string(name);
  }
  const auto boundary = [name](std::size_t at) {
    const std::size_t limit = at + 3;
    while (at < limit && (static_cast<unsigned char>(name[at]) & 0xc0U) == 0x80) {
      ++at;
    }
    return at;
  };
  return text({name.substr(0, boundary(kept)), "…", name.substr(boundary(name.size() - kept))});
}

/// A user's text, for a quoted label, in which Graphviz expands both `\N` and `&lt;`.
std::string literal(std::string_view name) {
  const std::string shown = printable(shortened(name));
  std::string out;
  for (std::string_view rest = shown; !rest.empty();) {
    if (rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf")) {
      // These two are UTF-8 but not XML, and would spoil an SVG.
      out += rest[2] == '\xbe' ? R"(\\xef\\xbf\\xbe)" : R"(\\xef\\xbf\\xbf)";
      rest.remove_prefix(3);
      continue;
    }
    out.append(rest[0] == '"' || rest[0] == '\\' ? 1 : 0, '\\');
    out += rest[0] == '&' ? "&amp;" : rest.substr(0, 1);
    rest.remove_prefix(1);
  }
  return out;
}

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
  std::string label = text({name_of(found.severity), ": ", literal(found.kind), "\\n",
                            name_of(found.role), " ", literal(found.site)});
  if (several_runs) {
    detail::append(label, {"\\nrun ", placed.run + 1});
  }
  if (found.scope) {
    detail::append(label, {"\\nrequest ", literal(*found.scope)});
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
    at = drawn.nodes().find(layer_of(found.site));
  }
  if (at == drawn.nodes().end() || found.role == role::scalar) {
    return std::nullopt;
  }
  return at->second.id;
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
      write_links();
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
      std::string label = literal(name);
      label += node.type.empty() ? "" : "\\n" + literal(node.type);
      label += node.time.count == 0 ? "" : "\\n" + label_of(node.time);
      write_line({"n", node.id, R"( [label=")", label, "\"", node.is_op ? ", shape=box]" : "]"});
    }
  }

  void write_links() {
    for (const auto& [ends, time] : ops_.links()) {
      write_line({"n", ends.first, " -> n", ends.second,
                  time.count == 0 ? "" : R"( [label=")" + label_of(time) + "\"]"});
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
