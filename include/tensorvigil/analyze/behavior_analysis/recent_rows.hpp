#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include <tensorvigil/analyze/behavior_analysis/unit_counts.hpp>
#include <tensorvigil/analyze/ops/values.hpp>

namespace tensorvigil::detail::behavior {

/// The latest values of a layer's first units, side by side. A matrix of covariances would cost the
/// square of the units in each probe; this way only a result does.
class recent_rows {
public:
  static constexpr std::size_t capacity = 256;

  recent_rows() = default;
  explicit recent_rows(std::size_t units) : units_(units), values_(units * capacity) {}

  /// Takes up to `capacity` rows, from all over the tensor. The axis is one of its own.
  void add(const tensor_data& tensor, int channel_axis) {
    const axes& shape = tensor.layout().shape;
    const auto axis = static_cast<std::size_t>(
        channel_axis < 0 ? channel_axis + static_cast<int>(shape.size()) : channel_axis);
    const auto channels = static_cast<std::uint64_t>(shape[axis]);
    std::uint64_t inner = 1;
    for (std::size_t i = axis + 1; i < shape.size(); ++i) {
      inner *= static_cast<std::uint64_t>(shape[i]);
    }
    const std::uint64_t all = outline_of(tensor).size() / channels;
    std::vector<std::uint64_t> rows(std::min<std::uint64_t>(all, capacity));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      // A fixed stride could meet the same corner of each image.
      const std::uint64_t begin = i * all / rows.size();
      rows[i] = begin + (added_ + i) % ((i + 1) * all / rows.size() - begin);
    }
    std::vector<std::size_t> next(units_); // the row that each unit needs
    std::uint64_t passed = 0;
    tensor.for_each_block([&](const view& block) {
      for (std::size_t unit = 0; unit < units_; ++unit) {
        for (std::size_t& i = next[unit]; i < rows.size(); ++i) {
          const std::uint64_t at = (rows[i] / inner * channels + unit) * inner + rows[i] % inner;
          if (at >= passed + block.size()) {
            break;
          }
          values_[unit * capacity + (added_ + i) % capacity] =
              static_cast<float>(ops::value_at(block, at - passed));
        }
      }
      passed += block.size();
    });
    added_ += rows.size();
  }

  /// Gives each unit its partner. Of two that are copies, the later is the duplicate.
  void correlate(layer_behavior& layer, double threshold) const {
    const auto rows = static_cast<std::size_t>(std::min<std::uint64_t>(added_, capacity));
    if (rows < min_values) {
      return;
    }
    std::vector<std::vector<double>> scores(units_);
    for (std::size_t unit = 0; unit < units_; ++unit) {
      if (layer.units[unit].state > unit_state::dead) {
        scores[unit] = standardised(unit, rows);
      }
    }
    std::uint64_t& pairs = layer.correlated_pairs.emplace(0);
    for (std::size_t a = 0; a < units_; ++a) {
      for (std::size_t b = a + 1; b < units_ && !scores[a].empty(); ++b) {
        if (scores[b].empty()) {
          continue;
        }
        const double* const first = scores[a].data();
        const double r =
            std::clamp(std::inner_product(first, first + rows, scores[b].data(), 0.0), -1.0, 1.0);
        pairs += std::abs(r) > threshold ? 1U : 0U;
        offer(layer.units[a], b, r);
        offer(layer.units[b], a, r);
        layer.units[b].state = std::abs(r) >= 0.9999 ? unit_state::duplicate : layer.units[b].state;
      }
    }
  }

private:
  static void offer(unit_behavior& unit, std::size_t other, double r) noexcept {
    if (!unit.correlation || std::abs(r) > std::abs(*unit.correlation)) {
      unit.partner = other;
      unit.correlation = r;
    }
  }

  /// With a mean of 0 and a length of 1. Empty if the unit is constant, or if fewer than four rows
  /// hold its variance: any two units that fire on one rare token would pass for copies.
  [[nodiscard]] std::vector<double> standardised(std::size_t unit, std::size_t rows) const {
    const float* const first = values_.data() + unit * capacity;
    std::vector<double> out(first, first + rows);
    const double mean = std::accumulate(out.begin(), out.end(), 0.0) / static_cast<double>(rows);
    double squares = 0;
    double fourths = 0;
    for (double& value : out) {
      value -= mean;
      squares += value * value;
      fourths += value * value * value * value;
    }
    if (!is_finite(squares) || squares == 0 || squares * squares < 4 * fourths) {
      return {};
    }
    const double length = std::sqrt(squares);
    for (double& value : out) {
      value /= length;
    }
    return out;
  }

  std::size_t units_ = 0;
  std::vector<float> values_; // a ring for each unit
  std::uint64_t added_ = 0;
};

} // namespace tensorvigil::detail::behavior
