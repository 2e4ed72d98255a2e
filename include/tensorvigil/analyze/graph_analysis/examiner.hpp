#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/memory.hpp>
#include <tensorvigil/analyze/graph_analysis/paths.hpp>
#include <tensorvigil/analyze/graph_analysis/waste.hpp>
#include <tensorvigil/config/graph_analysis_config.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::graphs {

/// Makes a report of a graph, with a note for each figure that it cannot give.
class examiner {
public:
  explicit examiner(const step_graph& graph)
      : graph_(graph), out_{.step = graph.step, .scope = graph.scope, .ops = graph.ops} {}

  [[nodiscard]] graph_result report(const graph_analysis_config& config,
                                    std::string_view outputs) && {
    if (graph_.ops.empty()) {
      note({"It needs an attached engine or calls of debug.op, in a step that is sampled."});
      return std::move(out_);
    }
    add_coverage();
    if (runs(config.enable_dataflow_analysis, "enable_dataflow_analysis")) {
      add_paths();
    }
    if (runs(config.enable_flop_analysis, "enable_flop_analysis") && has_details()) {
      add_flops();
    } else {
      std::ranges::for_each(out_.ops, [](graph_op& each) { each.flops.reset(); });
    }
    if (runs(config.enable_memory_analysis, "enable_memory_analysis") && has_details()) {
      add_memory();
    }
    if (runs(config.enable_bottleneck_detection, "enable_bottleneck_detection")) {
      out_.slow = above(config.bottleneck_threshold_us, 1000,
                        [](const graph_op& op) { return op.nanoseconds.value_or(0); });
      out_.large =
          above(config.large_memory_threshold, 1, [](const graph_op& op) { return op.bytes_made; });
    }
    if (runs(config.enable_optimization_analysis, "enable_optimization_analysis")) {
      add_waste(outputs);
    }
    return std::move(out_);
  }

private:
  void note(std::initializer_list<fragment> parts) {
    out_.notes.push_back(text(parts));
  }

  bool runs(bool enabled, const char* key) {
    if (!enabled) {
      note({key, " is off."});
    }
    return enabled;
  }

  [[nodiscard]] bool has_details() const noexcept {
    return graph_.undetailed < graph_.ops.size();
  }

  void add_coverage() {
    if (graph_.ops_left_out != 0) {
      note({"Only the first ", graph_.ops.size(), " ops of ",
            graph_.ops.size() + graph_.ops_left_out, " are covered. Raise max_ops."});
    }
    if (graph_.undetailed != 0) {
      note({"Ops that came without shapes, and so have no FLOPs or bytes: ", graph_.undetailed,
            ". Have the engine show every node, or give debug.op its details."});
    }
    if (graph_.mismatched != 0) {
      note({"Ops whose details were dropped, as they lack one tensor for each input: ",
            graph_.mismatched, "."});
    }
    std::uint64_t untimed = 0;
    std::uint64_t total = 0;
    for (const graph_op& op : graph_.ops) {
      untimed += op.nanoseconds ? 0U : 1U;
      total += op.nanoseconds.value_or(0);
    }
    if (untimed == graph_.ops.size()) {
      note({"No op was timed, so there is no critical path and no op is called slow."});
      return;
    }
    out_.nanoseconds = total;
    if (untimed != 0) {
      note({"Ops that were not timed, and add nothing to a path: ", untimed, "."});
    }
  }

  void add_paths() {
    const chains longest(graph_.ops, [](const graph_op& /*op*/) { return 1U; });
    out_.depth = longest.weight_to(longest.end_of_heaviest());
    if (graph_.fault) {
      out_.fault = graph_result::fault_origin{
          *graph_.fault, ancestors_of(graph_.ops, *graph_.fault), longest.path_to(*graph_.fault)};
    }
    if (out_.nanoseconds) {
      const chains slowest(graph_.ops,
                           [](const graph_op& op) { return op.nanoseconds.value_or(0); });
      const std::size_t last = slowest.end_of_heaviest();
      out_.critical_path = graph_result::timed_path{slowest.path_to(last), slowest.weight_to(last)};
    }
  }

  void add_flops() {
    constexpr std::size_t most_types = 6;
    graph_result::flop_count count;
    double bytes = 0;
    std::vector<std::string_view> types;
    std::uint64_t backward = 0;
    for (const graph_op& op : graph_.ops) {
      const double flops = op.flops.value_or(0);
      count.total += flops;
      count.in_products += op.is_product ? flops : 0;
      bytes += flops > 0 ? static_cast<double>(op.bytes_moved) : 0;
      count.unknown_ops += op.flops ? 0U : 1U;
      backward += !op.flops && op.backward ? 1U : 0U;
      if (!op.flops && !op.backward && types.size() <= most_types &&
          std::ranges::count(types, op.type) == 0) {
        types.emplace_back(op.type);
      }
    }
    if (bytes > 0) {
      count.per_byte = count.total / bytes;
    }
    out_.flops = count;
    if (!types.empty()) {
      std::string list;
      for (std::size_t i = 0; i < std::min(types.size(), most_types); ++i) {
        append(list, {i == 0 ? "" : ", ", quoted{types[i]}});
      }
      note({"Ops whose FLOPs are unknown, and not counted: ", count.unknown_ops - backward, " (",
            list, types.size() > most_types ? " and others)." : ")."});
    }
    if (backward != 0) {
      note({"Of a backward pass only products, convolutions and attention are counted. Other "
            "nodes: ",
            backward, "."});
    }
  }

  void add_memory() {
    out_.memory = memory_of(graph_);
    if (!graph_.knows_ends) {
      note({"The engine does not tell when it frees a tensor, so each is taken to live until it is "
            "last read",
            graph_.knows_storage ? "." : ", and no two to share memory."});
    }
  }

  void add_waste(std::string_view outputs) {
    if (graph_.undetailed != 0 || graph_.ops_left_out != 0) {
      note({"Unused and duplicate ops are sought only if every op is there with its details."});
      return;
    }
    const auto is_output = [&](const graph_op& op) { return matches(outputs, op.name); };
    if (!outputs.empty() && std::ranges::none_of(graph_.ops, is_output)) {
      note({"Unused ops are not sought: no op's name fits the outputs ", quoted{outputs}, "."});
    } else if (outputs.empty() && !graph_.knows_ends) {
      note({"Unused ops are not sought: name the step's outputs in graph_analysis::outputs."});
    } else {
      out_.unused = unused_ops(graph_, outputs);
    }
    if (graph_.knows_storage) {
      out_.duplicates = duplicate_ops(graph_);
    } else {
      note({"Duplicate ops are not sought: the engine does not tell which tensors are the same."});
    }
  }

  /// The ops whose figure is more than `limit` units, the greatest first.
  [[nodiscard]] std::vector<std::size_t> above(std::uint64_t limit, std::uint64_t unit,
                                               std::uint64_t (*figure_of)(const graph_op&)) const {
    std::vector<std::size_t> found;
    for (std::size_t op = 0; op < graph_.ops.size(); ++op) {
      const std::uint64_t figure = figure_of(graph_.ops[op]);
      if (figure != 0 && (figure - 1) / unit >= limit) { // the limit may be too large to multiply
        found.push_back(op);
      }
    }
    std::ranges::sort(found, [&](std::size_t a, std::size_t b) {
      return std::pair(figure_of(graph_.ops[b]), a) < std::pair(figure_of(graph_.ops[a]), b);
    });
    return found;
  }

  const step_graph& graph_;
  graph_result out_;
};

} // namespace tensorvigil::detail::graphs
