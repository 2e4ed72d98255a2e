#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/loss_landscape/surveyor.hpp>

namespace tensorvigil {

/// Measures the loss around the parameters: slices through it, and how sharply it curves.
template <class Backend = void>
class loss_landscape {
public:
  /// The parameter is a `mutable_view`, or one of the backend's tensors in host memory, which must
  /// stay where it is.
  template <class Parameter>
  loss_landscape& add(std::string name, Parameter&& parameter) {
    parameters_.push_back({std::move(name), detail::writable_with<Backend>(parameter)});
    return *this;
  }

  /// The callbacks compute from the parameters' memory as it is then, and that memory ends with the
  /// bits that it began with. `gradient` gives all gradients in the order of `add`, each row-major.
  [[nodiscard]] landscape_result run(const std::function<double()>& loss,
                                     const std::function<model_values()>& gradient = {},
                                     const landscape_options& options = {}) const {
    detail::surveying::surface around(loss, gradient);
    bool narrow = false;
    for (const detail::surveying::named_parameter& each : parameters_) {
      around.add(each);
      narrow = narrow || (each.tensor && each.tensor->type() > dtype::f32);
    }
    if (around.size == 0 || !loss) {
      around.fail({loss ? "No parameter was added." : "There is no loss callback."});
    }
    if (!is_finite(options.radius) || options.radius <= 0 || options.points_per_side == 0 ||
        options.points_per_side > 10'000 || options.max_iterations == 0) {
      around.fail({"`radius` and `max_iterations` must be above 0, and `points_per_side` from 1 to "
                   "10000."});
    }
    landscape_result out;
    if (around.error.empty()) {
      out = detail::surveying::surveyor(around, options, gradient != nullptr).run(narrow);
    }
    out = around.error.empty() ? out : landscape_result{around.error};
    out.evaluations = around.evaluations;
    return out;
  }

private:
  std::vector<detail::surveying::named_parameter> parameters_;
};

} // namespace tensorvigil
