#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/gradient_check/subject.hpp>

namespace tensorvigil::detail::differencing {

/// The user's loss, and what its values have shown of it.
class loss_function {
public:
  explicit loss_function(const std::function<double()>& compute) noexcept : compute_(compute) {}

  /// Empty unless it is finite.
  std::optional<double> operator()() {
    ++evaluations;
    const double value = compute_();
    if (!is_finite(value)) {
      return std::nullopt;
    }
    significands_ |= bits_of(value);
    return value;
  }

  /// Takes the loss with no parameter moved, and sees whether it repeats. False if it is not
  /// finite.
  bool settle() {
    std::vector<double> changes;
    while (changes.size() < (scatter > 0 ? 8U : 2U)) {
      const std::optional<double> value = (*this)();
      if (!value) {
        return false;
      }
      changes.push_back(settled_ ? *value - at_rest : 0);
      scatter = std::max(scatter, root_mean_square(changes));
      at_rest = *value;
      settled_ = true;
    }
    return true;
  }

  /// The spacing of its values. A loss that was rounded to bf16 has it in its trailing zeros.
  [[nodiscard]] double quantum() const noexcept {
    const int zeros = std::min(std::countr_zero(significands_), 45);
    return at_rest == 0 ? 0 : std::ldexp(1.0, std::ilogb(at_rest) - 52 + zeros);
  }

  double at_rest = 0;
  double scatter = 0; ///< between calls with the same parameters
  std::uint64_t evaluations = 0;

private:
  const std::function<double()>& compute_;
  std::uint64_t significands_ = 0;
  bool settled_ = false;
};

/// The divided difference of five points, scaled so that independent errors keep their deviation.
inline double fourth_difference(const double* places, const double* values) noexcept {
  double sum = 0;
  double squares = 0;
  for (int i = 0; i < 5; ++i) {
    double weight = 1;
    for (int j = 0; j < 5; ++j) {
      weight /= i == j ? 1 : places[i] - places[j];
    }
    sum += weight * values[i];
    squares += weight * weight;
  }
  return sum / std::sqrt(squares);
}

/// The deviation of rounding errors in the loss, from fourth differences of close values, which a
/// smooth function all but lacks. The points are uneven, as rounding errors at even ones can line
/// up. The step grows until the loss responds to it, as a cast inside may round a small one away.
inline double rounding_noise(loss_function& loss, const subject& tested, const direction& along,
                             double step, double longest) {
  constexpr double points[] = {-7.3, -5.9, -4.8, -3.1, -2.2, -0.9, 0.4, 1.7, 2.7, 4.3, 5.3, 6.9};
  std::vector<double> rest(std::size(points)); // what the gradient leaves unexplained
  std::vector<double> differences(rest.size() - 4);
  for (bool responds = false; !responds; step *= 4) {
    std::size_t repeats = 0;
    double previous = loss.at_rest;
    for (std::size_t i = 0; i < rest.size(); ++i) {
      const auto moved = tested.displace(along, points[i] * step);
      if (!moved.finite) {
        tested.restore(along);
        return root_mean_square(differences);
      }
      const std::optional<double> value = loss();
      tested.restore(along);
      if (!value) {
        return root_mean_square(differences);
      }
      repeats += *value == previous ? 1U : 0U;
      previous = *value;
      rest[i] = *value - loss.at_rest - moved.claimed;
    }
    for (std::size_t i = 0; i < differences.size(); ++i) {
      differences[i] = fourth_difference(&points[i], &rest[i]);
    }
    responds = repeats <= 1 || 4 * step > longest;
  }
  return root_mean_square(differences);
}

} // namespace tensorvigil::detail::differencing
