#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/step_graph.hpp>

// An op's inputs come before it, so one pass in either direction does the work of a search.
namespace tensorvigil::detail::graphs {

/// The heaviest chain that ends at each op.
class chains {
public:
  chains(std::span<const graph_op> ops, const auto& weight_of)
      : weight_(ops.size()), before_(ops.size(), no_op) {
    for (std::size_t op = 0; op < ops.size(); ++op) {
      for (const std::size_t input : ops[op].inputs) {
        if (weight_[input] >= weight_[op]) {
          weight_[op] = weight_[input];
          before_[op] = input;
        }
      }
      weight_[op] += weight_of(ops[op]);
    }
  }

  [[nodiscard]] std::size_t end_of_heaviest() const noexcept {
    return static_cast<std::size_t>(std::ranges::max_element(weight_) - weight_.begin());
  }

  [[nodiscard]] std::uint64_t weight_to(std::size_t op) const noexcept {
    return weight_[op];
  }

  [[nodiscard]] std::vector<std::size_t> path_to(std::size_t op) const {
    std::vector<std::size_t> path;
    for (; op != no_op; op = before_[op]) {
      path.push_back(op);
    }
    std::ranges::reverse(path);
    return path;
  }

private:
  std::vector<std::uint64_t> weight_;
  std::vector<std::size_t> before_;
};

/// The latest first.
inline std::vector<std::size_t> ancestors_of(std::span<const graph_op> ops, std::size_t last) {
  std::vector<std::size_t> found;
  std::vector<bool> reached(last + 1);
  reached[last] = true;
  for (std::size_t op = last + 1; op-- > 0;) {
    if (!reached[op]) {
      continue;
    }
    if (op != last) {
      found.push_back(op);
    }
    for (const std::size_t input : ops[op].inputs) {
      reached[input] = true;
    }
  }
  return found;
}

} // namespace tensorvigil::detail::graphs
