#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/channel.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/run_reader.hpp>
#include <tensorvigil/simd/dispatch.hpp>
#include <tensorvigil/stat/channel_cursor.hpp>
#include <tensorvigil/stat/channel_kernels.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// The axis that a request names, if the shape has it and it is not too long to count.
inline std::optional<std::size_t> channel_axis(const axes& shape, int requested) noexcept {
  const auto rank = static_cast<int>(shape.size());
  if (requested < -rank || requested >= rank) {
    return std::nullopt;
  }
  const auto axis = static_cast<std::size_t>(requested < 0 ? requested + rank : requested);
  return shape[axis] <= max_channels ? std::optional{axis} : std::nullopt;
}

/// Sorts a tensor's values into channels as they arrive in row-major order.
class channel_counter {
  static constexpr std::size_t round = channel_cursor::round;

public:
  channel_counter() = default;

  channel_counter(const axes& shape, std::size_t axis, const channel_request& request,
                  channel_counts* counts, channel_sums* sums) noexcept
      : at_{counts, sums, static_cast<std::size_t>(shape[axis])},
        keys_{order_key(bits_of(request.low)), order_key(bits_of(request.high))},
        bounds_(float_thresholds::of(request)) {
    for (std::size_t inner = axis + 1; inner < shape.size(); ++inner) {
      at_.run_length *= static_cast<std::uint64_t>(shape[inner]);
    }
  }

  /// Takes floats or doubles of any class, one by one.
  template <class Real>
  TENSORVIGIL_NOINLINE void add(run values) noexcept {
    if (at_.deals()) {
      deal<Real>(values);
    } else {
      add_directly<Real>(values);
    }
  }

  /// Takes fewer than 2^32 finite floats. A template, so that only its users compile the kernels.
  template <class Runs = channel_run_kernel, class Columns = channel_column_kernel>
  void add_floats(run floats) noexcept {
    if (at_.run_length == 1) {
      while (floats.count != 0) {
        floats = after(floats, take_rows<Columns>(floats));
      }
    } else if (at_.deals()) {
      const std::uint64_t to_round = std::min((0 - at_.place) % round, at_.run_length - at_.place);
      const std::size_t head = std::min(floats.count, static_cast<std::size_t>(to_round));
      add<float>({floats.data, head});
      floats = after(floats, head);
      floats = after(floats, run_vectorised<Runs>(floats.data, floats.count, bounds_, &at_));
    }
    add<float>(floats);
  }

private:
  struct threshold_keys {
    std::int64_t low = 0;
    std::int64_t high = 0;

    /// Counts the double with these bits. Gives its value, or 0 if it is not finite.
    TENSORVIGIL_INLINE double count(std::uint64_t bits, channel_counts& out) const noexcept {
      const std::int64_t key = order_key(bits);
      const std::uint64_t finite =
          (bits & f64_format::magnitude_mask) < f64_format::first_non_finite ? 1 : 0;
      out.merge(
          {1 - finite, key == 0 ? 1U : 0U, key <= low ? finite : 0, key >= high ? finite : 0});
      return std::bit_cast<double>(bits & (0 - finite));
    }
  };

  static run after(run floats, std::size_t count) noexcept {
    return {floats.data + count * sizeof(float), floats.count - count};
  }

  template <class Real>
  void add_directly(run values) noexcept {
    const threshold_keys keys = keys_; // locals, which stores to the counts cannot alias
    std::size_t channel = at_.channel;
    std::uint64_t place = at_.place;
    for (std::size_t i = 0; i < values.count; ++i) {
      const double value =
          keys.count(bits_of(element_at<Real>(values.data, i)), at_.counts[channel]);
      if (at_.sums != nullptr) {
        at_.sums[channel].values += value;
        at_.sums[channel].squares += value * value;
      }
      if (++place == at_.run_length) {
        place = 0;
        channel = channel + 1 == at_.extent ? 0 : channel + 1;
      }
    }
    at_.channel = channel;
    at_.place = place;
  }

  template <class Real>
  void deal(run values) noexcept {
    for (std::size_t done = 0; done < values.count;) {
      const auto length = static_cast<std::size_t>(
          std::min<std::uint64_t>(values.count - done, at_.run_length - at_.place));
      if (at_.place == 0) {
        at_.dealt = {};
      }
      channel_counts counts;
      for (std::size_t i = 0; i < length; ++i) {
        const double value = keys_.count(bits_of(element_at<Real>(values.data, done + i)), counts);
        at_.dealt.values[(at_.place + i) % round] += value;
        at_.dealt.squares[(at_.place + i) % round] += value * value;
      }
      at_.counts[at_.channel].merge(counts);
      at_.advance(length);
      done += length;
    }
  }

  /// Takes all the whole rows, or else what there is of the current one.
  template <class Kernel>
  std::size_t take_rows(run floats) noexcept {
    const std::size_t columns = std::min(floats.count, at_.extent - at_.channel);
    const std::size_t rows = columns == at_.extent ? floats.count / columns : 1;
    const std::size_t taken = run_vectorised<Kernel>(floats.data, columns, rows, bounds_, &at_);
    scalar_lanes::run<Kernel>(after(floats, taken).data, columns - taken, rows, bounds_, &at_);
    at_.channel %= at_.extent;
    return rows * columns;
  }

  channel_cursor at_;
  threshold_keys keys_;
  float_thresholds bounds_;
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
