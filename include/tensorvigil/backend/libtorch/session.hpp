#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <tensorvigil/backend/libtorch/allocator.hpp>
#include <tensorvigil/backend/libtorch/model.hpp>
#include <tensorvigil/backend/libtorch/namer.hpp>
#include <tensorvigil/backend/libtorch/tensor.hpp>
#include <tensorvigil/backend/libtorch/weight_blocks.hpp>
#include <tensorvigil/core/step_hook.hpp>
#include <tensorvigil/probe.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil {

struct libtorch_options {
  /// Goes before each name, to keep two modules in one pipeline apart.
  std::string_view prefix = {};
  /// Measure CPU tensors with ATen ops too, as those on other devices are.
  bool always_reduce = false;
};

namespace detail::libtorch {

/// LibTorch swallows what a callback throws, so that waits here for the next `end_step`.
class postponed_throw {
public:
  void keep_current() {
    const std::scoped_lock lock(mutex_);
    thrown_ = thrown_ ? thrown_ : std::current_exception();
  }

  void rethrow() {
    const std::scoped_lock lock(mutex_);
    if (thrown_) {
      std::rethrow_exception(std::exchange(thrown_, nullptr));
    }
  }

private:
  std::mutex mutex_;
  std::exception_ptr thrown_;
};

template <need Needs>
statistics measure(const source& tensor) {
  statistics found;
  if (const std::optional<view> whole = tensor.whole()) {
    return scan<Needs>(*whole);
  }
  static_cast<void>(tensor.measure(Needs, found));
  return found;
}

/// What all threads share of one attachment. It records the module's parameters and gradients.
class session final : public step_hook {
public:
  session(probe debug, libtorch::model module, libtorch_options options)
      : debug_(debug), model_(std::move(module)), prefix_(options.prefix),
        always_reduce_(options.always_reduce), uses_(model_.parameters.size()),
        evaluating_(model_.is_training && !model_.is_training()) {
    const mute ours;
    // This gives the layers their order. A bad weight is left for the op that reads it to report.
    for (parameter& each : model_.parameters) {
      each.name.insert(0, prefix_);
      each.layer.insert(0, prefix_);
      if (measure<need::non_finite>(read(each.tensor)).non_finite.total() == 0) {
        record(each);
      }
    }
    for (parameter& each : model_.buffers) {
      each.name.insert(0, prefix_);
    }
    if (follows_memory_) {
      weights_.update(debug_, model_);
      allocator::add(this, debug_);
    }
    debug_.add_hook(*this);
  }

  /// Waits for the threads that are reporting an op. None will again.
  void close() {
    const std::scoped_lock lock(open_mutex_);
    open_ = false;
    end_evaluation(false);
    debug_.remove_hook(*this);
    if (follows_memory_) {
      allocator::remove(this);
    }
    model_ = {};
  }

  /// Calls `use()` unless this has been closed.
  void while_open(const auto& use) {
    const std::shared_lock lock(open_mutex_);
    if (open_) {
      use();
    }
  }

  /// After a step with no backward pass, only what was changed is read again.
  verdict before_end(step_outcome /*outcome*/) override {
    thrown.rethrow();
    const mute ours;
    const bool learned = had_backward_.exchange(false, std::memory_order_relaxed);
    end_evaluation(learned);
    verdict all;
    for (parameter& each : model_.parameters) {
      if (learned || each.version != version_of(each.tensor)) {
        all.alarm = record(each).alarm || all.alarm;
      }
    }
    if (learned) {
      origins.forget();
    }
    if (follows_memory_) {
      weights_.update(debug_, model_);
    }
    step_.fetch_add(1, std::memory_order_relaxed);
    return all;
  }

  /// Call it once a backward pass has added to a leaf's gradient.
  void record_gradient(const at::Tensor& leaf) {
    had_backward_.store(true, std::memory_order_relaxed);
    const parameter* const known = model_.find(leaf);
    if (known == nullptr || !leaf.grad().defined()) {
      return;
    }
    if (leaf.grad().is_sparse()) {
      debug_.gradient(known->name, read(leaf.grad().coalesce().values()), {.varying_axes = {0}});
    } else {
      debug_.gradient(known->name, read(leaf.grad()));
    }
  }

  /// Call it when a forward pass reads a weight. A module in `eval()` mode may still be trained.
  void note_use(const parameter& weight, bool sets_phase) {
    const bool recording = at::GradMode::is_enabled();
    uses_of(weight).fetch_or(recording ? with_gradients : without_gradients,
                             std::memory_order_relaxed);
    if (sets_phase) {
      set_evaluating(!recording && !model_.is_training());
    }
  }

  [[nodiscard]] source read(const at::Tensor& tensor) const {
    return source(tensor, always_reduce_);
  }
  [[nodiscard]] std::string_view prefix() const noexcept {
    return prefix_;
  }
  [[nodiscard]] const probe& debug() const noexcept {
    return debug_;
  }
  [[nodiscard]] const libtorch::model& model() const noexcept {
    return model_;
  }
  [[nodiscard]] bool follows_memory() const noexcept {
    return follows_memory_;
  }
  /// Counts the calls of `end_step`.
  [[nodiscard]] std::uint64_t step() const noexcept {
    return step_.load(std::memory_order_relaxed);
  }

  node_origins origins;
  mutable std::atomic<bool> has_positive_masks{false};
  mutable std::atomic<bool> has_masks{false}; ///< some op has been seen to pass an infinity on
  postponed_throw thrown;

private:
  static constexpr unsigned with_gradients = 1;
  static constexpr unsigned without_gradients = 2;

  std::atomic<unsigned>& uses_of(const parameter& weight) noexcept {
    return uses_[static_cast<std::size_t>(&weight - model_.parameters.data())];
  }

  /// Only an evaluation that this began is ended, so a phase that the host gave at the start stays.
  void set_evaluating(bool now) {
    if (evaluating_.exchange(now, std::memory_order_relaxed) != now &&
        began_evaluation_.exchange(now, std::memory_order_relaxed) != now) {
      debug_.phase(now ? phase::evaluation : phase::training);
    }
  }

  void end_evaluation(bool learned) {
    if (model_.is_training && (learned || model_.is_training())) {
      set_evaluating(false);
    }
  }

  static std::int64_t version_of(const at::Tensor& tensor) {
    return tensor.is_inference() ? 0 : tensor._version();
  }

  verdict record(parameter& each) {
    each.version = version_of(each.tensor);
    // A target network or a teacher runs, but never so as to get a gradient.
    const bool learns = each.tensor.requires_grad() && uses_of(each) != without_gradients;
    return debug_.parameter(each.name, read(each.tensor), {.trainable = learns});
  }

  probe debug_;
  libtorch::model model_;
  std::string prefix_;
  bool always_reduce_;
  std::vector<std::atomic<unsigned>> uses_; // by parameter
  std::atomic<bool> evaluating_;
  std::atomic<bool> began_evaluation_{false};
  std::atomic<bool> had_backward_{false};
  std::atomic<std::uint64_t> step_{0};
  bool follows_memory_ = debug_.interest().allocations;
  weight_blocks weights_;
  std::shared_mutex open_mutex_;
  bool open_ = true;
};

} // namespace detail::libtorch

} // namespace tensorvigil
