#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <ggml.h>

#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/options.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::ggml {

/// A node, with what depends on its name and its place in the graph.
struct visited {
  const ggml_tensor* address;
  ggml_op op;
  std::string name;     ///< as in ggml
  std::string site;     ///< unique in the graph
  bool layer;           ///< it is the output of a layer, or of the model
  bool matched;         ///< by the user's pattern
  bool read = false;    ///< its values were probed in this pass
  bool spoiled = false; ///< and some were not finite
};

/// Follows the scheduler through one graph after another, and gives each node a site. The next
/// graph is mostly the same as the last, and then costs one comparison for each node.
class walk {
public:
  explicit walk(const ggml_options& options) : pattern_(options.nodes), prefix_(options.prefix) {}

  [[nodiscard]] const std::string& pattern() const noexcept {
    return pattern_;
  }

  /// The next node begins a graph.
  void restart() noexcept {
    next_ = 0;
  }

  /// Whether the latest node began one.
  [[nodiscard]] bool at_start() const noexcept {
    return next_ == 1;
  }

  /// The result lasts until the next call.
  visited& visit(const ggml_tensor& node) {
    if (!expects(node)) {
      next_ = begins_graph(node) ? 0 : next_;
      if (!expects(node)) {
        forget_rest();
        add(node);
      }
    }
    visited& entry = nodes_[next_++];
    entry.read = entry.spoiled = false;
    return entry;
  }

  /// Null for a leaf, and for any node that has not come up in this graph.
  [[nodiscard]] const visited* find(const ggml_tensor& node) const noexcept {
    const auto found = places_.find(&node);
    return found != places_.end() && found->second < next_ ? &nodes_[found->second] : nullptr;
  }

  /// The site from which an input has its values, or a leaf's name.
  [[nodiscard]] std::string_view name_of(const ggml_tensor& input) const noexcept {
    const ggml_tensor& producer = producer_of(input);
    const visited* entry = find(producer);
    return entry != nullptr ? entry->site : original_name(producer);
  }

private:
  static constexpr std::size_t max_nodes = std::size_t{1} << 17U;

  [[nodiscard]] bool expects(const ggml_tensor& node) const noexcept {
    return next_ < nodes_.size() && nodes_[next_].address == &node && nodes_[next_].op == node.op &&
           nodes_[next_].name == node.name;
  }

  /// The scheduler does not say. But no node comes up twice in one graph, and a graph that is built
  /// anew, elsewhere in memory, begins as the last one did.
  [[nodiscard]] bool begins_graph(const ggml_tensor& node) const {
    return next_ == 0 || next_ == max_nodes || find(node) != nullptr ||
           (node.op == nodes_[0].op && node.name == nodes_[0].name && inputs(node) == opening_);
  }

  [[nodiscard]] static std::string inputs(const ggml_tensor& node) {
    std::string out;
    for (const ggml_tensor* input : inputs_of(node)) {
      if (input != nullptr) {
        append(out,
               {producer_of(*input).op == GGML_OP_NONE ? "leaf " : "node ", input->name, "\n"});
      }
    }
    return out;
  }

  /// Drops the last graph's nodes from where this one departs from it.
  void forget_rest() {
    for (; nodes_.size() > next_; nodes_.pop_back()) {
      places_.erase(nodes_.back().address);
      --uses_[stems_.back()];
      stems_.pop_back();
    }
    if (nodes_.empty()) {
      uses_.clear();
    }
  }

  /// A node with no name is called after its op and the latest node that has one.
  [[nodiscard]] std::string stem_of(const ggml_tensor& node) const {
    if (!is_generic(node.name)) {
      return prefix_ + node.name;
    }
    if (nodes_.empty()) {
      return prefix_ + ggml_op_desc(&node);
    }
    const visited& last = nodes_.back();
    if (!is_generic(last.name)) {
      return last.site + '/' + ggml_op_desc(&node);
    }
    const std::size_t anchor = stems_.back().rfind('/') + 1; // 0 if there is none
    return stems_.back().substr(0, std::max(anchor, prefix_.size())) + ggml_op_desc(&node);
  }

  void add(const ggml_tensor& node) {
    if (nodes_.empty()) {
      opening_ = inputs(node);
    }
    std::string stem = stem_of(node);
    const std::size_t use = ++uses_[stem];
    std::string site = use == 1 ? stem : text({stem, "#", use});
    const bool matched =
        !pattern_.empty() && (matches(pattern_, node.name) || matches(pattern_, site));
    stems_.push_back(std::move(stem));
    places_[&node] = nodes_.size();
    nodes_.push_back({&node, node.op, node.name, std::move(site),
                      ends_a_layer(node.name) || bounds_the_model(node.name), matched});
  }

  std::string pattern_;
  std::string prefix_;
  std::vector<visited> nodes_;
  std::vector<std::string> stems_; // each site without its number
  std::size_t next_ = 0;
  std::string opening_; // the first node's inputs
  std::unordered_map<const ggml_tensor*, std::size_t> places_;
  std::unordered_map<std::string, std::size_t> uses_;
};

} // namespace tensorvigil::detail::ggml
