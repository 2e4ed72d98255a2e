#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <tensorvigil/analyze/kernel_profile/open_step.hpp>
#include <tensorvigil/analyze/kernel_profile/thread_book.hpp>

namespace tensorvigil::detail::kernels {

/// Times the steps of a pipeline or a request, less what its threads spend in the pipeline.
class step_clock {
public:
  /// Unless it runs already.
  void start(thread_book& threads) noexcept {
    began_ ? void() : end_lap(threads);
  }

  /// At each event, as a request may move between threads.
  void follow(thread_book& threads) noexcept {
    const thread_mark now = threads.spent();
    own_ += now.since(std::exchange(spent_, now)).value_or(0);
  }

  /// Ends one step's time, if it ran, and begins the next's.
  void end_lap(thread_book& threads) noexcept {
    const std::uint64_t now = steady_clock();
    follow(threads);
    if (began_) {
      measured = now - *began_ - std::min(own_, now - *began_);
    }
    began_ = now;
    own_ = 0;
    const thread_mark delayed = threads.delayed();
    delay_ = delayed.since(std::exchange(delayed_, delayed)).value_or(0);
  }

  /// Of the step that has ended. The host's word comes first.
  step_reading take() noexcept {
    stepped = true;
    const step_reading out{stated ? stated : measured, delay_, stated.has_value()};
    stated = measured = std::nullopt;
    return out;
  }

  std::optional<std::uint64_t> measured;
  std::optional<std::uint64_t> stated;
  bool stepped = false;

private:
  std::optional<std::uint64_t> began_;
  std::uint64_t own_ = 0;
  std::uint64_t delay_ = 0;
  thread_mark spent_;
  thread_mark delayed_;
};

} // namespace tensorvigil::detail::kernels
