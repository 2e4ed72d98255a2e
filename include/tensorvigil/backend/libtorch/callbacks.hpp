#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/Parallel.h>
#include <ATen/record_function.h>

#include <tensorvigil/backend/libtorch/backward.hpp>
#include <tensorvigil/backend/libtorch/forward.hpp>

namespace tensorvigil::detail::libtorch {

/// LibTorch's callbacks are plain functions for the whole process, so this is the one place where
/// the library has global state. An op goes to the attachment whose module was
/// used last on its thread, and at first to the latest.
class callbacks {
public:
  static void add(std::shared_ptr<session> watch) {
    registry& all = attached();
    const std::scoped_lock lock(all.mutex);
    if (all.sessions.empty()) {
      all.handle = at::addGlobalCallback(at::RecordFunctionCallback(on_start, on_end)
                                             .needsInputs(true)
                                             .needsOutputs(true)
                                             .scopes({at::RecordScope::FUNCTION}));
    }
    all.sessions.push_back(std::move(watch));
    ++all.version;
  }

  static void remove(const std::shared_ptr<session>& watch) {
    registry& all = attached();
    const std::scoped_lock lock(all.mutex);
    std::erase(all.sessions, watch);
    if (all.sessions.empty()) {
      at::removeCallback(all.handle);
    }
    ++all.version;
  }

private:
  struct registry {
    std::mutex mutex;
    std::vector<std::shared_ptr<session>> sessions;
    std::atomic<std::uint64_t> version{0};
    at::CallbackHandle handle = 0;
  };

  struct thread_state {
    lane thread;
    std::vector<std::shared_ptr<session>> sessions;
    std::uint64_t version = 0;
    op_catalogue catalogue;
    forward_op op;
    const at::RecordFunction* open = nullptr; // the call of `op`
  };

  /// Lasts from the start of a node's evaluation to its end.
  struct node_context : at::ObserverContext {
    node_context(lane& thread, torch::autograd::Node& running) : node(thread, running) {}

    backward_node node;
    mute inner_ops;
  };

  static registry& attached() noexcept {
    static registry all;
    return all;
  }

  static thread_state& own() noexcept {
    thread_local thread_state state;
    return state;
  }

  /// False if nothing is to be reported from this thread now.
  static bool refresh(thread_state& state) {
    registry& all = attached();
    if (state.version != all.version.load(std::memory_order_acquire) && !mute::flag()) {
      const std::scoped_lock lock(all.mutex);
      state.version = all.version;
      state.sessions = all.sessions;
      state.thread.watch = all.sessions.empty() ? nullptr : all.sessions.back();
      state.thread.restart();
    }
    bool wanted = false;
    if (state.thread.watch) {
      state.thread.watch->while_open([&] { wanted = state.thread.wanted().tensors; });
    }
    return wanted;
  }

  /// Turns to the attachment that `owns(session)` something, if there are several.
  static void choose(thread_state& state, const auto& owns) {
    for (std::size_t i = 0; state.sessions.size() > 1 && i < state.sessions.size(); ++i) {
      state.sessions[i]->while_open([&] {
        if (owns(*state.sessions[i])) {
          state.thread.switch_to(state.sessions[i]);
        }
      });
    }
  }

  static bool reads_a_weight(const at::RecordFunction& call, const op_traits& op,
                             const model& module) {
    bool reads = false;
    for (const c10::IValue& argument : inputs_of(call, op.arguments)) {
      for_each_tensor(argument, [&](const at::Tensor& input) {
        reads = reads || module.find(input) != nullptr;
      });
    }
    return reads;
  }

  static bool belongs_to(const torch::autograd::Node& node, const session& watch) {
    if (const at::Tensor* const leaf = backward_node::leaf_of(node)) {
      return watch.model().find(*leaf) != nullptr;
    }
    std::string origin;
    watch.origins.recall(origin, node.thread_id(), node.sequence_nr());
    return !origin.empty();
  }

  static std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& call) {
    // A node may run a backward pass of its own, so nodes are watched even within another.
    if (std::string_view(call.name()).starts_with("autograd::engine::evaluate_function")) {
      const auto running = torch::autograd::get_current_node();
      std::unique_ptr<at::ObserverContext> context;
      if (running && own().open == nullptr && refresh(own())) {
        choose(own(), [&](const session& watch) { return belongs_to(*running, watch); });
        own().thread.watch->while_open([&] {
          own().thread.catch_up();
          context = std::make_unique<node_context>(own().thread, *running);
        });
      }
      return context;
    }
    // The threads that share out one op's work call further ops.
    if (!mute::flag() && !at::in_parallel_region() && refresh(own())) {
      begin_op(own(), call);
    }
    return nullptr;
  }

  static void begin_op(thread_state& state, const at::RecordFunction& call) {
    if (const op_traits* const op = state.catalogue.find(call)) {
      choose(state, [&](const session& watch) { return reads_a_weight(call, *op, watch.model()); });
      state.thread.guarded([&] {
        state.thread.catch_up();
        state.op.begin(state.thread, call, *op);
        state.open = &call;
        if (state.thread.watch->follows_memory()) {
          allocator::own() = {state.thread.watch.get(), state.op.tag(state.thread)};
        }
      });
      mute::flag() = state.open != nullptr;
    }
  }

  static void on_end(const at::RecordFunction& call, at::ObserverContext* context) {
    thread_state& state = own();
    if (context != nullptr) {
      state.thread.guarded([&] { static_cast<node_context*>(context)->node.end(); });
    } else if (state.open == &call) {
      allocator::own() = {};
      state.thread.guarded([&] { state.op.end(state.thread, call); });
      state.op.release();
      state.open = nullptr;
      mute::flag() = false;
    }
  }
};

} // namespace tensorvigil::detail::libtorch
