#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>

#include "run/rows.hpp"

// One site's probes within one step, such as those of its micro-batches, as a single probe.
namespace tensorvigil::tool::exporting {

/// The mean, so that one NaN shows; but of a setting or a level, the latest.
struct scalar_pool {
  double value = 0;
  double probes = 0;

  void add(double sample) noexcept {
    ++probes;
    value = value * (1 - 1 / probes) + sample / probes;
  }

  void add(const scalar_row& row) noexcept {
    if (row.kind == scalar_kind::learning_rate || row.kind == scalar_kind::loss_scale ||
        row.kind == scalar_kind::memory_usage) {
      *this = {};
    }
    add(row.value);
  }
};

/// The figures of all the probes' values together, except that the norm is the largest one's.
struct tensor_pool {
  std::optional<double> non_finite;
  std::optional<double> zeros;
  std::optional<double> min;
  std::optional<double> max;
  std::optional<double> abs_max;
  std::optional<double> mean;
  std::optional<double> stddev;
  std::optional<double> l2_norm;
  double weight = 0; ///< the number of values behind `mean`
  histogram distribution;
  double distribution_scale = 1;

  void add(const tensor_row& row) {
    const auto smaller = [](double a, double b) { return std::min(a, b); };
    const auto larger = [](double a, double b) { return std::max(a, b); };
    fold(non_finite, row.non_finite, std::plus());
    fold(zeros, row.zeros, std::plus());
    fold(min, row.min, smaller);
    fold(max, row.max, larger);
    fold(abs_max, row.abs_max, larger);
    fold(l2_norm, row.l2_norm, larger);
    add_moments(row);
    if (row.distribution != nullptr) {
      // Bins under different loss scales do not nest, so the later ones win.
      if (row.distribution_scale != distribution_scale) {
        distribution.clear();
        distribution_scale = row.distribution_scale;
      }
      distribution.merge(*row.distribution);
    }
  }

private:
  template <class T, class Combine>
  static void fold(std::optional<double>& pooled, std::optional<T> figure, Combine combine) {
    if (figure) {
      const auto value = static_cast<double>(*figure);
      pooled = pooled ? combine(*pooled, value) : value;
    }
  }

  void add_moments(const tensor_row& row) noexcept {
    if (!row.mean) {
      return;
    }
    const double finite = static_cast<double>(row.count.value_or(0)) -
                          static_cast<double>(row.non_finite.value_or(0));
    const double added = std::max(finite, 1.0);
    weight += added;
    if (!mean) {
      mean = row.mean;
      stddev = row.stddev;
      return;
    }
    // The variance within each part, and that between them, with no square that could overflow.
    const double share = added / weight;
    if (stddev && row.stddev) {
      stddev = std::hypot(*stddev * std::sqrt(1 - share), *row.stddev * std::sqrt(share),
                          (*row.mean - *mean) * std::sqrt(share * (1 - share)));
    } else {
      stddev.reset();
    }
    mean = std::lerp(*mean, *row.mean, share);
  }
};

} // namespace tensorvigil::tool::exporting
