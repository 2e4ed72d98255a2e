#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/result.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {
namespace detail::graphs {

/// To three digits, in units that are each 1000 times the last.
inline std::string in_units(double figure, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; figure >= 999.5 && unit + 1 != units.end(); ++unit) {
    figure /= 1000;
  }
  return text({number{bits_of(figure), 3}, " ", *unit});
}

inline std::string time_text(std::uint64_t nanoseconds) {
  return in_units(static_cast<double>(nanoseconds), {"ns", "us", "ms", "s"});
}

inline std::string size_text(std::uint64_t bytes) {
  return in_units(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

inline std::string flops_text(double flops) {
  return in_units(flops, {"FLOPs", "kFLOPs", "MFLOPs", "GFLOPs", "TFLOPs", "PFLOPs"});
}

inline std::string title_of(const graph_result& graph) {
  return text({"Step ", graph.step, graph.scope ? text({" of request ", quoted{*graph.scope}}) : "",
               " ran ", graph.ops.size(), graph.ops.size() == 1 ? " op" : " ops",
               graph.nanoseconds ? " in " + time_text(*graph.nanoseconds) : "",
               graph.depth ? text({", ", *graph.depth, " deep"}) : "", "."});
}

inline std::string headline_of(const graph_result& graph) {
  std::string out = title_of(graph);
  if (graph.fault) {
    append(out, {" The fault is at ", quoted{graph.ops[graph.fault->op].name},
                 ", which depends on ", graph.fault->ancestors.size(), " of them."});
  }
  if (graph.critical_path) {
    append(out, {" The critical path has ", graph.critical_path->ops.size(), " and takes ",
                 time_text(graph.critical_path->nanoseconds), "."});
  }
  if (const auto& flops = graph.flops) {
    append(out,
           {" Work: ", flops->unknown_ops != 0 ? "at least " : "", flops_text(flops->total),
            flops->per_byte ? text({", ", number{bits_of(*flops->per_byte), 3}, " per byte"}) : "",
            "."});
  }
  if (const auto& memory = graph.memory) {
    append(out,
           {" Memory peaks at ", size_text(memory->peak_bytes), " in ",
            quoted{graph.ops[memory->peak_at].name}, ", beside ", size_text(memory->weight_bytes),
            " of weights and ", size_text(memory->other_bytes), " of inputs and state."});
  }
  return out;
}

/// Fills the table, a section at a time.
class table_writer {
public:
  table_writer(const graph_result& graph, analysis& out) : graph_(graph), out_(out) {
    out.columns = {"section",        "op",         "type",   "place", "microseconds", "flops",
                   "flops_per_byte", "bytes_made", "same_as"};
  }

  /// The end of it, from the fault back.
  void add_fault_path(std::span<const std::size_t> path) {
    const std::size_t count = shown("fault_path", path.size());
    for (std::size_t back = 0; back < count; ++back) {
      add_row("fault_path", path[path.size() - 1 - back], path.size() - back);
    }
  }

  /// The slowest ops on it.
  void add_critical_path(std::span<const std::size_t> path) {
    std::vector<std::size_t> places(path.size());
    std::ranges::generate(places, [next = std::size_t{0}]() mutable { return next++; });
    const std::size_t count = shown("critical_path", path.size());
    const auto time_at = [&](std::size_t place) { return graph_.ops[path[place]].nanoseconds; };
    std::ranges::partial_sort(places, places.begin() + static_cast<std::ptrdiff_t>(count),
                              [&](std::size_t a, std::size_t b) {
                                return std::pair(time_at(b), a) < std::pair(time_at(a), b);
                              });
    for (const std::size_t place : std::span(places).first(count)) {
      add_row("critical_path", path[place], place + 1);
    }
  }

  void add(const char* section, std::span<const std::size_t> ops) {
    for (const std::size_t op : ops.first(shown(section, ops.size()))) {
      add_row(section, op);
    }
  }

  void add(std::span<const graph_result::duplicate> all) {
    for (const graph_result::duplicate& each : all.first(shown("duplicate", all.size()))) {
      add_row("duplicate", each.op);
      out_.rows.back().back() = graph_.ops[each.of].name;
    }
  }

  void finish() {
    if (!cut_.empty()) {
      out_.notes.push_back(text({"The table has ", most_rows, " rows of each of:", cut_, "."}));
    }
  }

private:
  static constexpr std::size_t most_rows = 10;

  std::size_t shown(const char* section, std::size_t count) {
    if (count > most_rows) {
      append(cut_, {cut_.empty() ? " " : ", ", section, " (", count, " ops)"});
    }
    return std::min(count, most_rows);
  }

  template <class T>
  static analysis::cell cell_of(std::optional<T> figure) {
    return figure ? analysis::cell(static_cast<double>(*figure)) : analysis::cell();
  }

  /// Whole from 1000 on, or a summary would print an exponent.
  static analysis::cell microseconds_of(const graph_op& op) {
    const double figure = static_cast<double>(op.nanoseconds.value_or(0)) / 1000;
    return op.nanoseconds ? analysis::cell(figure < 1000 ? figure : std::round(figure))
                          : analysis::cell();
  }

  void add_row(const char* section, std::size_t index, std::optional<std::size_t> place = {}) {
    const graph_op& op = graph_.ops[index];
    const bool sized = op.bytes_moved != 0;
    out_.rows.push_back({section,
                         op.name,
                         op.type,
                         cell_of(place),
                         microseconds_of(op),
                         cell_of(op.flops),
                         cell_of(op.flops_per_byte()),
                         cell_of(sized ? std::optional(op.bytes_made) : std::nullopt),
                         {}});
  }

  const graph_result& graph_;
  analysis& out_;
  std::string cut_;
};

/// One finding for all of a kind of waste, at its costliest op, if it is worth a change.
inline void add_waste(analysis& out, const graph_result& graph, std::span<const std::size_t> ops,
                      finding found) {
  constexpr double least_share = 0.05;
  if (ops.empty() || !graph.flops || graph.flops->total <= 0) {
    return;
  }
  const auto flops_of = [&](std::size_t op) { return graph.ops[op].flops.value_or(0); };
  double wasted = 0;
  for (const std::size_t op : ops) {
    wasted += flops_of(op);
  }
  const double share = wasted / graph.flops->total;
  if (share < least_share) {
    return;
  }
  found.severity = severity::low;
  found.site = graph.ops[std::ranges::max(ops, {}, flops_of)].name;
  append(found.message,
         {" Such ops do ", percent(share), " of the counted FLOPs of step ", graph.step, "."});
  found.evidence = {{"ops", static_cast<double>(ops.size())}, {"flops", wasted}, {"share", share}};
  out.findings.push_back(std::move(found));
}

} // namespace detail::graphs

inline analysis graph_result::to_analysis() const {
  using namespace detail::graphs;
  analysis out{.kind = "graph_analysis",
               .headline = ops.empty() ? "No op was seen." : headline_of(*this),
               .notes = notes};
  table_writer table(*this, out);
  if (fault) {
    table.add_fault_path(fault->path);
  }
  table.add("slow", slow);
  table.add("large", large);
  table.add("unused", unused);
  table.add(duplicates);
  if (critical_path) {
    table.add_critical_path(critical_path->ops);
  }
  table.finish();

  add_waste(out, *this, unused,
            {.kind = "unused_op",
             .message = "leads to no output.",
             .advice = "Remove it. If it is read through a pointer, name it in "
                       "graph_analysis::outputs."});
  std::vector<std::size_t> repeats(duplicates.size());
  std::ranges::transform(duplicates, repeats.begin(), &duplicate::op);
  add_waste(out, *this, repeats,
            {.kind = "duplicate_op",
             .message = "repeats an earlier op on the same values.",
             .advice = "Keep the first result, and use it again."});
  return out;
}

} // namespace tensorvigil
