#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <tensorvigil/analyze/rank_check/parts.hpp>
#include <tensorvigil/core/activity.hpp>

namespace tensorvigil::detail::ranks {

/// One rank's time from check to check. Collectives give all ranks the same step time, so what
/// tells them apart is the time outside those.
///
/// No rank can keep the history of all. Each keeps its own, against the median that every check
/// brings back, and speaks up once it finds that it is a straggler.
class stopwatch {
public:
  stopwatch(double factor, double seconds) noexcept : factor_(factor), least_(1e9 * seconds) {}

  void add(const activity_info& done) noexcept {
    waiting_ += done.kind == activity_kind::collective ? done.nanoseconds : 0;
    input_ += done.kind == activity_kind::input ? done.nanoseconds : 0;
  }

  /// Nothing for the first, whose start is not known, or if `now` is empty.
  pace lap(std::optional<std::uint64_t> now) noexcept {
    const std::optional<std::uint64_t> since = std::exchange(since_, now);
    const std::uint64_t waiting = std::exchange(waiting_, 0);
    const std::uint64_t input = std::exchange(input_, 0);
    latest_.reset();
    if (!since || !now || *now < *since) {
      return {};
    }
    const std::uint64_t whole = *now - *since;
    const std::uint64_t busy = whole - std::min(whole, waiting);
    latest_ = {busy, 0, std::min(input, busy)};
    return pace::of(busy, whole - busy);
  }

  /// With the times of all the ranks in the latest lap.
  void compare(const pace& all) noexcept {
    if (latest_ && all.ranks > 1) {
      latest_->median = all.median();
      const auto busy = static_cast<double>(latest_->busy);
      const auto median = static_cast<double>(latest_->median);
      slow_[laps_++ % slow_.size()] =
          busy > factor_ * median && busy > median + least_ ? *latest_ : lap_times{};
    }
  }

  [[nodiscard]] straggler confession(std::uint32_t rank) const noexcept {
    straggler sums{.rank = rank, .ranks = 1};
    for (const lap_times& each : slow_) {
      sums.busy += each.busy;
      sums.median += each.median;
      sums.input += each.input;
      sums.checks += each.busy != 0 ? 1 : 0;
    }
    return sums.checks >= min_slow && !named ? sums : straggler{};
  }

  static constexpr std::size_t window = 32;

  bool named = false; ///< it then keeps quiet, so that the next slowest is heard

private:
  // Uneven batches may make a rank slow in 3 steps of 10. That reaches this once in 10^10 windows.
  static constexpr std::uint32_t min_slow = 28;

  struct lap_times {
    std::uint64_t busy = 0;
    std::uint64_t median = 0;
    std::uint64_t input = 0;
  };

  double factor_;
  double least_;
  std::optional<std::uint64_t> since_;
  std::uint64_t waiting_ = 0;
  std::uint64_t input_ = 0;
  std::optional<lap_times> latest_;
  std::array<lap_times, window> slow_ = {}; // zeros for a lap that was not slow
  std::size_t laps_ = 0;
};

} // namespace tensorvigil::detail::ranks
