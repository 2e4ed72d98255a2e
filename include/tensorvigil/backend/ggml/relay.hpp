#pragma once

#include <atomic>

#include <ggml-backend.h>
#include <ggml.h>

#include <tensorvigil/backend/ggml/selection.hpp>
#include <tensorvigil/backend/ggml/watcher.hpp>

namespace tensorvigil {

/// An eval callback of the user's own.
struct ggml_callback {
  ggml_backend_sched_eval_callback function = nullptr;
  void* data = nullptr;
};

namespace detail::ggml {

/// What the engine's callbacks point to. It shares them between a watcher and the user's own.
///
/// A llama.cpp context can never be given another eval callback, and nothing says when one is
/// freed. So a relay is never freed either: it outlives its watcher, and then only passes calls on.
class relay {
public:
  static relay& make(engine which, ggml_callback users, ggml_abort_callback users_abort = nullptr,
                     void* abort_data = nullptr) {
    static std::atomic<const relay*> latest; // keeps them all within a leak checker's sight
    auto* made = new relay(which, users, users_abort, abort_data);
    made->older_ = latest.exchange(made);
    return *made;
  }

  void connect(watcher* ours) noexcept {
    ours_ = ours;
  }

  static bool on_node(ggml_tensor* node, bool ask, void* self) {
    relay& link = *static_cast<relay*>(self);
    return ask ? link.ask(*node) : link.observe(*node);
  }

  static bool should_abort(void* self) {
    const relay& link = *static_cast<const relay*>(self);
    return (link.users_abort_ != nullptr && link.users_abort_(link.abort_data_)) || link.halted();
  }

private:
  relay(engine which, ggml_callback users, ggml_abort_callback users_abort,
        void* abort_data) noexcept
      : users_(users), users_abort_(users_abort), abort_data_(abort_data), engine_(which) {}

  [[nodiscard]] bool halted() const noexcept {
    return ours_ != nullptr && ours_->halted();
  }

  /// llama.cpp is halted by its abort callback instead. That ends every split, undoes the
  /// micro-batch and makes `llama_decode` say so.
  [[nodiscard]] bool cancels() const noexcept {
    return engine_ == engine::plain && halted();
  }

  bool ask(ggml_tensor& node) {
    for_us_ = ours_ != nullptr && ours_->ask(node);
    if (cancels()) {
      // Cancelling ends only one split, and the next would run its first node on unwritten inputs.
      withheld_ = node.flags & GGML_TENSOR_FLAG_COMPUTE;
      node.flags &= ~withheld_;
      for_user_ = false;
      return true;
    }
    for_user_ = users_.function != nullptr && users_.function(&node, true, users_.data);
    return for_us_ || for_user_;
  }

  bool observe(ggml_tensor& node) {
    if (withheld_ != 0) {
      node.flags |= withheld_;
      withheld_ = 0;
    }
    if (for_us_) {
      ours_->observe(node);
    }
    return (!for_user_ || users_.function(&node, false, users_.data)) && !cancels();
  }

  watcher* ours_ = nullptr;
  ggml_callback users_;
  ggml_abort_callback users_abort_;
  void* abort_data_;
  [[maybe_unused]] const relay* older_ = nullptr;
  int withheld_ = 0;
  engine engine_;
  bool for_us_ = false; // who asked for the latest node
  bool for_user_ = false;
};

} // namespace detail::ggml

} // namespace tensorvigil
