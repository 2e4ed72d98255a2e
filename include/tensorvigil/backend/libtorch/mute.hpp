#pragma once

#include <utility>

namespace tensorvigil::detail::libtorch {

/// While one lives, this thread's ops are not watched: they are ours, or parts of a watched one.
class mute {
public:
  mute() noexcept : before_(std::exchange(flag(), true)) {}
  mute(const mute&) = delete;
  mute& operator=(const mute&) = delete;

  ~mute() {
    flag() = before_;
  }

  static bool& flag() noexcept {
    thread_local bool muted = false;
    return muted;
  }

private:
  bool before_;
};

} // namespace tensorvigil::detail::libtorch
