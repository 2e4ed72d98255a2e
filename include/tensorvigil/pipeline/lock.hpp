#pragma once

#include <atomic>
#include <cerrno>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil::detail {

/// A mutex for sections of a few dozen instructions, which are seldom contended. std::mutex would
/// be a sixth of a small probe.
///
/// A waiter spins briefly, then yields, then sleeps, so a slow or descheduled holder costs little.
class brief_mutex {
public:
  TENSORVIGIL_INLINE void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }

  TENSORVIGIL_INLINE void unlock() noexcept {
    held_.store(false, std::memory_order_release);
  }

private:
  static constexpr int spins = 256;
  static constexpr int yields = 16;

  TENSORVIGIL_NOINLINE void wait() noexcept {
    int tries = 0;
    while (held_.load(std::memory_order_relaxed) ||
           held_.exchange(true, std::memory_order_acquire)) {
      if (tries == spins + yields) {
        sleep_briefly();
      } else if (tries >= spins) {
        yield_thread();
      }
      tries += tries < spins + yields ? 1 : 0;
    }
  }

  std::atomic<bool> held_{false};
};

/// A mutex that knows its holder, for a pipeline that an allocator calls back into.
template <class Mutex>
class owned_mutex {
public:
  TENSORVIGIL_INLINE void lock() {
    mutex_.lock();
    holder_.store(this_thread(), std::memory_order_relaxed);
  }

  TENSORVIGIL_INLINE void unlock() {
    holder_.store(nullptr, std::memory_order_relaxed);
    mutex_.unlock();
  }

  /// It needs no ordering: only this thread ever stores its own mark.
  [[nodiscard]] TENSORVIGIL_INLINE bool held_here() const noexcept {
    return holder_.load(std::memory_order_relaxed) == this_thread();
  }

private:
  /// Each thread has its own `errno`, and <thread> is slow to compile.
  TENSORVIGIL_INLINE static const void* this_thread() noexcept {
    return &errno;
  }

  Mutex mutex_;
  std::atomic<const void*> holder_{nullptr};
};

/// Holds a mutex to the end of a scope, or until `release`.
template <class Mutex>
class held {
public:
  TENSORVIGIL_INLINE explicit held(Mutex& mutex) : mutex_(&mutex) {
    mutex.lock();
  }

  TENSORVIGIL_INLINE held(held&& other) noexcept : mutex_(other.mutex_) {
    other.mutex_ = nullptr;
  }
  held& operator=(held&&) = delete;

  TENSORVIGIL_INLINE ~held() {
    release();
  }

  TENSORVIGIL_INLINE void release() noexcept {
    if (mutex_ != nullptr) {
      mutex_->unlock();
      mutex_ = nullptr;
    }
  }

private:
  Mutex* mutex_;
};

} // namespace tensorvigil::detail
