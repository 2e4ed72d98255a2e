#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace tensorvigil::detail::kernels {

/// What one thread's time has gone to, so that no nanosecond is given out twice. Ops, waits and the
/// pipeline's own calls are each told as they end, and so after all that they enclose.
class timeline {
public:
  /// The part of an interval that nothing within it has claimed. Empty if this very interval has
  /// been claimed, as when a batch's op is shown to each of its requests.
  std::optional<std::uint64_t> claim(std::uint64_t begin, std::uint64_t end) noexcept {
    if (size_ == spans_.size()) {
      coarsen();
    }
    std::size_t place = size_;
    while (place != 0 && spans_[place - 1].end > end) {
      --place;
    }
    std::uint64_t within = 0;
    for (std::size_t i = place; i != 0 && spans_[i - 1].end > begin; --i) {
      const span& each = spans_[i - 1];
      if (each.begin == begin && each.end == end && !each.joined) {
        return std::nullopt;
      }
      within += each.claimed_from(begin);
    }
    const std::uint64_t rest = end - begin - std::min(within, end - begin);
    for (std::size_t i = size_++; i != place; --i) {
      spans_[i] = spans_[i - 1];
    }
    spans_[place] = {begin, end, rest, false};
    return rest;
  }

  void clear() noexcept {
    size_ = 0;
  }

private:
  struct span {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t claimed;
    bool joined; // it stands for several, whose claims are taken to be spread evenly

    [[nodiscard]] std::uint64_t claimed_from(std::uint64_t time) const noexcept {
      if (begin >= time || !joined) {
        return begin >= time ? claimed : 0;
      }
      const double part = static_cast<double>(end - time) / static_cast<double>(end - begin);
      return static_cast<std::uint64_t>(part * static_cast<double>(claimed));
    }
  };

  static constexpr std::size_t capacity = 512;
  static constexpr std::size_t kept_apart = 128;

  /// Joins old neighbours that span less than a sixteenth of their age. An op's start then falls
  /// in at most one such span, which bounds the error to a sixteenth of that op.
  void coarsen() noexcept {
    const std::uint64_t now = spans_[size_ - 1].end;
    std::size_t last = 0;
    for (std::size_t i = 1; i < size_; ++i) {
      const span next = spans_[i];
      const std::uint64_t begin = std::min(spans_[last].begin, next.begin);
      if (i + kept_apart < size_ && next.end - begin <= (now - next.end) / 16) {
        spans_[last] = {begin, next.end, spans_[last].claimed + next.claimed, true};
      } else {
        spans_[++last] = next;
      }
    }
    size_ = std::min(last + 1, capacity - kept_apart);
    const std::size_t forgotten = last + 1 - size_;
    for (std::size_t i = 0; forgotten != 0 && i < size_; ++i) {
      spans_[i] = spans_[i + forgotten];
    }
  }

  std::array<span, capacity> spans_; // by their ends; unwritten, so an unused one takes no pages
  std::size_t size_ = 0;
};

} // namespace tensorvigil::detail::kernels
