#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/result.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::graphs {

/// The storages that an op made, or else the one that it made a view of.
inline std::span<const buffer> results_of(const step_graph& graph, std::size_t op) noexcept {
  const op_facts& facts = graph.facts[op];
  return facts.buffers == 0 && facts.viewed != no_op
             ? std::span(graph.buffers).subspan(facts.viewed, 1)
             : std::span(graph.buffers).subspan(facts.first_buffer, facts.buffers);
}

/// Tells a result that the program threw away from one that it may have had a use for.
class discard_test {
public:
  explicit discard_test(const step_graph& graph)
      : reach_(graph.ops.size()), backward_before_(graph.ops.size() + 1) {
    for (std::size_t op = 0; op < graph.ops.size(); ++op) {
      for (const std::size_t input : graph.ops[op].inputs) {
        reach_[input] = op;
      }
      backward_before_[op + 1] = backward_before_[op] + (graph.ops[op].backward ? 1 : 0);
    }
    for (std::size_t op = 1; op < reach_.size(); ++op) {
      reach_[op] = std::max(reach_[op], reach_[op - 1]);
    }
  }

  /// What outlives the computation is its output, and may be read through a pointer. What outlives
  /// a backward node may have been saved for it.
  [[nodiscard]] bool operator()(const buffer& held) const noexcept {
    return held.made != no_op && held.freed != no_op && reach_[held.freed - 1] >= held.freed &&
           backward_before_[held.freed] == backward_before_[held.made];
  }

private:
  std::vector<std::size_t> reach_; // the last op to read from this op or an earlier one
  std::vector<std::size_t> backward_before_;
};

/// The ops from which nothing leads to an output or an effect. Views cost nothing, and are left
/// out.
inline std::vector<std::size_t> unused_ops(const step_graph& graph, std::string_view outputs) {
  const discard_test discarded(graph);
  std::vector<bool> needed(graph.ops.size());
  std::vector<std::size_t> unused;
  for (std::size_t op = graph.ops.size(); op-- > 0;) {
    const bool is_needed =
        needed[op] || !graph.facts[op].pure ||
        (graph.knows_ends && !std::ranges::all_of(results_of(graph, op), std::cref(discarded))) ||
        (!outputs.empty() && matches(outputs, graph.ops[op].name));
    for (const std::size_t input : graph.ops[op].inputs) {
      needed[input] = needed[input] || is_needed;
    }
    if (!is_needed && graph.facts[op].buffers != 0) {
      unused.push_back(op);
    }
  }
  std::ranges::reverse(unused);
  return unused;
}

/// One result cannot serve for both if either is changed in place.
inline std::vector<graph_result::duplicate> duplicate_ops(const step_graph& graph) {
  const auto intact = [&](std::size_t op) {
    return std::ranges::all_of(results_of(graph, op),
                               [op](const buffer& each) { return each.written == op; });
  };
  std::vector<graph_result::duplicate> found;
  for (std::size_t op = 0; op < graph.ops.size(); ++op) {
    const std::size_t first = graph.facts[op].repeats;
    // A repeated copy is as a rule meant, and a repeated cast saves memory.
    if (first != no_op && graph.ops[op].flops > 0.0 && intact(op) && intact(first)) {
      found.push_back({op, first});
    }
  }
  return found;
}

} // namespace tensorvigil::detail::graphs
