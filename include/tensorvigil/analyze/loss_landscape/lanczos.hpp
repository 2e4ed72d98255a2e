#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include <tensorvigil/analyze/loss_landscape/surface.hpp>

namespace tensorvigil::detail::surveying {

/// Of a symmetric tridiagonal matrix, by bisection: x is above every eigenvalue if and only if all
/// pivots of xI - T are positive.
inline double top_of_tridiagonal(const vector& diagonal, const vector& beside) {
  double high = norm_of(diagonal) + 2 * norm_of(beside);
  double low = -high;
  for (int round = 0; round < 64; ++round) {
    const double x = (low + high) / 2;
    double pivot = x - diagonal[0];
    for (std::size_t i = 1; i < diagonal.size() && pivot > 0; ++i) {
      pivot = x - diagonal[i] - beside[i - 1] * beside[i - 1] / pivot;
    }
    (pivot > 0 ? high : low) = x;
  }
  return high;
}

struct eigenvalue {
  double value = 0;
  bool settled = false;
};

/// The largest eigenvalue of a symmetric map, approached from below. Power iteration would give a
/// negative one at a saddle, and take many more products. `start` has the norm 1.
template <class Product>
eigenvalue top_eigenvalue(const Product& times, vector start, std::size_t max_iterations) {
  vector current = std::move(start);
  vector previous(current.size());
  vector diagonal;
  vector beside;
  eigenvalue out;
  int calm = 0;
  while (diagonal.size() < max_iterations && !out.settled) {
    vector next = times(current);
    diagonal.push_back(dot(next, current));
    for (std::size_t i = 0; i < next.size(); ++i) {
      next[i] -= diagonal.back() * current[i] + (beside.empty() ? 0 : beside.back() * previous[i]);
    }
    const double top = top_of_tridiagonal(diagonal, beside);
    const double length = norm_of(next);
    calm = std::abs(top - out.value) <= 1e-3 * std::abs(top) ? calm + 1 : 0;
    out = {top, calm == 4 || diagonal.size() == next.size() || length <= 1e-6 * std::abs(top)};
    for (double& value : next) {
      value /= out.settled ? 1 : length;
    }
    beside.push_back(length);
    previous = std::exchange(current, std::move(next));
  }
  return out;
}

} // namespace tensorvigil::detail::surveying
