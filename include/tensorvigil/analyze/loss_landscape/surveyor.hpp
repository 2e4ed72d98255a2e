#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <random>

#include <tensorvigil/analyze/loss_landscape/lanczos.hpp>
#include <tensorvigil/analyze/loss_landscape/result.hpp>

namespace tensorvigil::detail::surveying {

/// Takes the measurements. Each has a generator of its own, so none depends on which others run.
class surveyor {
public:
  surveyor(surface& around, const landscape_options& options, bool has_gradient)
      : around_(around), options_(options), has_gradient_(has_gradient) {
    for (const differencing::subject& each : around.parameters) {
      norm_ = std::hypot(norm_, norm_of(each.values()));
    }
    norm_ = norm_ > 0 ? norm_ : 1;
  }

  landscape_result run(bool narrow) {
    constexpr const char* at_rest = "with the parameters as they were given.";
    const double loss = around_.loss({}, 0, at_rest);
    if (const double again = around_.loss({}, 0, at_rest);
        std::abs(again - loss) > 1e-5 * std::abs(loss)) {
      around_.fail({"The loss does not repeat: it was ", number{bits_of(loss), 7}, " and then ",
                    number{bits_of(again), 7}, ". Keep to one batch, and switch off dropout."});
    }
    out_.loss = loss;
    if (options_.config.enable_optimization_landscape_analysis) {
      slice(loss, has_gradient_ ? around_.gradient({}, 0, at_rest) : vector());
    }
    if (options_.config.enable_model_sensitivity_analysis && narrow) {
      out_.notes.emplace_back("The curvature is not known: f16 and bf16 are too coarse for second "
                              "differences. Use a copy of the model in f32.");
    } else if (options_.config.enable_model_sensitivity_analysis) {
      measure_trace(loss);
      measure_sharpness();
    }
    return out_;
  }

private:
  static constexpr const char* nearby = "with the parameters slightly moved.";

  /// The standard distributions differ between libraries, and the generator does not.
  static vector normal_values(std::size_t count, std::mt19937_64& random) {
    const auto uniform = [&] { return (static_cast<double>(random() >> 11U) + 0.5) * 0x1p-53; };
    vector out(count);
    for (double& value : out) {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      value = radius * std::cos(2 * std::numbers::pi * uniform());
    }
    return out;
  }

  static vector with_norm(vector values, double norm) {
    const double factor = values.empty() ? 0 : norm / norm_of(values);
    for (double& value : values) {
      value *= factor;
    }
    return values;
  }

  void slice(double loss, const vector& gradient) {
    std::mt19937_64 random(options_.seed);
    vector across;
    for (const differencing::subject& each : around_.parameters) {
      const vector own = with_norm(normal_values(each.size(), random), norm_of(each.values()));
      across.insert(across.end(), own.begin(), own.end());
    }
    across = norm_of(across) > 0 ? across : with_norm(normal_values(around_.size, random), norm_);
    const vector downhill = norm_of(gradient) > 0 ? with_norm(gradient, -norm_) : vector();
    if (has_gradient_ && downhill.empty()) {
      out_.notes.emplace_back("There is no slice downhill, as the gradient is 0.");
    }
    const auto side = static_cast<std::int64_t>(options_.points_per_side);
    for (std::int64_t i = -side; i <= side; ++i) {
      const double offset = options_.radius * static_cast<double>(i) / static_cast<double>(side);
      const std::string where = text({"at ", offset, " along a slice. Lower `radius`."});
      const auto along = [&](const vector& direction) {
        return i == 0 ? loss : around_.loss(direction, offset, where.c_str());
      };
      slice_point& point = out_.slices.emplace_back(slice_point{offset, along(across)});
      if (!downhill.empty()) {
        point.downhill = along(downhill);
      }
    }
  }

  /// For random signs z, the mean of z'Hz is the trace. The step balances f32's rounding against
  /// the fourth derivative. Sampling stops once the standard error is 5%.
  void measure_trace(double loss) {
    if (options_.config.sensitivity_samples < 2) {
      out_.notes.emplace_back("The Hessian's trace is not known: it needs 2 sensitivity_samples.");
      return;
    }
    std::mt19937_64 random(options_.seed + 1);
    const double step = 0x1p-6 * norm_ / std::sqrt(static_cast<double>(around_.size));
    vector signs(around_.size);
    double mean = 0;
    double squares = 0;
    for (std::size_t done = 1; done <= options_.config.sensitivity_samples; ++done) {
      std::ranges::generate(signs, [&] { return random() % 2 == 0 ? 1.0 : -1.0; });
      const double up = around_.loss(signs, step, nearby) - loss;
      const double curvature = (up + (around_.loss(signs, -step, nearby) - loss)) / (step * step);
      const auto count = static_cast<double>(done);
      const double deviation = curvature - mean;
      mean += deviation / count;
      squares += deviation * (curvature - mean);
      out_.hessian_trace = mean;
      out_.trace_error = std::sqrt(squares / (count * std::max(count - 1, 1.0)));
      if (!around_.error.empty() || (done >= 32 && out_.trace_error <= 0.05 * std::abs(mean))) {
        return;
      }
    }
  }

  /// A product with the Hessian is a central difference of gradients.
  void measure_sharpness() {
    if (!has_gradient_) {
      out_.notes.emplace_back("The sharpness is not known: it needs a gradient callback.");
      return;
    }
    const double step = 0x1p-10 * norm_;
    const auto times = [&](const vector& direction) {
      vector out = around_.gradient(direction, step, nearby);
      const vector behind = around_.gradient(direction, -step, nearby);
      for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = (out[i] - behind[i]) / (2 * step);
      }
      return out;
    };
    std::mt19937_64 random(options_.seed + 2);
    const eigenvalue top = top_eigenvalue(times, with_norm(normal_values(around_.size, random), 1),
                                          options_.max_iterations);
    out_.sharpness = top.value;
    if (!top.settled) {
      out_.notes.emplace_back("The sharpness is a lower bound: it had not settled after "
                              "`max_iterations`.");
    }
  }

  surface& around_;
  const landscape_options& options_;
  bool has_gradient_;
  double norm_ = 0; // of all parameters, or 1 if they are all 0
  landscape_result out_;
};

} // namespace tensorvigil::detail::surveying
