#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <tensorvigil/core/attributes.hpp>

namespace tensorvigil::detail::attributing {

/// Layers of equal area under exp(-x^2 / 2), after Marsaglia and Tsang. Layer 0 has the tail.
struct ziggurat {
  static constexpr std::size_t layers = 256;
  static constexpr double tail = 3.6541528853610088;
  static constexpr double area = 4.92867323399e-3;

  ziggurat() noexcept {
    double level = std::exp(-tail * tail / 2);
    edge[0] = static_cast<float>(area / level);
    for (std::size_t i = 1; i < layers; ++i) {
      const double width = std::sqrt(-2 * std::log(level));
      edge[i] = static_cast<float>(width);
      height[i] = static_cast<float>(level);
      level += area / width;
    }
    height[layers] = 1;
  }

  std::array<float, layers + 1> edge{};
  std::array<float, layers + 1> height{};
};

/// SplitMix64. The distributions of <random> differ between standard libraries, and its normal one
/// would take longer than a small model does.
class random_source {
public:
  explicit random_source(std::uint64_t seed) noexcept : state_(seed) {}

  /// Between 0 and 1, and neither.
  double uniform() noexcept {
    return (static_cast<double>(next() >> 12U) + 0.5) * 0x1p-52;
  }

  std::size_t below(std::size_t bound) noexcept {
    return static_cast<std::size_t>(next() % bound);
  }

  void shuffle(std::vector<std::size_t>& items) noexcept {
    for (std::size_t left = items.size(); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

  void add_normal_noise(std::span<float> values, double deviation) noexcept {
    static const ziggurat table;
    const auto scale = static_cast<float>(deviation);
    for (std::size_t i = 0; i < values.size(); i += 2) {
      const std::uint64_t bits = next();
      values[i] += scale * normal(table, static_cast<std::uint32_t>(bits));
      if (i + 1 < values.size()) {
        values[i + 1] += scale * normal(table, static_cast<std::uint32_t>(bits >> 32U));
      }
    }
  }

private:
  std::uint64_t next() noexcept {
    state_ += 0x9e3779b97f4a7c15U;
    std::uint64_t bits = (state_ ^ (state_ >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  /// 8 bits choose a layer, and 24 a place across it, which is nearly always under the curve.
  float normal(const ziggurat& table, std::uint32_t bits) noexcept {
    const std::size_t layer = bits % ziggurat::layers;
    const float across = static_cast<float>(static_cast<std::int32_t>(bits) >> 8U) * 0x1p-23F;
    const float x = across * table.edge[layer];
    return std::abs(x) < table.edge[layer + 1] ? x : near_the_curve(table, layer, x);
  }

  TENSORVIGIL_NOINLINE float near_the_curve(const ziggurat& table, std::size_t layer,
                                            float x) noexcept {
    if (layer == 0) {
      return std::copysign(static_cast<float>(from_tail()), x);
    }
    const double y =
        table.height[layer] + uniform() * (table.height[layer + 1] - table.height[layer]);
    return y < std::exp(-x * x / 2) ? x : normal(table, static_cast<std::uint32_t>(next()));
  }

  double from_tail() noexcept {
    while (true) {
      const double beyond = -std::log(uniform()) / ziggurat::tail;
      if (-2 * std::log(uniform()) > beyond * beyond) {
        return ziggurat::tail + beyond;
      }
    }
  }

  std::uint64_t state_;
};

} // namespace tensorvigil::detail::attributing
