#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/gradient_check/examiner.hpp>
#include <tensorvigil/analyze/gradient_check/result.hpp>
#include <tensorvigil/analyze/mutable_view.hpp>

namespace tensorvigil {

namespace detail::differencing {

inline std::optional<std::size_t> first_non_finite(const std::vector<double>& values) {
  const auto found =
      std::find_if_not(values.begin(), values.end(), [](double value) { return is_finite(value); });
  return found == values.end() ? std::nullopt : std::optional<std::size_t>(found - values.begin());
}

inline std::string objection_to(const gradient_check_options& options) {
  if (options.precision > dtype::bf16) {
    return "`precision` must be f64, f32, f16 or bf16.";
  }
  const double tolerance = options.tolerance.value_or(0.5);
  if (!is_finite(tolerance) || tolerance <= 0 || tolerance >= 1) {
    return "`tolerance` must be between 0 and 1.";
  }
  return options.directions == 0 ? "`directions` must be at least 1." : "";
}

inline double largest_gradient(const std::vector<declared>& parameters) {
  double largest = 0;
  for (const declared& each : parameters) {
    if (each.obstacle().empty()) {
      const std::vector<double> values = each.gradient.values();
      largest = std::max(largest, first_non_finite(values) ? 0 : root_mean_square(values));
    }
  }
  return largest;
}

inline parameter_check check_one(const declared& given, loss_function& loss, double model_size,
                                 const gradient_check_options& options) {
  if (const std::string obstacle = given.obstacle(); !obstacle.empty()) {
    return {given.name, check_status::refused, "cannot be checked: " + obstacle};
  }
  const subject tested(given);
  if (const auto position = first_non_finite(tested.values())) {
    return {given.name, check_status::refused,
            text({"cannot be checked: the parameter is not finite at ",
                  unravel(*position, tested.shape())})};
  }
  parameter_check out{given.name};
  if (const auto position = first_non_finite(tested.gradient())) {
    out.status = check_status::failed;
    out.fault = gradient_fault::non_finite;
    out.index = unravel(*position, tested.shape());
    out.message = text({"is not finite at ", *out.index, ", though the loss is"});
  } else if (!loss.settle()) {
    out.status = check_status::inconclusive;
    out.message = "could not be judged: the loss is no longer finite";
  } else if (tested.size() != 0) {
    const dtype precision =
        std::max({options.precision, given.parameter->type(), given.gradient.layout.type});
    examiner(loss, tested, precision, model_size, options).examine(out);
  }
  return out;
}

inline gradient_check_result check_all(const std::vector<declared>& parameters,
                                       const std::function<double()>& compute,
                                       const gradient_check_options& options) {
  const std::string objection =
      parameters.empty() ? "No parameter was added." : objection_to(options);
  if (!objection.empty()) {
    return {check_status::refused, objection};
  }
  loss_function loss(compute);
  gradient_check_result out;
  if (loss.settle()) {
    const double model_size = largest_gradient(parameters);
    for (const declared& each : parameters) {
      out.parameters.push_back(check_one(each, loss, model_size, options));
      out.status = std::max(out.status, out.parameters.back().status);
    }
  } else {
    out = {check_status::inconclusive, "The loss is not finite."};
  }
  out.evaluations = loss.evaluations;
  return out;
}

} // namespace detail::differencing

/// Compares the gradients of a backward pass with finite differences of the loss.
template <class Backend = void>
class gradient_check {
public:
  /// The parameter is a `mutable_view`, or one of the backend's tensors in host memory, which must
  /// stay where it is. The gradient is copied. Add parameters in the order of the forward pass.
  template <class Parameter, class Gradient>
  gradient_check& add(std::string name, Parameter&& parameter, const Gradient& gradient) {
    const auto copy = [](const tensor_data& data) { return detail::differencing::packed(data); };
    parameters_.push_back({std::move(name), detail::writable_with<Backend>(parameter),
                           detail::with_data<Backend>(gradient, copy)});
    return *this;
  }

  /// `loss` computes the loss from the parameters' memory as it is then. That memory ends with the
  /// bits that it began with, also if `loss` throws.
  [[nodiscard]] gradient_check_result run(const std::function<double()>& loss,
                                          const gradient_check_options& options = {}) const {
    return detail::differencing::check_all(parameters_, loss, options);
  }

private:
  std::vector<detail::differencing::declared> parameters_;
};

} // namespace tensorvigil
