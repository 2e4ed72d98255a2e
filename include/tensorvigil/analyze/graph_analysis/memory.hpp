#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/result.hpp>

namespace tensorvigil::detail::graphs {

/// The first op that runs without it. If the engine does not tell, it lasts until it is last read,
/// or to the step's end if that does not follow its last write.
inline std::size_t end_of(const buffer& held, const step_graph& graph) noexcept {
  if (graph.knows_ends) {
    return std::min(held.freed, graph.ops.size());
  }
  const bool consumed = held.last_read != no_op && held.last_read > held.written;
  return consumed ? held.last_read + 1 : graph.ops.size();
}

inline graph_result::memory_use memory_of(const step_graph& graph) {
  graph_result::memory_use use;
  std::vector<std::uint64_t> change(graph.ops.size() + 1); // modulo 2^64
  for (const buffer& each : graph.buffers) {
    if (each.weight) {
      use.weight_bytes += each.bytes;
    } else if (each.made == no_op) {
      use.other_bytes += each.bytes;
    } else {
      change[each.made] += each.bytes;
      change[end_of(each, graph)] -= each.bytes;
    }
  }
  std::uint64_t living = 0;
  for (std::size_t op = 0; op < graph.ops.size(); ++op) {
    living += change[op];
    if (living > use.peak_bytes) {
      use.peak_bytes = living;
      use.peak_at = op;
    }
  }
  return use;
}

} // namespace tensorvigil::detail::graphs
