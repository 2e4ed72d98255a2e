#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <tensorvigil/analyze/kernel_profile/time_histogram.hpp>
#include <tensorvigil/io/kernel_baseline.hpp>

namespace tensorvigil::detail::kernels {

/// A condition that counts once it has held three times in a row, and until it has long been gone.
class streak {
public:
  void note(bool holds) noexcept {
    run_ = holds ? run_ + 1 : 0;
    lead_ = std::clamp(lead_ + (holds ? 1 : -1), -memory, memory);
    calm_ = holds ? 0 : calm_ + 1;
    reported = reported && calm_ < memory;
  }

  [[nodiscard]] bool begun() const noexcept {
    return run_ != 0;
  }
  [[nodiscard]] bool holds() const noexcept {
    return run_ >= 3;
  }
  [[nodiscard]] bool is_news() const noexcept {
    return holds() && !reported;
  }

  [[nodiscard]] bool is_pending() const noexcept {
    return begun() && !reported;
  }

  /// Whether it has also held more often than not.
  [[nodiscard]] bool prevails() const noexcept {
    return holds() && lead_ > 0;
  }

  bool reported = false;

private:
  static constexpr std::int64_t memory = 64;

  std::int64_t run_ = 0;
  std::int64_t calm_ = 0;
  std::int64_t lead_ = 0;
};

/// The times of one op, or of one kind of step, in the steps that had their CPU. Calls within a
/// step share their luck, so each step gives one sample. They are judged a window at a time.
class series {
public:
  static constexpr std::uint64_t least_samples = 12;

  struct window {
    double lower_quartile = 0;
    double median = 0;
    double rate = 0; ///< calls for each nanosecond of the steps
    std::uint64_t round = 0;
  };

  /// `began` is the total time of the steps before this one.
  void add(std::uint64_t nanoseconds, std::uint64_t calls, double began) {
    if (++seen_ > warm_up) {
      began_ = recent_.count() == 0 ? began : began_;
      calls_ += calls;
      recent_.add(nanoseconds / calls);
    }
  }

  /// Whether a window is full, and is now `latest`. Call `absorb` once it has been judged.
  bool close(double now, std::uint64_t round) noexcept {
    if (recent_.count() < least_samples || now <= began_) {
      return false;
    }
    latest = {recent_.quantile(0.25), recent_.median(),
              static_cast<double>(calls_) / (now - began_), round};
    return true;
  }

  /// `usual` lags by a window, or the one in which an op turned slow would raise its own bar.
  void absorb(bool slow) {
    usual = slow || windows_ < 2 ? usual : pace_of(past_);
    ++windows_;
    past_.merge(recent_);
    recent_.clear();
    calls_ = 0;
  }

  /// Of the whole run. Empty if there are too few samples.
  [[nodiscard]] std::optional<pace> overall() const {
    time_histogram all = past_;
    all.merge(recent_);
    return pace_of(all);
  }

  /// Whether it has had a window of late.
  [[nodiscard]] bool is_current(std::uint64_t round) const noexcept {
    return latest && latest->round + 8 >= round;
  }

  [[nodiscard]] std::uint64_t windows() const noexcept {
    return windows_;
  }

  std::optional<window> latest;
  std::optional<pace> usual; ///< earlier in this run
  std::optional<pace> saved; ///< in the baseline

private:
  static constexpr std::uint64_t warm_up = 2;

  static std::optional<pace> pace_of(const time_histogram& times) noexcept {
    return times.count() >= least_samples
               ? std::optional(pace{times.count(), times.median(), times.quantile(0.9)})
               : std::nullopt;
  }

  time_histogram past_;
  time_histogram recent_;
  std::uint64_t seen_ = 0;
  std::uint64_t windows_ = 0;
  std::uint64_t calls_ = 0;
  double began_ = 0;
};

} // namespace tensorvigil::detail::kernels
