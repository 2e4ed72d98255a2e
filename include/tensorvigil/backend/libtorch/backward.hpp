#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include <tensorvigil/backend/libtorch/lane.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail::libtorch {

/// One node of a backward pass. It is judged by what it gives, since many a formula divides by zero
/// and then masks the result.
class backward_node {
public:
  using gradients = torch::autograd::variable_list;

  backward_node(lane& thread, torch::autograd::Node& node)
      : thread_(thread), node_(node), leaf_(leaf_of(node)), outer_(std::exchange(running(), this)),
        began_(thread.wanted().ops ? steady_clock() : 0) {
    if (leaf_ == nullptr) {
      hook::install(node);
    }
    if (thread.watch->follows_memory()) {
      const parameter* const weight =
          leaf_ != nullptr ? thread.watch->model().find(*leaf_) : nullptr;
      owner_ = weight != nullptr ? weight->name : name_after(origin(), node.name());
      allocator::own() = {thread.watch.get(), {owner_, memory_category::gradients}};
    }
  }

  backward_node(const backward_node&) = delete;
  backward_node& operator=(const backward_node&) = delete;

  ~backward_node() {
    running() = outer_;
    allocator::own() = outer_work_;
  }

  /// The tensor whose gradient the node adds to, or null.
  static const at::Tensor* leaf_of(const torch::autograd::Node& node) noexcept {
    const auto* const accumulator = dynamic_cast<const torch::autograd::AccumulateGrad*>(&node);
    return accumulator != nullptr ? &accumulator->variable : nullptr;
  }

  void end() {
    thread_.names.restart();
    thread_.layers.end_pass();
    thread_.after_backward = true;
    if (leaf_ != nullptr && route::current() == nullptr) {
      thread_.watch->record_gradient(*leaf_);
    }
  }

private:
  /// The callbacks are given no node's results, but a hook is. Several threads may run one node at
  /// once, so it is added before any of them does, has no state, and stays.
  struct hook : torch::autograd::FunctionPostHook {
    static void install(torch::autograd::Node& node) {
      static std::mutex installing;
      const std::scoped_lock lock(installing);
      const auto is_ours = [](const auto& each) {
        return dynamic_cast<hook*>(each.get()) != nullptr;
      };
      if (std::ranges::none_of(node.post_hooks(), is_ours)) {
        node.add_post_hook(std::make_unique<hook>());
      }
    }

    gradients operator()(const gradients& given, const gradients& received) override {
      if (backward_node* const own = running()) {
        own->thread_.guarded([&] { own->check(given, received); });
      }
      return given;
    }
  };

  static backward_node*& running() noexcept {
    thread_local backward_node* innermost = nullptr;
    return innermost;
  }

  /// Its forward op. Empty if that is not known.
  [[nodiscard]] std::string origin() const {
    std::string name;
    thread_.watch->origins.recall(name, node_.thread_id(), node_.sequence_nr());
    return name;
  }

  static std::string name_after(const std::string& origin, const std::string& type) {
    return origin.empty() ? type : text({origin, ".", type});
  }

  void check(const gradients& given, const gradients& received) {
    const std::uint64_t ended = began_ != 0 ? steady_clock() : 0;
    const std::string origin = this->origin();
    const std::string type = node_.name();
    const std::string name = name_after(origin, type);
    const std::vector<c10::IValue> arguments(received.begin(), received.end());
    report done{
        name,
        {.type = type, .arguments = arguments, .forward_op = origin.empty() ? type : origin},
        role::gradient};
    if (began_ != 0) {
      const bool wanted = thread_.wanted().op_details;
      std::vector<std::uint64_t> next(wanted ? node_.next_edges().size() : 0);
      for (std::size_t i = 0; i < next.size(); ++i) {
        next[i] = number_of(node_.next_edge(i).function.get());
      }
      done.nodes = {number_of(&node_), 1, next};
      thread_.tell(done,
                   std::vector<c10::IValue>(given.begin(), wanted ? given.end() : given.begin()),
                   began_, ended);
      done.nodes = {};
    }
    for (std::size_t index = 0; index < given.size(); ++index) {
      const at::Tensor& output = given[index];
      if (output.defined() && !is_passed_on(output, received)) {
        thread_.check(done, output, index);
      }
      if (output.defined() && began_ != 0) {
        thread_.made(output, name);
      }
    }
  }

  /// 0 for what is no op.
  static std::uint64_t number_of(const torch::autograd::Node* node) noexcept {
    return node == nullptr || leaf_of(*node) != nullptr
               ? 0
               : node_origins::key(node->thread_id(), node->sequence_nr());
  }

  /// A view of what it received has been checked already.
  static bool is_passed_on(const at::Tensor& output, const gradients& received) {
    return output.is_sparse() || std::ranges::any_of(received, [&](const at::Tensor& input) {
             return input.defined() && input.has_storage() && output.has_storage() &&
                    output.is_alias_of(input);
           });
  }

  lane& thread_;
  torch::autograd::Node& node_;
  const at::Tensor* leaf_;
  backward_node* outer_;
  std::uint64_t began_;
  std::string owner_; // of what it allocates
  allocator::work outer_work_ = allocator::own();
};

} // namespace tensorvigil::detail::libtorch
