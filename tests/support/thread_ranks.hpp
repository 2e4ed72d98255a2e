#pragma once

#include <barrier>
#include <cstddef>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include <tensorvigil/analyze/rank_check.hpp>

/// Ranks that are threads: a collective library of the plainest kind.
class thread_ranks {
public:
  struct group {
    thread_ranks* all;
    std::size_t own;
    std::vector<std::byte> result = {};

    [[nodiscard]] std::size_t rank() const noexcept {
      return own;
    }
    [[nodiscard]] std::size_t size() const noexcept {
      return all->records_.size();
    }

    tensorvigil::rank_progress start(std::span<const std::byte> record) {
      all->records_[own].assign(record.begin(), record.end());
      all->bytes[own] += record.size();
      ++all->rounds[own];
      all->meet();
      for (std::size_t other = size() - 1; own == 0 && other > 0; --other) {
        tensorvigil::merge_rank_records(all->records_[other], all->records_[0]);
      }
      all->meet();
      result = all->records_[0];
      all->meet();
      return {.done = true};
    }

    static tensorvigil::rank_progress poll() {
      return {.done = true};
    }
    [[nodiscard]] std::span<const std::byte> merged() const noexcept {
      return result;
    }
  };

  explicit thread_ranks(std::size_t count)
      : bytes(count), rounds(count), records_(count), barrier_(static_cast<std::ptrdiff_t>(count)) {
  }

  /// Calls `work(group)` for each rank, at the same time.
  void run(const auto& work) {
    std::vector<std::thread> threads;
    threads.reserve(records_.size());
    for (std::size_t rank = 0; rank < records_.size(); ++rank) {
      threads.emplace_back([&, rank] { work(group{this, rank}); });
    }
    for (std::thread& each : threads) {
      each.join();
    }
  }

  void meet() {
    barrier_.arrive_and_wait();
  }

  std::vector<std::uint64_t> bytes; ///< that each rank has handed over
  std::vector<std::uint64_t> rounds;

private:
  std::vector<std::vector<std::byte>> records_;
  std::barrier<> barrier_;
};
