#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/time_table.hpp>

namespace tensorvigil::detail::kernels {

/// What says how much work a step had. Only steps with the same are compared. Its ops are no part
/// of it, as to run more of them for the same work is a regression.
struct workload {
  std::optional<tensor_layout> first = {}; ///< that was probed, or that an op made
  double batch_size = 0;
  double tokens = 0;
  std::size_t requests = 0; ///< that were open, rounded down to a power of two

  [[nodiscard]] std::uint64_t hash() const noexcept {
    graphs::signature all;
    first ? add_layout(all, *first) : void();
    return all.add(bits_of(batch_size)).add(bits_of(tokens)).add(requests).value();
  }

  [[nodiscard]] bool is_known() const noexcept {
    return first || batch_size != 0 || tokens != 0;
  }

  /// What a step under way has not said yet is taken to be as in the one before.
  [[nodiscard]] workload or_else(const workload& before) const noexcept {
    return {first ? first : before.first, batch_size, tokens != 0 ? tokens : before.tokens};
  }

  [[nodiscard]] std::string describe() const {
    std::string out = first ? text_of(*first) : "any shape";
    out += batch_size != 0 ? text({", batch of ", number{bits_of(batch_size), 0}}) : "";
    out += tokens != 0 ? text({", ", number{bits_of(tokens), 0}, " tokens"}) : "";
    return out += requests > 1 ? text({", ", requests, " requests"}) : "";
  }
};

/// A sum over the steps of a round, with its two greatest terms taken to be like the others, so
/// that no stall decides it.
class trimmed_sum {
public:
  void add(double term) noexcept {
    ++count_;
    total_ += term;
    second_ = std::max(second_, std::min(first_, term));
    first_ = std::max(first_, term);
  }

  [[nodiscard]] double share_of(double whole) const noexcept {
    const double calm = count_ > 2 ? (total_ - first_ - second_) * count_ / (count_ - 2) : 0;
    return calm > 0 ? calm / (std::max(whole - total_, 0.0) + calm) : 0;
  }

private:
  double count_ = 0;
  double total_ = 0;
  double first_ = 0;
  double second_ = 0;
};

/// Of the ops under `tiny_op_seconds`.
struct tiny_ops {
  std::uint64_t calls = 0;
  double nanoseconds = 0;
  double all_ops = 0; ///< the time of those of any size on the same clock
};

/// A few steps, of whichever requests, that are judged together.
struct round_tally {
  static constexpr std::uint64_t length = 16;

  std::uint64_t steps = 0;
  double nanoseconds = 0;
  trimmed_sum input = {};
  trimmed_sum synchronization = {};
  std::array<tiny_ops, 2> tiny = {}; ///< on the host's clock, and on devices'
};

/// In nanoseconds.
struct step_sums {
  double input = 0;
  double synchronization = 0;
  double on_device = 0; ///< waits that name one
  std::array<tiny_ops, 2> tiny = {};
};

/// How long a step took.
struct step_reading {
  std::optional<std::uint64_t> nanoseconds;
  std::uint64_t delay; ///< waiting for a CPU, if it began and ended on one thread
  bool stated;         ///< by the host
};

/// Where the time of the step under way has gone.
class open_step {
public:
  struct part {
    std::size_t row = 0;
    std::uint64_t calls = 0;
    std::uint64_t nanoseconds = 0;
  };

  void add(std::size_t row, std::uint64_t nanoseconds) {
    places_.resize(std::max(places_.size(), row + 1));
    if (places_[row] >= parts.size() || parts[places_[row]].row != row) {
      places_[row] = parts.size();
      parts.push_back({row});
    }
    ++parts[places_[row]].calls;
    parts[places_[row]].nanoseconds += nanoseconds;
  }

  /// A batch size lasts until the host tells another.
  void clear() noexcept {
    parts.clear();
    work = {.batch_size = work.batch_size};
    sums = {};
  }

  std::vector<part> parts;
  workload work;
  step_sums sums;

private:
  std::vector<std::size_t> places_; // among the parts, by row; a stale one fails the check in `add`
};

} // namespace tensorvigil::detail::kernels
