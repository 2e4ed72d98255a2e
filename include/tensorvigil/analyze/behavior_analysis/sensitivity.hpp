#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/behavior_analysis/sensitivity_result.hpp>
#include <tensorvigil/analyze/model_callback.hpp>
#include <tensorvigil/config/behavior_analysis_config.hpp>
#include <tensorvigil/config/validate.hpp>

namespace tensorvigil {

namespace detail::behavior {

inline double distance(std::span<const float> a, std::span<const float> b) noexcept {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double difference = static_cast<double>(a[i]) - static_cast<double>(b[i]);
    squares += difference * difference;
  }
  return std::sqrt(squares);
}

/// Moves an input a step each way, and measures what the outputs do.
class perturber {
public:
  perturber(const model_callbacks& model, const view& input, std::uint64_t seed)
      : model_(model, input.shape()), shape_(input.shape()), input_(floats_of(input)),
        random_(seed) {
    if (!input.valid()) {
      model_.fail(text({"The input cannot be read: ", describe(input.error()), "."}));
    } else if (const auto bad = first_non_finite(input_)) {
      model_.fail(
          text({"The input has ", number_at(input_, *bad), " at ", unravel(*bad, shape_), "."}));
    }
  }

  sensitivity_result run(const behavior_analysis_config& config) {
    if (const auto fault = validator::first_fault(config)) {
      model_.fail(text({fault->key, " ", fault->reason}));
    } else if (config.sensitivity_samples == 0 || config.perturbation_magnitude == 0) {
      model_.fail("sensitivity_samples and perturbation_magnitude must be above 0.");
    } else if (!config.enable_input_sensitivity && !config.enable_feature_importance) {
      model_.fail("enable_input_sensitivity and enable_feature_importance are both off.");
    }
    sensitivity_result out;
    if (begin(config.perturbation_magnitude)) {
      out.step = step_;
      if (config.enable_input_sensitivity) {
        along_directions(config.sensitivity_samples, out);
      }
      if (config.enable_feature_importance) {
        along_features(config.sensitivity_samples, out);
      }
    }
    if (noise_ > 0.1 * largest_change_) {
      model_.fail(text({"The outputs differ by ", noise_, " for the same input, and by at most ",
                        largest_change_,
                        " for moved ones. Switch off dropout and batch "
                        "statistics, or raise perturbation_magnitude."}));
    }
    out = model_.error().empty() ? std::move(out) : sensitivity_result{model_.error()};
    out.evaluations = model_.evaluations();
    return out;
  }

private:
  struct response {
    double gain;
    double change; ///< from one side to the other
    double bend;   ///< the second difference
  };

  /// Runs the input as it is, twice.
  bool begin(double magnitude) {
    const auto fill = [&](std::size_t /*i*/, std::span<float> to) {
      std::ranges::copy(input_, to.begin());
    };
    if (!model_.forward(2, fill, [&](std::size_t i, auto /*input*/, std::span<const float> got) {
          noise_ = i == 0 ? 0 : distance(centre_, got);
          centre_.assign(got.begin(), got.end());
        })) {
      return false;
    }
    const double rms = distance(input_, std::vector<float>(input_.size())) /
                       std::sqrt(static_cast<double>(input_.size()));
    step_ = magnitude * (rms != 0 ? rms : 1);
    return true;
  }

  /// `move(pair, input, step)` adds a step to a copy of the input, which is negative the second
  /// time.
  std::vector<response> respond(std::size_t pairs, const auto& move) {
    std::vector<response> all;
    std::vector<float> first_input;
    std::vector<float> first;
    const auto fill = [&](std::size_t i, std::span<float> to) {
      std::ranges::copy(input_, to.begin());
      move(i / 2, to, static_cast<float>(i % 2 == 0 ? step_ : -step_));
    };
    model_.forward(2 * pairs, fill, [&](std::size_t i, auto input, std::span<const float> got) {
      if (i % 2 == 0) {
        first_input.assign(input.begin(), input.end());
        first.assign(got.begin(), got.end());
        return;
      }
      const double moved = distance(first_input, input); // as it came out after rounding
      if (moved == 0 || !is_finite(moved)) {
        model_.fail(text({"A step of ", step_,
                          " does not fit this input in f32. Change "
                          "perturbation_magnitude."}));
        return;
      }
      double bend = 0;
      for (std::size_t k = 0; k < got.size(); ++k) {
        const double second = static_cast<double>(first[k]) + static_cast<double>(got[k]) -
                              2 * static_cast<double>(centre_[k]);
        bend += second * second;
      }
      const double change = distance(first, got);
      largest_change_ = std::max(largest_change_, change);
      all.push_back({change / moved, change, std::sqrt(bend)});
    });
    return all;
  }

  /// With random signs, the mean squared gain is the Jacobian's squared norm over the input's size.
  void along_directions(std::size_t count, sensitivity_result& out) {
    std::mt19937_64 start = random_;
    const std::vector<response> all =
        respond(count, [&](std::size_t /*pair*/, auto to, float step) {
          if (step > 0) {
            start = random_;
          } else {
            random_ = start; // the same signs again
          }
          for (float& value : to) {
            value += (random_() & 1U) != 0 ? step : -step;
          }
        });
    if (all.size() != count) {
      return;
    }
    const auto mean_of = [&](const auto& figure) {
      return std::transform_reduce(all.begin(), all.end(), 0.0, std::plus(), figure) /
             static_cast<double>(count);
    };
    const double squares = mean_of([](const response& r) { return r.gain * r.gain; });
    out.gain = std::sqrt(squares);
    out.max_gain = std::ranges::max(all, {}, &response::gain).gain;
    if (squares == 0) {
      out.notes.emplace_back(
          "The outputs were the same on both sides of the input, in every direction.");
      return;
    }
    if (count > 1) {
      const double variance =
          mean_of([&](const response& r) { return std::pow(r.gain * r.gain - squares, 2); });
      out.standard_error = std::sqrt(variance / static_cast<double>(count - 1) / (4 * squares));
    }
    out.nonlinearity = mean_of([](const response& r) { return r.bend; }) /
                       mean_of([](const response& r) { return r.change; });
  }

  void along_features(std::size_t most, sensitivity_result& out) {
    std::vector<std::size_t> chosen(input_.size());
    std::iota(chosen.begin(), chosen.end(), std::size_t{0});
    if (chosen.size() > most) {
      for (std::size_t i = 0; i < most; ++i) { // std::shuffle differs between libraries
        std::swap(chosen[i], chosen[i + random_() % (chosen.size() - i)]);
      }
      chosen.resize(most);
      out.notes.push_back(
          text({"Only ", most, " of the input's ", input_.size(),
                " values were moved alone, at random. Raise sensitivity_samples."}));
    }
    const std::vector<response> all = respond(
        chosen.size(), [&](std::size_t pair, auto to, float step) { to[chosen[pair]] += step; });
    out.features.reserve(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      out.features.push_back({unravel(chosen[i], shape_), all[i].gain});
    }
    std::ranges::sort(out.features, {}, [&](const feature_sensitivity& each) {
      return std::pair(-each.gain, ravel(each.index, shape_));
    });
  }

  checked_model model_;
  axes shape_;
  std::vector<float> input_;
  std::mt19937_64 random_;
  std::vector<float> centre_; // the outputs for the input as it is
  double step_ = 0;
  double noise_ = 0;
  double largest_change_ = 0;
};

} // namespace detail::behavior

/// Measures how far a model's outputs move with one input, by running `model.forward` on moved
/// copies of it. A step is `perturbation_magnitude` times the input's root mean square.
inline sensitivity_result input_sensitivity(const model_callbacks& model, const view& input,
                                            const behavior_analysis_config& config = {},
                                            std::uint64_t seed = 0) {
  return detail::behavior::perturber(model, input, seed).run(config);
}

} // namespace tensorvigil
