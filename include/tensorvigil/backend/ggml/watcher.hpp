#pragma once

#include <atomic>
#include <exception>
#include <thread>
#include <utility>

#include <ggml.h>

#include <tensorvigil/backend/ggml/audit.hpp>
#include <tensorvigil/backend/ggml/inquest.hpp>
#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/options.hpp>
#include <tensorvigil/backend/ggml/selection.hpp>
#include <tensorvigil/backend/ggml/stopwatch.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/core/step_hook.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::ggml {

/// Turns one scheduler's questions into probes.
class watcher {
public:
  watcher(probe debug, engine which, const ggml_options& options)
      : graph_(options), selection_(which, options.nodes), audit_(graph_, options.audit_period),
        pipeline_(*this, debug) {}

  /// Sends the graphs to a pipeline or a request for as long as it exists.
  class route final : step_hook {
  public:
    route(watcher& owner, probe target)
        : owner_(owner), target_(target), before_(owner.switch_to(target)),
          thrown_before_(std::exchange(owner.thrown_, nullptr)) {
      target_.add_hook(*this);
    }

    route(const route&) = delete;
    route& operator=(const route&) = delete;

    ~route() override {
      target_.remove_hook(*this);
      owner_.switch_to(before_);
      owner_.thrown_ = thrown_before_;
    }

  private:
    /// Other threads may end the pipeline's steps while this scheduler is in the middle of a graph.
    verdict before_end(step_outcome /*outcome*/) override {
      if (owner_.thread_.load(std::memory_order_relaxed) == std::this_thread::get_id()) {
        owner_.finish();
      }
      return {};
    }

    watcher& owner_;
    probe target_;
    probe before_;
    std::exception_ptr thrown_before_; // one request's exception is not for another
  };

  /// Whether to cut the graph after this node and `observe` it.
  bool ask(const ggml_tensor& node) noexcept {
    bool wanted = false;
    if (interest_.tensors) {
      shielded([&] { wanted = !still_halted() && consider(node); });
    }
    return wanted;
  }

  void observe(const ggml_tensor& node) noexcept {
    shielded([&] {
      if (timed_) {
        stopwatch_.report(target_, node, *entry_, graph_, interest_.op_details);
      }
      if (audited_) {
        halted_ = audit_.check(target_, node).stop;
      }
      if (entry_->read) {
        halted_ = send(node).stop;
      }
      if (spoils_) {
        halted_ = target_
                      .activation(original_name(*node.view_src), source(node.view_src),
                                  {.expected = expect::negative_infinity, .intermediate = true})
                      .stop;
      }
      if (timed_) {
        stopwatch_.restart();
      }
    });
  }

  /// Whether the graph should end here.
  [[nodiscard]] bool halted() const noexcept {
    return halted_;
  }

  /// Call this between graphs, from C++. It throws what an action threw inside the last one.
  void finish() {
    thread_.store({}, std::memory_order_relaxed);
    graph_.restart();
    if (std::exchange(asked_, false) && !matched_ && !graph_.pattern().empty()) {
      // A pattern that matches nothing must not pass for a clean run.
      target_.activation(graph_.pattern(), unreadable{view_error::no_values});
    }
    if (thrown_) {
      std::rethrow_exception(std::exchange(thrown_, nullptr));
    }
  }

private:
  probe switch_to(probe target) noexcept {
    graph_.restart();
    interest_ = target.interest();
    halted_ = asked_ = false;
    return std::exchange(target_, target);
  }

  /// ggml is C, which no exception may cross.
  template <class Work>
  void shielded(const Work& work) noexcept {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    try {
      work();
    } catch (...) {
      thrown_ = std::current_exception();
      halted_ = true;
    }
#else
    work();
#endif
  }

  bool still_halted() {
    if (halted_) {
      thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
      graph_.restart();
      halted_ = thrown_ || target_.status().stop;
    }
    return halted_;
  }

  void begin_graph() {
    thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    halted_ = thrown_ || target_.status().stop;
    asked_ = asked_ || !halted_;
    stopwatch_.begin_graph();
    audit_.begin_graph();
  }

  bool consider(const ggml_tensor& node) {
    const node_kind kind = kind_of(node);
    if (kind == node_kind::idle) {
      return false;
    }
    visited& entry = graph_.visit(node);
    if (graph_.at_start()) {
      begin_graph();
    }
    const bool wanted = selection_.wants(node, kind, entry);
    matched_ = matched_ || entry.matched;
    if (halted_ || ggml_is_empty(&node)) {
      return false;
    }
    if (wanted || kind != node_kind::alias) {
      stopwatch_.count();
    }
    // A patch has no values to judge. It is cut only so that the next op's time is its own.
    entry.read = wanted && kind != node_kind::patch;
    if (entry.read) {
      inquest_.open(node, entry);
    }
    timed_ = wanted && interest_.ops;
    if (timed_) {
      stopwatch_.start();
    }
    audited_ = audit_.wants(node);
    entry_ = &entry;
    // While values are bad, so is the cache that they go to: later steps are traced back by that.
    spoils_ = wanted && kind == node_kind::patch && is_cache(node) &&
              inquest_.is_spoiled(*node.src[node.op == GGML_OP_SET ? 1 : 0]);
    return entry.read || timed_ || audited_ || spoils_;
  }

  verdict send(const ggml_tensor& node) {
    const ggml_tensor written = written_part(node);
    const source values(&written);
    return target_.activation(entry_->site, values,
                              {.intermediate = !selection_.is_output(node, *entry_),
                               .absorbs = may_absorb(node),
                               .explainer = &inquest_});
  }

  walk graph_;
  selection selection_;
  inquest inquest_{graph_};
  audit audit_;
  stopwatch stopwatch_;

  const visited* entry_ = nullptr; // of the node that was last asked about
  bool timed_ = false;
  bool audited_ = false;
  bool spoils_ = false;

  probe target_;
  interest interest_;
  bool halted_ = false;
  bool asked_ = false;   // about a graph, since the last `finish`
  bool matched_ = false; // the pattern has fitted some node
  std::exception_ptr thrown_;
  std::atomic<std::thread::id> thread_; // that ran those graphs
  route pipeline_;
};

} // namespace tensorvigil::detail::ggml
