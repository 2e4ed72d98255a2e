#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/decode.hpp>
#include <tensorvigil/core/need.hpp>
#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/core/view.hpp>
#include <tensorvigil/simd/float_environment.hpp>
#include <tensorvigil/simd/widen.hpp>
#include <tensorvigil/stat/block_scan.hpp>
#include <tensorvigil/stat/channel_counter.hpp>
#include <tensorvigil/stat/fingerprinter.hpp>
#include <tensorvigil/stat/finite_check.hpp>
#include <tensorvigil/stat/fp8.hpp>
#include <tensorvigil/stat/sketcher.hpp>

namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS {

/// Fills an empty record from a tensor's runs, which arrive in row-major order. Each block comes
/// from memory once; whatever else looks at it finds it in the cache.
template <need Needs>
class scanner {
  static constexpr need swept = Needs & need::cheap;
  /// Enough rows of a wide matrix to count its columns in registers, and still in the L2 cache.
  static constexpr std::size_t stretch_size = 8 * block_size;

  struct no_channels {};
  struct no_fingerprint {};

public:
  /// Of the costly statistics, only those that are also `allowed` are measured.
  scanner(statistics& out, const view& outline, const channel_request& request, need allowed)
      : out_(out), type_(outline.type()), total_(outline.size()) {
    out_.measured = Needs & (allowed | need::cheap);
    if (measures<need::channels>()) {
      start_channels(outline.shape(), request);
    }
    if (measures<need::sketch>()) {
      out_.sketch.emplace();
    }
    if (measures<need::sample>()) {
      out_.sample.emplace();
    }
    if (measures<need::fingerprint>()) {
      out_.fingerprint.emplace();
    }
  }

  void add(run values) {
    if constexpr (includes(need::non_finite, Needs)) {
      add_blocks(values);
    } else if constexpr (Needs == swept) {
      const ieee_environment environment;
      add_blocks(values);
    } else {
      const ieee_environment environment;
      add_stretches(values);
    }
  }

private:
  template <need Part>
  [[nodiscard]] TENSORVIGIL_INLINE bool measures() const noexcept {
    return includes(Needs, Part) && out_.has(Part);
  }

  void start_channels([[maybe_unused]] const axes& shape,
                      [[maybe_unused]] const channel_request& request) {
    if constexpr (includes(Needs, need::channels)) {
      const auto axis = channel_axis(shape, request.axis);
      if (!axis) {
        out_.drop_channels();
        return;
      }
      const bool sums = measures<need::channel_moments>();
      out_.channels.resize(static_cast<std::size_t>(shape[*axis]));
      out_.channel_moments.resize(sums ? out_.channels.size() : 0);
      channels_ = {shape, *axis, request, out_.channels.data(),
                   sums ? out_.channel_moments.data() : nullptr};
    }
  }

  TENSORVIGIL_NOINLINE void add_blocks(run values) {
    for_each_piece<block_size>(values, size_of(type_), [this](run block, std::size_t /*offset*/) {
      if constexpr (swept == need::non_finite) {
        guard_block(block);
      } else if constexpr (swept != need::nothing) {
        sweep_block(block);
      }
      out_.count += block.count;
    });
  }

  void guard_block(run block) noexcept {
    if (is_floating(type_) &&
        !all_finite(packed(type_), block.data, block.count * size_of(type_))) {
      count_non_finite(packed(type_), block, out_.count, out_.non_finite);
    }
  }

  void sweep_block(run block) noexcept {
    if (type_ == dtype::f32) {
      block_scan<swept, f32_format>(out_, frame_).add(block, out_.count);
    } else if (type_ == dtype::f16) {
      block_scan<swept, f16_format>(out_, frame_).add(block, out_.count);
    } else if (type_ == dtype::bf16) {
      block_scan<swept, bf16_format>(out_, frame_).add(block, out_.count);
    } else if (type_ == dtype::f64) {
      block_scan<swept, f64_format>(out_, frame_).add(block, out_.count);
    } else if (is_floating(type_)) {
      sweep_fp8(block);
    } else {
      sweep_integers(block);
    }
  }

  TENSORVIGIL_NOINLINE void sweep_fp8(run block) noexcept {
    std::uint16_t halves[block_size];
    block_scan<swept, f16_format> scan(out_, frame_, fp8_min_normal(type_));
    scan.add(fp8_to_f16(type_, block, halves), out_.count);
  }

  TENSORVIGIL_NOINLINE void sweep_integers(run block) noexcept {
    for_each_piece<piece_size>(block, size_of(type_), [this](run piece, std::size_t offset) {
      std::uint64_t doubles[piece_size];
      decode(type_, piece.data, piece.count, doubles);
      block_scan<swept, f64_format>(out_, frame_)
          .add(run_of(doubles, piece.count), out_.count + offset);
    });
  }

  /// The costly statistics follow the sweep, which tells them whether the values are finite.
  TENSORVIGIL_NOINLINE void add_stretches(run values) {
    for_each_piece<stretch_size>(values, size_of(type_), [this](run stretch, std::size_t) {
      const std::uint64_t position = out_.count;
      const std::uint64_t non_finite = out_.non_finite.total();
      add_blocks(stretch);
      if (out_.measured != swept) {
        pick_values(stretch, position);
        const bool finite = out_.non_finite.total() == non_finite;
        add_to_fingerprint(stretch, finite);
        const bool counted = !counts_values() || (finite && try_lanes(stretch, position));
        if (!counted || measures<need::histogram>()) {
          count_one_by_one(stretch, position, counted);
        }
      }
    });
  }

  void pick_values(run stretch, std::uint64_t position) noexcept {
    if (includes(Needs, need::sketch) && out_.sketch) {
      add_marks(*out_.sketch, type_, stretch, position, total_);
    }
    if (includes(Needs, need::sample) && out_.sample) {
      add_to_sample(*out_.sample, type_, stretch, position, total_);
    }
  }

  TENSORVIGIL_INLINE void add_to_fingerprint([[maybe_unused]] run stretch,
                                             [[maybe_unused]] bool finite) noexcept {
    if constexpr (includes(Needs, need::fingerprint)) {
      if (out_.fingerprint) {
        fingerprint_.add(type_, stretch, finite);
        if (out_.count == total_) {
          out_.fingerprint = fingerprint_.result();
        }
      }
    }
  }

  [[nodiscard]] TENSORVIGIL_INLINE bool counts_values() const noexcept {
    return measures<need::channels>() || measures<need::sketch>();
  }

  /// Adds finite values to the channels and the sketch, if there are kernels for their dtype.
  bool try_lanes(run stretch, std::uint64_t position) noexcept {
    if (type_ == dtype::f32) {
      add_floats(stretch, position);
    } else if (type_ == dtype::f16 || type_ == dtype::bf16) {
      add_halves(stretch, position);
    } else {
      return false;
    }
    return true;
  }

  TENSORVIGIL_NOINLINE void add_halves(run stretch, std::uint64_t position) noexcept {
    for_each_piece<block_size>(stretch, 2, [&](run block, std::size_t offset) {
      float floats[block_size];
      add_floats(type_ == dtype::f16 ? to_floats<f16_format>(block, floats)
                                     : to_floats<bf16_format>(block, floats),
                 position + offset);
    });
  }

  void add_floats([[maybe_unused]] run floats, [[maybe_unused]] std::uint64_t position) noexcept {
    if constexpr (includes(Needs, need::channels)) {
      if (out_.has(need::channels)) {
        channels_.add_floats(floats);
      }
    }
    if constexpr (includes(Needs, need::sketch)) {
      if (out_.sketch) {
        add_floats_to_sketch(*out_.sketch, floats, position);
      }
    }
  }

  /// The histogram, and unless they are `counted`, the channels and the sketch.
  TENSORVIGIL_NOINLINE void count_one_by_one(run stretch, std::uint64_t position, bool counted) {
    for_each_piece<piece_size>(stretch, size_of(type_), [&](run piece, std::size_t offset) {
      std::uint64_t doubles[piece_size];
      if (type_ == dtype::f32) {
        decode_f32_in_hardware(piece.data, piece.count, doubles);
      } else {
        decode(type_, piece.data, piece.count, doubles);
      }
      if (measures<need::histogram>()) {
        for (std::size_t i = 0; i < piece.count; ++i) {
          out_.distribution.add_bits(doubles[i]);
        }
      }
      const run values = run_of(doubles, piece.count);
      if constexpr (includes(Needs, need::channels)) {
        if (!counted && out_.has(need::channels)) {
          channels_.template add<double>(values);
        }
      }
      if (!counted && includes(Needs, need::sketch) && out_.sketch) {
        add_to_sketch<double>(*out_.sketch, values, position + offset);
      }
    });
  }

  statistics& out_;
  dtype type_;
  std::uint64_t total_;
  frame frame_;
  std::conditional_t<includes(Needs, need::channels), channel_counter, no_channels> channels_;
  [[no_unique_address]] std::conditional_t<includes(Needs, need::fingerprint), fingerprinter<>,
                                           no_fingerprint> fingerprint_;
};

} // namespace tensorvigil::detail::inline TENSORVIGIL_FLAGS
