#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <tensorvigil/analyze/graph_analysis/flops.hpp>
#include <tensorvigil/analyze/graph_analysis/signature.hpp>
#include <tensorvigil/analyze/graph_analysis/signature_table.hpp>
#include <tensorvigil/analyze/graph_analysis/step_graph.hpp>
#include <tensorvigil/core/command.hpp>

namespace tensorvigil::detail::graphs {

/// Builds one step's graph, in constant time for each tensor of each op. A tensor is known by its
/// storage, or failing that by the latest op of its name.
class recorder {
public:
  step_graph graph;

  void add(const op_info& given, op_rule rule) {
    now_ = graph.ops.size();
    graph.ops.push_back({.name = std::string(given.name),
                         .type = std::string(given.type),
                         .nanoseconds = given.nanoseconds});
    graph.facts.emplace_back();
    if (given.details != nullptr && given.details->inputs.size() == given.inputs.size()) {
      add_in_detail(given, *given.details, rule);
    } else {
      add_by_name(given);
    }
    std::vector<std::size_t>& inputs = graph.ops.back().inputs;
    std::erase_if(inputs, [&](std::size_t each) { return each >= now_; });
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  }

private:
  /// Where a tensor lies, and the op that gave it.
  struct source {
    std::size_t buffer = no_op;
    std::size_t op = no_op;
  };

  template <class T>
  using table = std::unordered_map<std::uint64_t, T>;

  static std::uint64_t key_of(std::string_view name) noexcept {
    return signature().add(name).value();
  }

  void add_by_name(const op_info& given) {
    ++graph.undetailed;
    graph.mismatched += given.details != nullptr ? 1 : 0;
    for (const std::string_view name : given.inputs) {
      if (const source* const found = by_name_.find(key_of(name))) {
        read(*found);
      }
    }
    by_name_.find_or_add(key_of(given.name)) = {no_op, now_};
  }

  void add_in_detail(const op_info& given, const op_details& op, op_rule rule) {
    note_freed(op);
    // A backward pass adds to gradients with no op to show for it.
    passes_ += op.backward ? 1 : 0;
    signature task;
    task.add(given.type).add(op.attributes).add(passes_).add(op.records_gradient ? 1U : 0U);
    bool identified = true;
    bool made_here = false;
    bool only_weights = !op.inputs.empty();
    read_.clear();
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      const source from = source_of(op.inputs[i], given.inputs[i], op.backward);
      read(from);
      read_.push_back(from.buffer);
      const buffer& held = graph.buffers[from.buffer];
      task.add(held.contents).add(op.inputs[i]);
      identified = identified && op.inputs[i].storage != 0;
      made_here = made_here || held.made != no_op;
      only_weights = only_weights && held.weight;
    }
    const bool writes = add_outputs(given.name, op);
    op_facts& facts = graph.facts.back();
    facts.pure = rule.pure && !writes && !op.backward && !op.outputs.empty();
    // The program may have refilled an input through a pointer, so that alone proves no repeat.
    if (facts.pure && facts.buffers != 0 && identified && (made_here || only_weights)) {
      note_task(task);
    }
    add_work(op,
             facts.buffers == 0 && !writes && !op.outputs.empty() ? formula::none : rule.formula);
    link_nodes(op);
  }

  void note_freed(const op_details& op) {
    graph.knows_ends = graph.knows_ends || op.freed.has_value();
    for (const std::uintptr_t storage : op.freed.value_or(std::span<const std::uintptr_t>())) {
      if (const auto entry = by_storage_.extract(storage)) {
        graph.buffers[entry.mapped()].freed = now_;
      }
    }
  }

  std::size_t add_buffer(const op_tensor& tensor, std::size_t made) {
    const std::size_t index = graph.buffers.size();
    const std::uint64_t bytes = tensor.storage_bytes.value_or(bytes_of(tensor));
    graph.buffers.push_back({.bytes = bytes, .contents = ++serial_, .made = made, .written = made});
    graph.ops.back().bytes_made += made == now_ ? bytes : 0;
    if (tensor.storage != 0) {
      graph.knows_storage = true;
      by_storage_[tensor.storage] = index;
    }
    return index;
  }

  source source_of(const op_tensor& tensor, std::string_view name, bool backward) {
    const bool by_name = tensor.storage == 0 || graph.undetailed != 0;
    const source* const named = by_name ? by_name_.find(key_of(name)) : nullptr;
    source from = named != nullptr ? *named : source{};
    // After an op that came without details, an address may be that of an earlier storage.
    const bool hidden = from.op != no_op && from.buffer == no_op;
    const auto stored = hidden ? by_storage_.end() : by_storage_.find(tensor.storage);
    if (stored != by_storage_.end()) {
      const std::size_t* const view = views_.find(view_key(stored->second, tensor));
      from = {stored->second, view != nullptr ? *view : graph.buffers[stored->second].written};
    } else if (hidden || (tensor.storage == 0 && from.buffer == no_op)) {
      from.buffer = add_buffer(tensor, from.op);
      by_name_.find_or_add(key_of(name)) = from;
    } else if (tensor.storage != 0) {
      // A gradient that no op gave is a sum, which the engine has just made.
      from = {add_buffer(tensor, backward ? now_ : no_op), no_op};
    }
    buffer& held = graph.buffers[from.buffer];
    held.weight = held.weight || tensor.kind == input_kind::weight;
    return from;
  }

  void read(source from) {
    graph.ops.back().inputs.push_back(from.op);
    if (from.buffer != no_op) {
      graph.buffers[from.buffer].last_read = now_;
    }
  }

  /// A write changes the key, so that no view hides it from the view's readers.
  [[nodiscard]] std::uint64_t view_key(std::size_t index, const op_tensor& tensor) const noexcept {
    return signature().add(index).add(graph.buffers[index].contents).add(tensor).value();
  }

  void write(std::size_t index) {
    graph.ops.back().inputs.push_back(graph.buffers[index].written);
    graph.buffers[index].written = now_;
    graph.buffers[index].contents = ++serial_;
  }

  /// Whether it wrote to a storage that was there before.
  bool add_outputs(std::string_view name, const op_details& op) {
    bool writes = false;
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      if (op.inputs[i].written) {
        write(read_[i]);
        writes = true;
      }
    }
    op_facts& facts = graph.facts.back();
    facts.first_buffer = graph.buffers.size();
    for (const op_tensor& output : op.outputs) {
      const auto stored = by_storage_.find(output.storage);
      const bool known = stored != by_storage_.end();
      std::size_t index = known ? stored->second : no_op;
      if (known && (graph.buffers[index].last_read == now_ || graph.buffers[index].made == now_)) {
        views_.find_or_add(view_key(index, output)) = now_;
        facts.viewed = index;
      } else if (output.kind == input_kind::cache) {
        index = known ? index : add_buffer(output, no_op);
        write(index);
        writes = true;
      } else {
        index = add_buffer(output, now_); // a known address has been freed, and is used again
      }
      if (&output == op.outputs.data()) {
        by_name_.find_or_add(key_of(name)) = {index, now_};
      }
    }
    facts.buffers = graph.buffers.size() - facts.first_buffer;
    return writes;
  }

  void note_task(signature task) {
    op_facts& facts = graph.facts.back();
    const std::size_t first = tasks_.find_or_add(task.value(), now_);
    facts.repeats = first != now_ ? first : no_op;
    for (std::size_t i = 0; i < facts.buffers; ++i) {
      graph.buffers[facts.first_buffer + i].contents = task.add(i).value();
    }
  }

  void add_work(const op_details& op, formula which) {
    const auto forward = backward_work_.find(op.first_node);
    const work done =
        flop_counter(op, forward != backward_work_.end() ? std::optional(forward->second)
                                                         : std::nullopt)
            .count(which);
    constexpr std::uint64_t most_nodes = 64;
    for (std::uint64_t i = 0; done.backward > 0 && i < std::min(op.node_count, most_nodes); ++i) {
      backward_work_[op.first_node + i] = done.backward;
    }
    graph_op& own = graph.ops.back();
    own.flops = done.flops;
    own.is_product = which >= formula::product;
    own.backward = op.backward;
    for (const auto& side : {op.inputs, op.outputs}) {
      for (const op_tensor& each : side) {
        own.bytes_moved += bytes_of(each);
      }
    }
  }

  /// Storages cannot show all that went into a sum of gradients.
  void link_nodes(const op_details& op) {
    if (!op.backward) {
      return;
    }
    if (const auto waiting = senders_.extract(op.first_node)) {
      std::vector<std::size_t>& inputs = graph.ops.back().inputs;
      inputs.insert(inputs.end(), waiting.mapped().begin(), waiting.mapped().end());
    }
    for (const op_tensor& output : op.outputs) {
      if (output.next_node != 0) {
        senders_[output.next_node].push_back(now_);
      }
    }
  }

  std::size_t now_ = 0;
  std::uint64_t serial_ = 0;
  std::uint64_t passes_ = 0;
  std::vector<std::size_t> read_; // the buffer of each input
  table<std::size_t> by_storage_;
  signature_table<source> by_name_;
  signature_table<std::size_t> views_;      // the op that made each
  signature_table<std::size_t> tasks_;      // the first op with each signature
  table<double> backward_work_;             // by node
  table<std::vector<std::size_t>> senders_; // of gradients, by the node that awaits them
};

} // namespace tensorvigil::detail::graphs
