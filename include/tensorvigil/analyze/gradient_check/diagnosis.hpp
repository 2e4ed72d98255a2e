#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/gradient_check/directions.hpp>
#include <tensorvigil/analyze/gradient_check/result.hpp>
#include <tensorvigil/analyze/gradient_check/slope_meter.hpp>

namespace tensorvigil::detail::differencing {

/// The last two axes that are longer than 1. A vector is one row.
struct matrix_shape {
  explicit matrix_shape(const axes& shape) noexcept {
    for (const std::int64_t extent : shape) {
      if (extent > 1) {
        rows = std::exchange(columns, static_cast<std::size_t>(extent));
      }
    }
  }

  std::size_t rows = 1;
  std::size_t columns = 1;
};

/// A slope, and what other tensors would have given along its direction.
struct observation : slope {
  observation(const slope& found, const direction& along, const subject& tested) : slope(found) {
    const matrix_shape form(tested.shape());
    for (const auto [position, sign] : along) {
      const std::size_t within = position % (form.rows * form.columns);
      const std::size_t mirrored = within % form.columns * form.rows + within / form.columns;
      transposed += sign * tested.gradient()[position - within + mirrored];
      parameter += sign * tested.values()[position];
    }
  }

  double transposed = 0; ///< the gradient, read as if its memory held the transposed matrix
  double parameter = 0;
};

/// Says how a gradient is wrong, by trying the usual mistakes against the measured slopes.
class diagnosis {
public:
  diagnosis(const subject& tested, slope_meter& meter, directions& draw,
            const std::vector<observation>& seen) noexcept
      : tested_(tested), meter_(meter), draw_(draw), seen_(seen) {}

  /// `suspect` is a direction along which it is wrong, by `error`.
  void explain(const direction& suspect, double error, parameter_check& out) {
    if (!explain_as_whole(out)) {
      explain_by_place(narrow_down(suspect, error), out);
    }
  }

private:
  using seen_as = const observation&;

  /// Whether `predict(observation)` gives every measured slope, and explains most of each error.
  template <class Model>
  [[nodiscard]] bool fits(const Model& predict) const {
    return std::all_of(seen_.begin(), seen_.end(), [&](seen_as each) {
      const double miss = std::abs(predict(each) - each.measured());
      return miss <= each.uncertainty + 2 * each.allowed + std::abs(each.error) / 50 &&
             (!each.wrong() || miss <= std::abs(each.error) / 2);
    });
  }

  /// The multiple of `basis` that best gives the errors, by weighted least squares.
  [[nodiscard]] double multiple_of(double observation::* basis) const {
    double product = 0;
    double square = 0;
    for (seen_as each : seen_) {
      const double doubt = each.uncertainty + each.allowed;
      if (doubt > 0) {
        product += (each.*basis / doubt) * (each.error / doubt);
        square += (each.*basis / doubt) * (each.*basis / doubt);
      }
    }
    return square > 0 ? product / square : 0;
  }

  bool explain_as_whole(parameter_check& out) const {
    const auto as = [&](gradient_fault fault, std::string message) {
      out.fault = fault;
      out.message = std::move(message);
      return true;
    };
    if (root_mean_square(tested_.gradient()) == 0) {
      return as(gradient_fault::zero, "is zero, yet the loss depends on the parameter");
    }
    const auto flat = [](seen_as each) {
      return std::abs(each.measured()) <=
             (each.wrong() ? std::abs(each.claimed) / 10 : each.uncertainty + each.allowed);
    };
    const double ratio = 1 + multiple_of(&observation::claimed);
    if (ratio == 0 || std::all_of(seen_.begin(), seen_.end(), flat)) {
      return as(gradient_fault::spurious,
                "is not zero, yet the loss does not follow the parameter");
    }
    const auto sharp = [](seen_as each) {
      return each.uncertainty < std::abs(each.measured()) / 4;
    };
    if (std::any_of(seen_.begin(), seen_.end(), sharp) &&
        fits([&](seen_as each) { return ratio * each.claimed; })) {
      out.factor = 1 / ratio;
      const int digits = std::abs(ratio - 1) < 0.05 ? 6 : 3;
      return std::abs(ratio + 1) < 0.05
                 ? as(gradient_fault::sign, "has the wrong sign")
                 : as(gradient_fault::scaled,
                      text({"is ", number{bits_of(1 / ratio), digits}, " times the true one"}));
    }
    if (fits([](seen_as each) { return each.transposed; })) {
      return as(gradient_fault::transposed, "is transposed");
    }
    const double decay = multiple_of(&observation::parameter);
    if (fits([&](seen_as each) { return each.claimed + decay * each.parameter; })) {
      out.factor = decay;
      return as(gradient_fault::decay_term,
                text({"lacks a term of ", number{bits_of(decay), 3}, " times the parameter"}));
    }
    return false;
  }

  /// Halves a direction, keeping the half with more of the error, down to one element.
  std::size_t narrow_down(direction suspect, double error) {
    while (suspect.size() > 1) {
      const auto middle = suspect.begin() + static_cast<std::ptrdiff_t>(suspect.size() / 2);
      const double in_front = meter_.measure({suspect.begin(), middle}).error;
      if (std::abs(in_front) >= std::abs(error - in_front)) {
        suspect.erase(middle, suspect.end());
        error = in_front;
      } else {
        suspect.erase(suspect.begin(), middle);
        error -= in_front;
      }
    }
    return suspect.front().position;
  }

  /// Whether the elements outside a part are shown to have far less of the error than those in it.
  template <class Part>
  bool confined_to(const Part& inside) {
    double within = 0;
    double outside = 0;
    for (int i = 0; i < 4; ++i) {
      const direction others = draw_.random([&](std::size_t at) { return !inside(at); });
      const slope rest = others.empty() ? slope{.known = true} : meter_.measure(others);
      if (!rest.known || rest.wrong()) {
        return false;
      }
      outside += std::abs(rest.error);
      within += std::abs(meter_.measure(draw_.random(inside)).error);
    }
    return outside < within / 2;
  }

  void explain_by_place(std::size_t position, parameter_check& out) {
    out.fault = gradient_fault::other;
    out.message = "differs from finite differences";
    const slope there = meter_.measure({{position, 1.0}});
    if (!there.wrong()) {
      return;
    }
    const matrix_shape form(tested_.shape());
    const std::size_t row = position / form.columns;
    const std::size_t column = position % form.columns;
    if (confined_to([&](std::size_t at) { return at == position; })) {
      out.fault = gradient_fault::element;
      out.message = "is wrong in one element";
    } else if (form.rows > 1 && confined_to([&](auto at) { return at / form.columns == row; })) {
      out.fault = gradient_fault::row;
      out.message = text({"is wrong in row ", row});
    } else if (form.rows > 1 && confined_to([&](auto at) { return at % form.columns == column; })) {
      out.fault = gradient_fault::column;
      out.message = text({"is wrong in column ", column});
    }
    out.index = unravel(position, tested_.shape());
    append(out.message, {": at ", *out.index, " it is ", there.claimed,
                         ", and the loss's slope is ", there.measured()});
  }

  const subject& tested_;
  slope_meter& meter_;
  directions& draw_;
  const std::vector<observation>& seen_;
};

} // namespace tensorvigil::detail::differencing
