#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/op_lint/chain_rules.hpp>
#include <tensorvigil/analyze/op_lint/inference_rules.hpp>
#include <tensorvigil/analyze/ops/limits.hpp>
#include <tensorvigil/analyze/ops/values.hpp>
#include <tensorvigil/core/privacy.hpp>

// The rules that read values. Each goes once through the op's output, and picks from an input only
// the value behind the worst one.
namespace tensorvigil::detail::lint {

/// Where a tensor is largest. Positions are row-major.
struct peak {
  double magnitude = 0; ///< of the finite values
  std::uint64_t position = 0;
  std::optional<std::uint64_t> first_non_finite = {};
};

inline peak peak_of(const tensor_data& tensor) {
  peak found;
  std::uint64_t position = 0;
  ops::for_each_value(tensor, [&](double value) {
    if (!is_finite(value)) {
      found.first_non_finite = found.first_non_finite.value_or(position);
    } else if (std::abs(value) > found.magnitude) {
      found.magnitude = std::abs(value);
      found.position = position;
    }
    ++position;
  });
  return found;
}

inline std::optional<double> value_in(const tensor_data& tensor, std::uint64_t position) {
  const std::vector<double> one = ops::read_values(tensor, position, 1);
  return one.empty() ? std::nullopt : std::optional(one[0]);
}

/// An op that has just run, with its values.
class value_rules {
public:
  value_rules(std::string_view name, const op_call& call, const tensor_data& output,
              bool statistics_only) noexcept
      : name_(name), call_(call), output_(output), statistics_only_(statistics_only) {}

  /// Whether the exponent has used nine tenths of what the dtype allows: 79.9 in f32, 10 in f16.
  [[nodiscard]] std::optional<lint_hit> exp_near_overflow() const {
    const peak top = peak_of(output_);
    const dtype type = output_.layout().type;
    const double largest = ops::limits_of(type).largest;
    const std::optional<double> culprit =
        top.first_non_finite ? input_at(0, *top.first_non_finite) : std::nullopt;
    const bool overflowed = culprit && is_finite(*culprit); // or else it was bad already
    if (!overflowed && top.magnitude < std::pow(largest, 0.9)) {
      return std::nullopt;
    }
    const std::uint64_t position = overflowed ? top.first_non_finite.value_or(0) : top.position;
    const std::optional<double> exponent = input_at(0, position);
    lint_hit found =
        hit(lint_rule::exp_near_overflow, overflowed ? severity::high : severity::medium, name_,
            text({overflowed ? "overflows" : text({"reaches ", cite(top.magnitude)}),
                  exponent ? text({" where its input ", quoted{call_.inputs[0].name}, " is ",
                                   cite(*exponent)})
                           : "",
                  ". ", name_of(type), " ends at ", largest, ", which is exp(", std::log(largest),
                  ")."}),
            "Subtract the maximum first, as softmax and logsumexp do, or clamp the exponent.");
    return with_evidence(found, position, "exponent", exponent);
  }

  /// A tiny divisor does no harm if the dividend is as tiny, as where an epsilon guards 0 / 0.
  [[nodiscard]] std::optional<lint_hit> near_zero_divisor(bool reciprocal) const {
    const peak top = peak_of(output_);
    const dtype type = output_.layout().type;
    const double tiny =
        std::max(type == dtype::f64 ? 1e-15 : 1e-7, ops::limits_of(type).min_normal);
    const bool blown_up = top.magnitude * top.magnitude * tiny >= 1;
    for (const std::optional<std::uint64_t> position :
         {top.first_non_finite, blown_up ? std::optional(top.position) : std::nullopt}) {
      if (!position) {
        continue;
      }
      const double quotient = value_in(output_, *position).value_or(0);
      const std::optional<double> divisor = reciprocal ? inverse(quotient) : input_at(1, *position);
      if (divisor && is_finite(*divisor) && std::abs(*divisor) < tiny) {
        const std::size_t from = reciprocal ? 0 : 1;
        lint_hit found =
            hit(lint_rule::near_zero_divisor,
                is_finite(quotient) ? severity::medium : severity::high, name_,
                text({"divides by ", cite(*divisor),
                      from < call_.inputs.size()
                          ? text({", from its input ", quoted{call_.inputs[from].name}, ","})
                          : "",
                      " and gives ", cite(quotient), "."}),
                text({"Add an epsilon to the divisor, or clamp it. In ", name_of(type),
                      ", this rule takes less than ", about(tiny), " for near zero."}));
        return with_evidence(found, *position, "divisor", divisor);
      }
    }
    return std::nullopt;
  }

  /// A dropout that is on has fewer values that are not 0 than its input.
  [[nodiscard]] std::optional<lint_hit> dropout(phase now) const {
    if (!has_input(0)) {
      return std::nullopt;
    }
    const double given = count_non_zero(*call_.inputs[0].values);
    const double kept = count_non_zero(output_);
    if (kept >= given) {
      return std::nullopt;
    }
    lint_hit found = dropout_hit(name_, 1 - kept / given);
    found.first.message += during(now);
    return found;
  }

  [[nodiscard]] std::optional<probability_range> range() const {
    std::optional<probability_range> seen;
    ops::for_each_value(output_, [&](double value) {
      if (is_finite(value)) {
        const auto [least, greatest] = seen.value_or(probability_range{value, value});
        seen = {std::min(least, value), std::max(greatest, value)};
      }
    });
    const std::optional<double> least = seen ? shown(seen->least) : std::nullopt;
    const std::optional<double> greatest = seen ? shown(seen->greatest) : std::nullopt;
    return least && greatest ? std::optional(probability_range{*least, *greatest}) : std::nullopt;
  }

  [[nodiscard]] bool has_input(std::size_t which) const noexcept {
    return which < call_.inputs.size() && call_.inputs[which].values &&
           outline_of(*call_.inputs[which].values).valid();
  }

private:
  static double count_non_zero(const tensor_data& tensor) {
    double count = 0;
    ops::for_each_value(tensor,
                        [&](double value) { count += is_finite(value) && value == 0 ? 0 : 1; });
    return count;
  }

  static std::optional<double> inverse(double quotient) noexcept {
    if (is_finite(quotient)) {
      return 1 / quotient;
    }
    return classify(quotient) == float_class::nan ? std::nullopt : std::optional(0.0);
  }

  /// The input's value that went into the output's at a position.
  [[nodiscard]] std::optional<double> input_at(std::size_t which, std::uint64_t position) const {
    if (!has_input(which)) {
      return std::nullopt;
    }
    const tensor_data& input = *call_.inputs[which].values;
    const std::optional<std::uint64_t> own =
        ops::matching_position(unravel(position, output_.layout().shape), input.layout().shape);
    return own ? value_in(input, *own) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> shown(double figure) const noexcept {
    return statistics_only_ && is_finite(figure) ? blurred(figure, count_of(output_.layout().shape))
                                                 : figure;
  }

  [[nodiscard]] std::string cite(double figure) const {
    const std::optional<double> allowed = shown(figure);
    return allowed ? text({*allowed}) : "a withheld value";
  }

  [[nodiscard]] lint_hit with_evidence(lint_hit found, std::uint64_t position, const char* name,
                                       std::optional<double> figure) const {
    found.first.index = unravel(position, output_.layout().shape);
    if (const std::optional<double> allowed = figure ? shown(*figure) : std::nullopt) {
      found.first.add_evidence(name, *allowed);
    }
    return found;
  }

  std::string_view name_;
  const op_call& call_;
  const tensor_data& output_;
  bool statistics_only_;
};

} // namespace tensorvigil::detail::lint
