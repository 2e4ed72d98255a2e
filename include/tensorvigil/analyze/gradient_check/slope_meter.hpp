#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include <tensorvigil/analyze/gradient_check/loss.hpp>
#include <tensorvigil/analyze/gradient_check/subject.hpp>

namespace tensorvigil::detail::differencing {

/// The derivative of the loss along a direction.
struct slope {
  std::size_t elements = 0; ///< that it moves
  double claimed = 0;
  double error = 0;       ///< measured less claimed
  double uncertainty = 0; ///< of the measurement
  double allowed = 0;     ///< the error that rounding in a correct gradient may cause
  double kink = 0;        ///< half the jump in the slope, if the parameter sits on one
  double agreement = 0;   ///< the least error that any step showed, with its noise
  bool known = false;     ///< some step gave a finite loss
  bool steady = false;    ///< the error is there at every step

  [[nodiscard]] double measured() const noexcept {
    return claimed + error;
  }
  [[nodiscard]] bool wrong() const noexcept {
    return steady && std::abs(error) > allowed + uncertainty;
  }
};

/// Measures slopes by central differences. One step that agrees with the gradient settles the
/// matter, as that is no accident. A disagreement may come from rounding, curvature or a kink, all
/// of which change with the step, so it counts only if it stays while the step is halved.
class slope_meter {
public:
  /// `precision` is the coarsest dtype in play. A gradient element is judged against its own size,
  /// or `least_size` if that is more.
  slope_meter(loss_function& loss, const subject& tested, dtype precision, double tolerance,
              double least_size, const direction& everywhere)
      : loss_(loss), tested_(tested), tolerance_(tolerance), least_size_(least_size) {
    const double unit = roundoff(precision);
    const double spread = root_mean_square(tested.values());
    const double size = spread > 0 ? spread : 1.0 / 16;
    longest_ = std::max(size, 1.0) / 4;
    shortest_start_ = size * std::sqrt(unit);
    const double step = power_below(size * std::cbrt(unit * unit));
    rounding_ =
        rounding_noise(loss, tested, everywhere, step, longest_ * std::sqrt(std::sqrt(unit)));
  }

  [[nodiscard]] double noise() const noexcept {
    return std::max({rounding_, loss_.scatter, loss_.quantum() / 3});
  }

  slope measure(const direction& along) {
    slope out{along.size()};
    std::vector<double> terms(along.size());
    for (std::size_t i = 0; i < along.size(); ++i) {
      terms[i] = tested_.gradient()[along[i].position] * along[i].sign;
      out.claimed += terms[i];
    }
    const double typical = std::sqrt(static_cast<double>(along.size())) *
                           std::max(root_mean_square(terms), least_size_);
    out.allowed = tolerance_ * std::max(std::abs(out.claimed), typical);

    // The shortest step at which noise is well within the tolerance crosses the fewest kinks.
    const double wanted = out.allowed > 0 ? 4 * noise_at(1) / out.allowed : longest_;
    const double first_step = power_below(std::clamp(wanted, shortest_start_, longest_));
    double step = first_step;
    std::vector<level> levels;
    for (int tries = 0; tries < most_levels; ++tries, step /= 2) {
      const std::optional<level> next = level_at(along, step);
      if (!next) {
        if (levels.empty()) {
          continue;
        }
        break;
      }
      const double agreement = std::abs(next->error) + noise_at(step);
      out.agreement = levels.empty() ? agreement : std::min(out.agreement, agreement);
      levels.push_back(*next);
      if (std::abs(next->error) <= out.allowed) {
        out.known = true;
        out.error = next->error;
        out.uncertainty = noise_at(step);
        return out;
      }
      if (levels.size() >= 3 && noise_at(step) > std::abs(next->error) / 4) {
        break;
      }
    }
    judge(levels, out);
    // Rounding can look smooth over a short stretch, so longer steps get a say too.
    for (step = 2 * first_step; out.wrong() && step <= std::min(longest_, 16 * first_step);
         step *= 2) {
      const std::optional<level> longer = level_at(along, step);
      out.steady = !longer || std::abs(longer->error) > std::abs(out.error) / 2;
    }
    return out;
  }

private:
  static constexpr int most_levels = 14;

  struct level {
    double step;
    double error;
    double bend; ///< half the difference between the slopes on the two sides
  };

  static double power_below(double value) noexcept {
    return std::ldexp(1.0, std::max(std::ilogb(value), -1000));
  }

  /// Four deviations of a central difference.
  [[nodiscard]] double noise_at(double step) const noexcept {
    return 2.83 * noise() / step;
  }

  std::optional<level> level_at(const direction& along, double step) {
    double rest[2] = {};
    for (const int side : {0, 1}) {
      const auto moved = tested_.displace(along, side == 0 ? step : -step);
      if (!moved.faithful) {
        tested_.restore(along);
        return std::nullopt;
      }
      const std::optional<double> value = loss_();
      tested_.restore(along);
      if (!value) {
        return std::nullopt;
      }
      rest[side] = *value - loss_.at_rest - moved.claimed;
    }
    return level{step, (rest[0] - rest[1]) / (2 * step), (rest[0] + rest[1]) / (2 * step)};
  }

  /// Takes the three neighbouring steps that agree best.
  void judge(const std::vector<level>& levels, slope& out) const {
    if (!levels.empty() && levels.size() < 3) {
      out.known = true;
      out.error = levels.back().error;
      out.uncertainty = std::abs(out.error) + noise_at(levels.back().step);
    }
    for (std::size_t i = 2; i < levels.size(); ++i) {
      const level& coarse = levels[i - 2];
      const level& middle = levels[i - 1];
      const level& fine = levels[i];
      const double drift =
          std::max(std::abs(coarse.error - middle.error), std::abs(middle.error - fine.error));
      // Curvature bends in proportion to the step. What would be left at a step of 0 is a kink.
      const double kink =
          std::max(std::abs(2 * middle.bend - coarse.bend), std::abs(2 * fine.bend - middle.bend));
      const double uncertainty = noise_at(middle.step) + 2 * drift + 1.5 * kink;
      if (!out.known || uncertainty < out.uncertainty) {
        out.known = true;
        out.error = middle.error;
        out.uncertainty = uncertainty;
        const bool stays = std::abs(coarse.bend - fine.bend) < std::abs(fine.bend) / 2;
        out.kink = stays && kink > noise_at(fine.step) ? kink : 0;
      }
    }
    out.steady = levels.size() >= 3;
    for (const level& each : levels) {
      out.steady = out.steady && std::abs(each.error) > std::abs(out.error) / 2;
    }
  }

  loss_function& loss_;
  const subject& tested_;
  double tolerance_;
  double least_size_;
  double longest_ = 0;
  double shortest_start_ = 0;
  double rounding_ = 0;
};

} // namespace tensorvigil::detail::differencing
