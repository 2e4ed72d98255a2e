#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

#include <tensorvigil/analyze/kernel_profile/timeline.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/os/run_delay.hpp>

namespace tensorvigil::detail::kernels {

/// A running total of one thread.
struct thread_mark {
  std::uint64_t thread = 0; ///< 0 for none
  std::uint64_t nanoseconds = 0;

  /// Empty unless both are of the same thread.
  [[nodiscard]] std::optional<std::uint64_t> since(const thread_mark& earlier) const noexcept {
    const bool same = thread != 0 && thread == earlier.thread && nanoseconds >= earlier.nanoseconds;
    return same ? std::optional(nanoseconds - earlier.nanoseconds) : std::nullopt;
  }
};

/// The timelines of the threads that called last. Every member is about the calling thread. None
/// allocates, as a call may come from within an allocator.
class thread_book {
public:
  /// A call of the pipeline has just taken this long.
  void charge(std::uint64_t nanoseconds) noexcept {
    const std::uint64_t asked = steady_clock();
    page& own = turn();
    const std::uint64_t spent =
        own.time.claim(asked - std::min(nanoseconds, asked), asked).value_or(0);
    own.spent += spent;
    book_->spent += spent;
  }

  /// As `timeline::claim`.
  std::optional<std::uint64_t> claim(std::uint64_t nanoseconds, std::uint64_t ended) noexcept {
    return nanoseconds <= ended ? turn().time.claim(ended - nanoseconds, ended) : nanoseconds;
  }

  /// In the pipeline's calls.
  thread_mark spent() noexcept {
    const page& own = turn();
    return {own.number, own.spent};
  }

  /// Waiting for a CPU.
  thread_mark delayed() noexcept {
    page& own = turn();
    const std::optional<std::uint64_t> delay = own.delay.read();
    return delay ? thread_mark{own.number, *delay} : thread_mark{};
  }

  [[nodiscard]] std::uint64_t spent_by_all() const noexcept {
    return book_->spent;
  }

private:
  static constexpr std::size_t max_threads = 128;

  struct page {
    std::uint64_t number = 0;
    std::uint64_t spent = 0;
    run_delay delay;
    timeline time;
  };

  struct book {
    std::array<std::thread::id, max_threads> owners = {};
    std::array<std::uint64_t, max_threads> last_turn = {};
    std::uint64_t turns = 0;
    std::uint64_t spent = 0;
    std::array<page, max_threads> pages;
  };

  /// A new thread takes the page that has lain idle the longest.
  page& turn() noexcept {
    book& all = *book_;
    const std::thread::id self = std::this_thread::get_id();
    auto at = static_cast<std::size_t>(std::ranges::find(all.owners, self) - all.owners.begin());
    ++all.turns;
    if (at == max_threads) {
      at =
          static_cast<std::size_t>(std::ranges::min_element(all.last_turn) - all.last_turn.begin());
      all.owners[at] = self;
      all.pages[at].number = all.turns;
      all.pages[at].delay = {};
      all.pages[at].time.clear();
    }
    all.last_turn[at] = all.turns;
    return all.pages[at];
  }

  std::unique_ptr<book> book_{new book}; // not make_unique, which would write all 2 MiB
};

} // namespace tensorvigil::detail::kernels
