#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <tensorvigil/analyze/gpu_profile/result.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::gpus {

/// How far the sampled steps of the pipeline and of all requests have come.
struct progress {
  std::uint64_t steps = 0;
  std::uint64_t timed_steps = 0; ///< those with a `step_time`
  double step_seconds = 0;
};

/// Copies of one tensor that follow each other, and what else went on meanwhile.
class streak {
public:
  copy_total copies;

  /// Whether no step has gone without one: of this request, or else of all. The steps of requests
  /// that overlap end in any order, so there they are only counted.
  [[nodiscard]] bool reaches(const run_state& run, const progress& now) const noexcept {
    return (run.request == request_ && run.step - step_ <= 1) || now.steps - began_.steps <= steps_;
  }

  void add(std::uint64_t nanoseconds, std::optional<std::uint64_t> bytes, const run_state& run,
           const progress& now, const device_profile& device) noexcept {
    if (steps_ == 0) {
      began_ = now;
      busy_at_first_ = busy(device);
      first_ = nanoseconds;
    }
    steps_ += steps_ == 0 || run.request != request_ || run.step != step_ ? 1 : 0;
    request_ = run.request;
    step_ = run.step;
    copies.add(nanoseconds, bytes);
  }

  /// Their share of those steps' time, or else of the device's, if its ops are timed too.
  [[nodiscard]] std::optional<double> share(const progress& now,
                                            const device_profile& device) const noexcept {
    const std::uint64_t own = copies.all.nanoseconds;
    if (const double seconds = now.step_seconds - began_.step_seconds; seconds > 0) {
      const double step = seconds / static_cast<double>(now.timed_steps - began_.timed_steps);
      return std::min(1e-9 * static_cast<double>(own) / static_cast<double>(steps_) / step, 1.0);
    }
    if (const std::uint64_t all = busy(device) - busy_at_first_;
        device.ops.nanoseconds != 0 && all != 0) {
      return std::min(static_cast<double>(own - first_) / static_cast<double>(all), 1.0);
    }
    return std::nullopt;
  }

private:
  static std::uint64_t busy(const device_profile& device) noexcept {
    return device.ops.nanoseconds + device.copies().nanoseconds;
  }

  progress began_;
  std::uint64_t busy_at_first_ = 0; // with the first copy
  std::uint64_t first_ = 0;
  std::uint64_t steps_ = 0;   // that had one
  std::uint64_t request_ = 0; // of the latest
  std::uint64_t step_ = 0;
};

} // namespace tensorvigil::detail::gpus
