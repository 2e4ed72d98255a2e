#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/backend/onnxruntime/layers.hpp>
#include <tensorvigil/backend/onnxruntime/op_types.hpp>
#include <tensorvigil/backend/onnxruntime/options.hpp>
#include <tensorvigil/backend/onnxruntime/weights.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/io/onnx/graph.hpp>

namespace tensorvigil::detail::onnxruntime {

/// Something that a site is computed from. It is `carried` if a mask would survive the way.
template <class What>
struct upstream {
  What what;
  bool carried;
};

/// What a node reads. It is neither watched nor stored if an unwatched node made it, and both if it
/// is an input with a default, as every weight is before IR version 4.
struct planned_argument {
  std::string name;
  std::optional<std::size_t> site;
  std::shared_ptr<const stored_value> stored;
};

/// An input of the model, or a watched output of a node.
struct planned_site {
  std::string name = {};
  std::string value = {}; ///< as the engine knows it
  std::string type = {};  ///< of the op; empty for an input
  bool intermediate = false;
  bool inputs_known = true; ///< nothing unwatched lies between it and what follows here
  std::vector<upstream<std::size_t>> sources = {};
  std::vector<upstream<ops::operand>> stored = {}; ///< only masks and bad weights
  std::vector<planned_argument> arguments = {};    ///< of its own node, in order
  bool absorbs = false;                            ///< as in `hints`

  [[nodiscard]] bool is_input() const noexcept {
    return type.empty();
  }
};

/// What is watched of a model. It does not refer to the model's bytes.
struct plan {
  std::vector<planned_site> sites = {}; ///< in topological order
  std::vector<std::string> subgraphs = {};
  bool pattern_matched = false;
};

class planner {
public:
  planner(const onnx::graph& model, const weight_survey& weights,
          const onnxruntime_options& options)
      : weights_(weights), pattern_(options.nodes), prefix_(options.prefix),
        layers_(layer_outputs(model)), outputs_(model.outputs.begin(), model.outputs.end()) {
    for (const std::string_view input : model.inputs) {
      add({.name = unique(input), .value = std::string(input)}, input);
    }
    for (const onnx::node& op : model.nodes) {
      visit(op);
    }
  }

  [[nodiscard]] plan take() && noexcept {
    return std::move(plan_);
  }

private:
  void visit(const onnx::node& op) {
    if (op.outputs.empty() || op.type == "Constant") {
      return;
    }
    // Every node takes its name, watched or not, so that names do not depend on the options.
    const std::string name = unique(op.name.empty() ? op.outputs.front() : op.name);
    const bool matched =
        !pattern_.empty() && (matches(pattern_, name) || matches(pattern_, op.type));
    plan_.pattern_matched = plan_.pattern_matched || matched;
    // A fused Relu turns NaN into 0, so a bad weight might never show in its layer's output.
    const bool suspect = weights_.is_bad(op.outputs.front()) ||
                         std::ranges::any_of(op.inputs, [&](std::string_view input) {
                           return !makers_.contains(input) && weights_.is_bad(input);
                         });
    for (std::size_t index = 0; index < op.outputs.size(); ++index) {
      const std::string_view value = op.outputs[index];
      const std::string output_name = index == 0 ? name : unique(text({name, ":", index}));
      const bool layer = layers_.contains(value);
      const bool output = outputs_.contains(value);
      if (!value.empty() && (output || matched || suspect || (layer && pattern_.empty()))) {
        planned_site site{output_name, std::string(value), std::string(op.type), !layer && !output};
        trace_back(op, site);
        list_arguments(op, site);
        add(std::move(site), value);
      }
      makers_.emplace(value, &op);
    }
    for (const std::string_view attribute : op.subgraphs) {
      plan_.subgraphs.push_back(text({prefix_, name, "/", attribute, " (subgraph)"}));
    }
  }

  /// Walks up through the unwatched nodes, as far as the watched and the stored values.
  void trace_back(const onnx::node& last, planned_site& site) const {
    std::vector<upstream<const onnx::node*>> pending = {{&last, true}};
    std::set<std::pair<std::string_view, bool>> seen;
    while (!pending.empty()) {
      const onnx::node& op = *pending.back().what;
      const bool carried = pending.back().carried && carries_masks(op.type);
      pending.pop_back();
      note_stored(op.outputs.front(), carried, site);
      for (const std::string_view input : op.inputs) {
        if (!seen.emplace(input, carried).second) {
          continue;
        }
        const auto watched = site_of_.find(input);
        const auto maker = makers_.find(input);
        if (watched != site_of_.end()) {
          site.sources.push_back({watched->second, carried});
        }
        if (maker == makers_.end()) {
          const bool known = note_stored(input, carried, site) || watched != site_of_.end();
          site.inputs_known = site.inputs_known && known;
        } else if (watched == site_of_.end() && !reads_only_shape(maker->second->type)) {
          site.inputs_known = false;
          pending.push_back({maker->second, carried});
        }
      }
    }
  }

  void list_arguments(const onnx::node& op, planned_site& site) const {
    for (const std::string_view input : op.inputs) {
      const auto watched = site_of_.find(input);
      if (watched != site_of_.end()) {
        site.arguments.push_back(
            {plan_.sites[watched->second].name, watched->second, weights_.stored(input)});
      } else {
        site.arguments.push_back({std::string(input), std::nullopt, weights_.stored(input)});
      }
    }
    site.absorbs = site.inputs_known && ops::family_of(op.type) == ops::family::row_norm;
  }

  bool note_stored(std::string_view value, bool carried, planned_site& site) const {
    const std::vector<ops::operand>* noted = weights_.find(value);
    if (noted == nullptr) {
      return false;
    }
    for (const ops::operand& each : *noted) {
      site.stored.push_back({each, carried});
    }
    return true;
  }

  void add(planned_site site, std::string_view value) {
    site.name.insert(0, prefix_);
    site_of_.emplace(value, plan_.sites.size());
    plan_.sites.push_back(std::move(site));
  }

  /// "add", then "add#2".
  std::string unique(std::string_view wanted) {
    std::string name(wanted);
    std::size_t& uses = uses_[name];
    while (!names_.insert(name).second) {
      name = text({wanted, "#", ++uses + 1});
    }
    return name;
  }

  const weight_survey& weights_;
  std::string_view pattern_;
  std::string_view prefix_;
  std::unordered_set<std::string_view> layers_;
  std::unordered_set<std::string_view> outputs_;
  std::unordered_map<std::string_view, const onnx::node*> makers_;
  std::unordered_map<std::string_view, std::size_t> site_of_;
  std::unordered_set<std::string> names_;
  std::unordered_map<std::string, std::size_t> uses_;
  plan plan_;
};

} // namespace tensorvigil::detail::onnxruntime
