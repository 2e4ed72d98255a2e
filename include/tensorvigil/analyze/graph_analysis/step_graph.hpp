#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace tensorvigil {

/// An op of a step. Ops are numbered from 0 in the order in which they ran, as names may repeat.
struct graph_op {
  std::string name = {};
  std::string type = {};
  std::vector<std::size_t> inputs = {}; ///< the earlier ops that it waited for, each once
  std::optional<std::uint64_t> nanoseconds = {};
  std::optional<double> flops = {}; ///< empty if its type or its shapes are not known
  std::uint64_t bytes_moved = 0;    ///< the sizes of its inputs and outputs
  std::uint64_t bytes_made = 0;     ///< of the storages that it added
  bool is_product = false;          ///< of matrices, or a convolution or attention
  bool backward = false;

  [[nodiscard]] std::optional<double> flops_per_byte() const noexcept {
    return flops && bytes_moved != 0 ? std::optional(*flops / static_cast<double>(bytes_moved))
                                     : std::nullopt;
  }
};

namespace detail::graphs {

inline constexpr std::size_t no_op = std::numeric_limits<std::size_t>::max();

/// A storage, from the op that made it to its end.
struct buffer {
  std::uint64_t bytes = 0;
  std::uint64_t contents = 0;  ///< equal for those that are known to hold the same values
  std::size_t made = no_op;    ///< none if it is from before the step
  std::size_t written = no_op; ///< last
  std::size_t last_read = no_op;
  std::size_t freed = no_op; ///< the first op that ran without it
  bool weight = false;
};

/// What the search for waste knows of an op.
struct op_facts {
  std::size_t first_buffer = 0; ///< those that it made are numbered in a row
  std::size_t buffers = 0;
  std::size_t viewed = no_op;  ///< the buffer, if it only made a view
  std::size_t repeats = no_op; ///< the first op that did the same to the same values
  bool pure = false;
};

struct step_graph {
  std::uint64_t step = 0;
  std::optional<std::string> scope = {};
  std::vector<graph_op> ops = {};
  std::vector<op_facts> facts = {}; ///< for each op
  std::vector<buffer> buffers = {};
  std::uint64_t ops_left_out = 0;
  std::uint64_t undetailed = 0; ///< ops that came without details
  std::uint64_t mismatched = 0; ///< of those, ops whose details had another number of inputs
  bool knows_storage = false;
  bool knows_ends = false; ///< the engine tells when it frees a storage
  std::optional<std::size_t> fault = {};
};

} // namespace detail::graphs
} // namespace tensorvigil
