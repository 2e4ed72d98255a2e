#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <c10/core/CPUAllocator.h>

#include <tensorvigil/probe.hpp>

namespace tensorvigil::detail::libtorch {

/// While it lives, it overrides the tags of what its thread allocates, where it says anything.
class [[nodiscard]] tagging {
public:
  tagging(std::string_view owner, memory_category category)
      : owner_(owner), category_(category), outer_(std::exchange(innermost(), this)) {}

  tagging(const tagging&) = delete;
  tagging& operator=(const tagging&) = delete;

  ~tagging() {
    innermost() = outer_;
  }

  static memory_tag applied_to(const memory_tag& own) noexcept {
    return over(innermost(), own);
  }

private:
  static const tagging*& innermost() noexcept {
    thread_local const tagging* latest = nullptr;
    return latest;
  }

  static memory_tag over(const tagging* given, const memory_tag& own) noexcept {
    if (given == nullptr) {
      return own;
    }
    const memory_tag rest = over(given->outer_, own);
    return {given->owner_.empty() ? rest.owner : given->owner_,
            given->category_ == memory_category::other ? rest.category : given->category_};
  }

  std::string owner_;
  memory_category category_;
  const tagging* outer_;
};

/// Stands in front of LibTorch's CPU allocator, and gives out its very blocks. The profiler's hook
/// for allocations is left alone: it holds for one thread, and crashes `profilerType()`.
///
/// A storage keeps its allocator and its deleter for good, so there is one of these and it is never
/// destroyed. With no listener it only passes calls on.
class allocator final : public c10::Allocator {
public:
  /// What a thread is running, and under which attachment.
  struct work {
    const void* watch = nullptr;
    memory_tag tag = {};
  };

  static work& own() noexcept {
    thread_local work running;
    return running;
  }

  static void add(const void* watch, probe debug) {
    allocator& self = instance();
    {
      const std::scoped_lock lock(self.mutex_);
      // Blocks that are still out must go back to the first upstream, so no other can be taken.
      if (self.upstream_deleter_ != nullptr && c10::GetCPUAllocator() == self.upstream_) {
        c10::SetCPUAllocator(&self);
      }
      self.listeners_.push_back({watch, debug});
      self.heard_ = true;
    }
    if (c10::GetCPUAllocator() != &self) {
      debug.run_info("libtorch_allocator", "not followed: the program has set one of its own");
    }
  }

  /// Waits for the threads that are reporting a block. None will again.
  static void remove(const void* watch) {
    allocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    std::erase_if(self.listeners_, [&](const listener& each) { return each.watch == watch; });
    self.heard_ = !self.listeners_.empty();
    if (!self.heard_ && c10::GetCPUAllocator() == &self) {
      c10::SetCPUAllocator(self.upstream_);
    }
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    c10::DataPtr block = upstream_->allocate(bytes);
    // A deleter is given only the context, so that must be the address.
    if (block.get() == block.get_context() &&
        block.compare_exchange_deleter(upstream_deleter_, release) && bytes != 0 && heard_) {
      const std::scoped_lock lock(mutex_);
      if (!listeners_.empty()) {
        const auto chosen = std::ranges::find(listeners_, own().watch, &listener::watch);
        (chosen != listeners_.end() ? *chosen : listeners_.back())
            .debug.allocated(block.get(), bytes, tagging::applied_to(own().tag));
      }
    }
    return block;
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return release;
  }

  [[nodiscard]] bool is_simple_data_ptr(const c10::DataPtr& block) const override {
    return upstream_->is_simple_data_ptr(block);
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    upstream_->copy_data(to, from, bytes);
  }

private:
  struct listener {
    const void* watch;
    probe debug;
  };

  static allocator& instance() {
    static auto* const only = new allocator;
    return *only;
  }

  static void release(void* block) {
    allocator& self = instance();
    if (self.heard_) {
      const std::scoped_lock lock(self.mutex_);
      for (const listener& each : self.listeners_) {
        each.debug.freed(block);
      }
    }
    self.upstream_deleter_(block);
  }

  c10::Allocator* upstream_ = c10::GetCPUAllocator();
  c10::DeleterFnPtr upstream_deleter_ = upstream_->raw_deleter();
  std::mutex mutex_;
  std::vector<listener> listeners_;
  std::atomic<bool> heard_{false};
};

} // namespace tensorvigil::detail::libtorch
