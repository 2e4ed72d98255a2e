#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/graph_analysis/dot.hpp>
#include <tensorvigil/analyze/graph_analysis/examiner.hpp>
#include <tensorvigil/analyze/graph_analysis/recorder.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Keeps the graph of one step's ops: the first step in which one gave a non-finite value, or else
/// the latest that was sampled.
struct graph_analysis {
  static constexpr auto kind = policy_kind::collector;
  static constexpr auto group = feature_group::computation_graph_analysis;
  static constexpr bool op_details = true;
  static constexpr bool per_scope = true;
  using depends_on = detect::non_finite;

  graph_analysis_config config = {};
  /// A pattern of the names of the ops whose results the program takes. Without it, unused ops can
  /// be found only in an engine that tells when it frees a tensor.
  std::string_view outputs = {};
  std::size_t max_ops = std::size_t{1} << 17U; ///< of a step; later ones are only counted

  [[nodiscard]] std::string_view problem() const noexcept {
    return max_ops != 0 ? "" : "graph_analysis: max_ops must be above 0.";
  }

  class state;
};

class graph_analysis::state {
public:
  explicit state(const graph_analysis& settings)
      : config_(settings.config), outputs_(settings.outputs), max_ops_(settings.max_ops) {}

  void configure(const debug_config& given) {
    off_ = !given.enable_computation_graph_analysis;
    detail::overlay(config_, given.graph_analysis_config);
  }

  /// Call it while no probe runs. Until a step has ended, it is of the one under way.
  [[nodiscard]] graph_result result() const {
    if (off_) {
      return {.notes = {"enable_computation_graph_analysis is off."}};
    }
    const detail::ieee_environment environment;
    const step_graph& kept = shared_->kept;
    const bool ended = kept.fault || (!kept.ops.empty() && !open_.graph.fault);
    const step_graph& chosen = ended ? kept : open_.graph;
    graph_result out = detail::graphs::examiner(chosen).report(config_, outputs_);
    if (!chosen.fault && !shared_->unplaced.empty()) {
      out.notes.push_back(shared_->unplaced);
    }
    return out;
  }

  void on_op(const op_event& event) {
    step_graph& graph = open_.graph;
    if (!event.run.sampled || shared_->kept.fault) {
      return;
    }
    if (graph.ops.size() == max_ops_) {
      ++graph.ops_left_out;
      return;
    }
    if (graph.ops.empty()) {
      graph.scope = event.run.scope;
    }
    graph.step = event.run.step;
    open_.add(event.op, rule_for(event.op.type));
    // A program may probe a tensor before it reports the op.
    if (!graph.fault && !awaited_.empty() && event.op.name == awaited_) {
      graph.fault = graph.ops.size() - 1;
    }
  }

  void on_finding(const finding& found) {
    if ((found.kind != "non_finite" && !found.cause) || shared_->kept.fault || open_.graph.fault) {
      return;
    }
    // Under a loss scaler, a gradient is judged once its step has ended.
    step_graph& kept = shared_->kept;
    const bool late =
        open_.graph.ops.empty() && kept.step == found.step && kept.scope == found.scope;
    step_graph& graph = late ? kept : open_.graph;
    // Names repeat, so past `max_ops` a match may be an earlier op that was sound.
    for (std::size_t op = graph.ops_left_out == 0 ? graph.ops.size() : 0; op-- > 0;) {
      if (is_site_of(graph.ops[op].name, found.site)) {
        graph.fault = op;
        return;
      }
    }
    awaited_ = found.site;
    if (shared_->unplaced.empty()) {
      shared_->unplaced = detail::text({"The fault at ", detail::quoted{found.site}, " in step ",
                                        found.step, " is at no op that was recorded."});
    }
  }

  void on_step(const step_event& /*event*/) {
    stepped_ = true;
    close();
  }

  /// A request need not end its only step. What runs after the last of several is no step.
  void on_end(const end_event& event) {
    if (event.run.scope && (!stepped_ || open_.graph.fault)) {
      close();
    }
  }

private:
  using step_graph = detail::graphs::step_graph;

  /// Each request builds its own graph, and all share this. The pipeline's lock guards it.
  struct common {
    step_graph kept;
    std::string unplaced;
    detail::name_table<detail::graphs::op_rule> rules;
  };

  /// LibTorch calls an op's other outputs "op:1", and a bad input "op.input".
  static bool is_site_of(std::string_view op, std::string_view site) noexcept {
    return site.starts_with(op) && matches("|.input|:?|:??", site.substr(op.size()));
  }

  detail::graphs::op_rule rule_for(std::string_view type) {
    if (const auto* const known = shared_->rules.find(type)) {
      return *known;
    }
    const detail::graphs::op_rule rule = detail::graphs::rule_for(type);
    if (auto* const place = shared_->rules.find_or_add(type)) {
      *place = rule;
    }
    return rule;
  }

  void close() {
    awaited_.clear();
    if (!open_.graph.ops.empty()) {
      if (!shared_->kept.fault) {
        shared_->kept = std::move(open_.graph);
      }
      open_ = {};
    }
  }

  graph_analysis_config config_;
  std::string outputs_;
  std::size_t max_ops_;
  detail::graphs::recorder open_;
  bool off_ = false;
  bool stepped_ = false;
  std::string awaited_; // the site of a fault that no op has accounted for
  std::shared_ptr<common> shared_ = std::make_shared<common>();
};

} // namespace tensorvigil
