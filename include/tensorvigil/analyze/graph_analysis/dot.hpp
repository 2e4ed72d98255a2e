#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/wording.hpp>
#include <tensorvigil/io/dot_text.hpp>

namespace tensorvigil {
namespace detail::graphs {

struct mark {
  bool drawn = false;
  bool faulty = false; ///< it is the op at fault, or leads to it
  bool critical = false;
  bool wasted = false;
  std::size_t critical_input = no_op;
};

inline std::vector<mark> marks_of(const graph_result& graph, std::size_t room) {
  std::vector<mark> marks(graph.ops.size());
  const auto draw = [&](std::size_t op) -> mark& {
    if (!marks[op].drawn && room != 0) {
      marks[op].drawn = true;
      --room;
    }
    return marks[op];
  };
  if (graph.fault) {
    draw(graph.fault->op).faulty = true;
    for (const std::size_t op : graph.fault->ancestors) {
      draw(op).faulty = true;
    }
  }
  if (graph.critical_path) {
    std::size_t before = no_op;
    for (const std::size_t op : graph.critical_path->ops) {
      draw(op).critical = true;
      marks[op].critical_input = before;
      before = op;
    }
  }
  for (const std::size_t op : graph.unused) {
    draw(op).wasted = true;
  }
  for (const graph_result::duplicate& each : graph.duplicates) {
    draw(each.op).wasted = true;
  }
  for (std::size_t op = 0; op < marks.size(); ++op) {
    draw(op);
  }
  return marks;
}

inline std::string label_of(const graph_op& op) {
  return text({dot_literal(op.name), op.type.empty() ? "" : "\\n" + dot_literal(op.type),
               op.nanoseconds ? "\\n" + time_text(*op.nanoseconds) : "",
               op.flops > 0.0 ? "\\n" + flops_text(op.flops.value_or(0)) : ""});
}

} // namespace detail::graphs

inline std::string graph_result::to_dot(std::size_t max_ops) const {
  using namespace detail;
  const std::vector<graphs::mark> marks = graphs::marks_of(*this, max_ops);
  const std::string red = text({" ", dot_fault_colour});
  std::string out =
      text({"digraph tensorvigil {\n  graph [fontname=Helvetica, labelloc=t, label=\"",
            dot_literal(graphs::title_of(*this)),
            max_ops < ops.size() ? text({" Drawn: ", max_ops, "."}) : "",
            "\"]\n  node [fontname=Helvetica, shape=box]\n"});
  for (std::size_t op = 0; op < ops.size(); ++op) {
    const graphs::mark& own = marks[op];
    if (!own.drawn) {
      continue;
    }
    append(out, {"  n", op, " [label=\"", graphs::label_of(ops[op]), "\"", own.faulty ? red : "",
                 own.critical ? " penwidth=3" : "", own.wasted ? " style=dashed" : "",
                 fault && fault->op == op ? " style=filled fillcolor=\"#ff9c9c\"" : "", "]\n"});
    for (const std::size_t input : ops[op].inputs) {
      if (marks[input].drawn) {
        append(out,
               {"  n", input, " -> n", op, own.faulty ? text({" [", dot_fault_colour, "]"}) : "",
                own.critical_input == input ? " [penwidth=3]" : "", "\n"});
      }
    }
  }
  return out + "}\n";
}

} // namespace tensorvigil
