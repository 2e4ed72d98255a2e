#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/step_graph.hpp>
#include <tensorvigil/core/analysis.hpp>

namespace tensorvigil {

/// The graph of one step. Each `std::size_t` is an index into `ops`. A part is empty if it is
/// switched off or its input is lacking, and `notes` then say so.
struct graph_result {
  struct flop_count {
    double total = 0;
    double in_products = 0;              ///< products of matrices, convolutions and attention
    std::optional<double> per_byte = {}; ///< that the ops with any FLOPs read and wrote
    std::uint64_t unknown_ops = 0;       ///< which add nothing to these
  };

  struct memory_use {
    std::uint64_t peak_bytes = 0; ///< of the storages that the step made
    std::size_t peak_at = 0;
    std::uint64_t weight_bytes = 0;
    std::uint64_t other_bytes = 0; ///< from before the step: inputs, caches, an optimiser's state
  };

  struct timed_path {
    std::vector<std::size_t> ops = {};
    std::uint64_t nanoseconds = 0;
  };

  /// The first op of the step to give a non-finite value.
  struct fault_origin {
    std::size_t op = 0;
    std::vector<std::size_t> ancestors = {}; ///< all that it depends on, the latest first
    std::vector<std::size_t> path = {};      ///< the longest chain of them, ending with `op`
  };

  struct duplicate {
    std::size_t op = 0;
    std::size_t of = 0;

    friend bool operator==(const duplicate&, const duplicate&) = default;
  };

  std::uint64_t step = 0;
  std::optional<std::string> scope = {};
  std::vector<graph_op> ops = {};
  std::optional<std::uint64_t> nanoseconds = {}; ///< of all the ops
  std::optional<std::uint64_t> depth = {};       ///< the ops in the longest chain
  std::optional<timed_path> critical_path = {};
  std::optional<fault_origin> fault = {};
  std::optional<flop_count> flops = {};
  std::optional<memory_use> memory = {};
  std::vector<std::size_t> slow = {};  ///< over `bottleneck_threshold_us`, the slowest first
  std::vector<std::size_t> large = {}; ///< over `large_memory_threshold`, the largest first
  std::vector<std::size_t> unused = {};
  std::vector<duplicate> duplicates = {};
  std::vector<std::string> notes = {};

  /// This and `to_dot` come with analyze/graph_analysis.hpp.
  [[nodiscard]] inline analysis to_analysis() const;

  /// For Graphviz, with the fault's ancestors in red and the critical path in bold. Of a larger
  /// graph it draws `max_ops`: those that are marked, and then the earliest.
  [[nodiscard]] inline std::string to_dot(std::size_t max_ops = 2000) const;
};

} // namespace tensorvigil
