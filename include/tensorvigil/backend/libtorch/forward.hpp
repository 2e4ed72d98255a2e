#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>

#include <tensorvigil/backend/libtorch/call_inputs.hpp>
#include <tensorvigil/backend/libtorch/lane.hpp>
#include <tensorvigil/backend/libtorch/op_traits.hpp>
#include <tensorvigil/backend/libtorch/whole_numbers.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail::libtorch {

/// One op, as the program called it. The ops that it is made of are not looked at: they hold masks
/// and unwritten memory of its own.
class forward_op {
public:
  /// The arguments can be had only now.
  void begin(lane& thread, const at::RecordFunction& call, const op_traits& op) {
    op_ = &op;
    const std::span<const c10::IValue> given = inputs_of(call, op.arguments);
    arguments_.assign(given.begin(), given.end());
    if (thread.after_backward && begins_a_pass()) {
      thread.restart();
    }
    const parameter* const weight = note_arguments(thread);
    if (weight != nullptr && op.nature == op_nature::mixes && !matches("*norm*", op.type)) {
      convolved_ = op.type.find("conv") != std::string::npos;
    }
    if (route::current() != nullptr && matches("t|transpose*|permute|swap*|move*", op.type) &&
        weight == nullptr) {
      route::current()->note_reordering();
    }
    thread.names.name(name_, op, weight, thread.watch->prefix());
    note_overwritten(thread);
    // A custom function makes its node, and then runs ops: it is named after the first.
    const std::uint64_t next_node = at::sequence_number::peek();
    first_node_ = next_node - first_node_ == 1 ? first_node_ : next_node;
    began_ = thread.wanted().ops ? steady_clock() : 0;
  }

  void end(lane& thread, const at::RecordFunction& call) {
    const std::uint64_t ended = began_ != 0 ? steady_clock() : 0;
    const std::uint64_t next_node = at::sequence_number::peek();
    const node_links nodes{node_origins::key(call.threadId(), first_node_),
                           next_node - first_node_};
    if (nodes.count != 0) {
      thread.watch->origins.remember(call.threadId(), first_node_, next_node, name_);
      first_node_ = next_node;
    }
    if (call.outputs().size() < op_->returns) {
      return; // it threw
    }
    const auto returned = std::span(call.outputs()).last(op_->returns);
    outputs_.assign(returned.begin(), returned.end());
    const bool whole = whole_numbers_.account_for(arguments_) || op_->type == "arange";
    const report done{name_,
                      {.type = op_->type,
                       .carries = op_->nature != op_nature::mixes,
                       .arguments = arguments_,
                       .op = op_,
                       .overwritten = overwritten_ ? &*overwritten_ : nullptr,
                       .overwritten_at = overwritten_at_},
                      thread.after_backward ? role::gradient : role::activation,
                      {.expected = whole && op_->family == ops::family::log
                                       ? expect::negative_infinity
                                       : expect::nothing,
                       .intermediate = true,
                       .absorbs = may_absorb(thread)},
                      nodes};
    if (began_ != 0) {
      thread.tell(done, outputs_, began_, ended);
    }
    for (const std::size_t position : op_->written) {
      c10::IValue written = std::exchange(arguments_.at(position), {});
      const auto is_written = [&](const c10::IValue& each) { return same_tensor(each, written); };
      std::ranges::replace_if(arguments_, is_written, c10::IValue());
      if (op_->returns == 0) {
        outputs_.push_back(std::move(written));
      }
    }
    std::size_t index = 0;
    for (const c10::IValue& each : outputs_) {
      for_each_tensor(each, [&](const at::Tensor& output) {
        whole_numbers_.note(output, whole);
        if (computes(output)) {
          thread.check(as_layer(thread, done, output), output, index++);
        } else if (!op_->written.empty()) {
          thread.check_buffer(output);
        }
        if (began_ != 0) {
          thread.made(output, name_);
        }
      });
    }
  }

  /// For what it allocates. An op that reads no tensor makes data, and one that follows a backward
  /// pass is the optimiser's.
  [[nodiscard]] memory_tag tag(const lane& thread) const {
    const auto has_tensor = [](const c10::IValue& each) {
      return each.isTensor() || each.isTensorList();
    };
    const bool layer = !thread.after_backward && std::ranges::any_of(arguments_, has_tensor);
    return {name_, layer ? memory_category::activations : memory_category::tensor};
  }

  /// Lets go of the tensors, so that they live no longer than they would unwatched.
  void release() noexcept {
    arguments_.clear();
    outputs_.clear();
  }

private:
  /// The optimiser reads weights too, but neither records gradients nor applies a layer.
  [[nodiscard]] bool begins_a_pass() const {
    bool differentiable = false;
    for (const c10::IValue& argument : arguments_) {
      for_each_tensor(argument, [&](const at::Tensor& input) {
        differentiable = differentiable || input.requires_grad();
      });
    }
    return differentiable && (at::GradMode::is_enabled() || op_->nature == op_nature::mixes);
  }

  /// Gives the first parameter among them, or null.
  const parameter* note_arguments(lane& thread) const {
    session& watch = *thread.watch;
    const bool forward = !thread.after_backward && op_->written.empty();
    const parameter* first = nullptr;
    for (const c10::IValue& argument : arguments_) {
      if (argument.isDouble() && op_->nature == op_nature::moves &&
          !is_finite(argument.toDouble())) {
        watch.has_masks = true;
        if (classify(argument.toDouble()) == float_class::positive_infinity) {
          watch.has_positive_masks = true;
        }
      }
      for_each_tensor(argument, [&](const at::Tensor& input) {
        const parameter* const weight = watch.model().find(input);
        if (weight != nullptr && forward) {
          watch.note_use(*weight, route::current() == nullptr);
        }
        first = first != nullptr ? first : weight;
      });
    }
    if (first != nullptr && forward) {
      thread.layers.note(watch.model(), *first);
    }
    return first;
  }

  /// An op in place destroys the evidence: whether its input was a mask, or bad already.
  void note_overwritten(const lane& thread) {
    overwritten_.reset();
    overwritten_at_.reset();
    if (op_->written.empty() || op_->nature < op_nature::carries || thread.after_backward) {
      return;
    }
    const c10::IValue& target = arguments_.at(op_->written[0]);
    const auto is_target = [&](const c10::IValue& each) { return same_tensor(each, target); };
    const auto read =
        static_cast<std::size_t>(std::ranges::find_if(arguments_, is_target) - arguments_.begin());
    if ((read != 0 && read >= op_->written[0]) || !target.isTensor()) {
      return;
    }
    overwritten_at_ = read;
    if (target.toTensor().is_floating_point() &&
        measure<need::non_finite>(thread.watch->read(target.toTensor())).non_finite.total() != 0) {
      overwritten_ = examine(*thread.watch, target.toTensor(), op_->argument_names[read]);
    }
  }

  /// Any infinity but a mask's was reported where it was made, so a model without masks is spared
  /// the reading of inputs.
  [[nodiscard]] bool may_absorb(const lane& thread) const noexcept {
    return op_->family == ops::family::row_norm ||
           (op_->family == ops::family::saturating && thread.watch->has_masks);
  }

  static bool same_tensor(const c10::IValue& a, const c10::IValue& b) noexcept {
    return a.isTensor() && b.isTensor() && a.toTensor().is_same(b.toTensor());
  }

  /// A copy from a device that does not block has not yet reached the host.
  [[nodiscard]] bool is_under_way(const at::Tensor& input, const at::Tensor& output) const {
    const auto flag = static_cast<std::size_t>(
        std::ranges::find(op_->argument_names, "non_blocking") - op_->argument_names.begin());
    return output.is_cpu() && !input.is_cpu() && flag < arguments_.size() &&
           arguments_[flag].toBool();
  }

  /// A cast does only if the dtype changes.
  [[nodiscard]] bool computes(const at::Tensor& output) const {
    bool changed = false;
    for (std::size_t i = 0; op_->nature == op_nature::casts && i < arguments_.size(); ++i) {
      for_each_tensor(arguments_[i], [&](const at::Tensor& input) {
        changed = changed ||
                  (input.scalar_type() != output.scalar_type() && !is_under_way(input, output));
      });
    }
    return changed || op_->nature >= op_nature::carries;
  }

  /// The units of a hidden layer can be judged.
  [[nodiscard]] report as_layer(lane& thread, report done, const at::Tensor& output) const {
    if (op_->activation == activation_kind::unknown || thread.after_backward ||
        output.is_nested() || output.dim() < 2 || !thread.layers.includes(name_)) {
      return done;
    }
    const auto rank = static_cast<int>(output.dim());
    const int channels = convolved_ && rank > 2 ? 1 : rank - 1;
    done.hint = {.channel_axis = channels, .kind = op_->activation, .absorbs = done.hint.absorbs};
    for (int axis = 0; axis < rank; ++axis) {
      done.hint.varying_axes.insert(axis);
    }
    return done;
  }

  const op_traits* op_ = nullptr;
  whole_numbers whole_numbers_;
  std::string name_;
  std::vector<c10::IValue> arguments_;
  std::vector<c10::IValue> outputs_;
  std::optional<ops::operand> overwritten_;
  std::optional<std::size_t> overwritten_at_; // among the arguments
  std::uint64_t first_node_ = 0;
  std::uint64_t began_ = 0; // 0 if it is not timed
  bool convolved_ = false;  // the latest layer has its channels in axis 1
};

} // namespace tensorvigil::detail::libtorch
