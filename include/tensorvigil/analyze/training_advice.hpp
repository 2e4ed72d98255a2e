#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <tensorvigil/analyze/training_advice/rates.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil {

/// Measures how each parameter learns, from sketches of it and of its gradient, and says which
/// layers' learning rates to change. For the shape of the loss, see loss_landscape.hpp.
struct training_advice {
  static constexpr auto kind = policy_kind::collector;
  static constexpr auto group = feature_group::advanced_ml_debugging;
  static constexpr bool per_scope = true;

  static constexpr need needs(role which) noexcept {
    constexpr need by_role[] = {need::nothing, need::moments | need::zeros | need::sketch,
                                need::moments | need::sketch, need::nothing};
    return by_role[static_cast<int>(which)];
  }

  advanced_ml_debugging_config config = {};
  double target_ratio = 3e-3; ///< of an update's L2 norm to its weight's; a rule of thumb
  std::uint64_t window = 30;  ///< in updates
  /// Each probe of a gradient within a step is the sum so far. Otherwise it is one micro-batch's.
  bool accumulated = true;

  [[nodiscard]] std::string_view problem() const noexcept {
    const bool valid = window >= 5 && is_fraction(target_ratio);
    return valid ? ""
                 : "training_advice: window must be at least 5, and target_ratio above 0 and at "
                   "most 1.";
  }

  class state;

private:
  static bool is_fraction(double value) noexcept {
    return is_finite(value) && value > 0 && value <= 1;
  }
};

class training_advice::state {
  using follower = detail::advising::follower;

public:
  explicit state(const training_advice& settings) noexcept : settings_(settings) {}

  void configure(const debug_config& given) noexcept {
    detail::overlay(settings_.config, given.advanced_ml_debugging_config);
  }

  /// Call it while no probe runs.
  [[nodiscard]] advice_result result() const {
    const advanced_ml_debugging_config& chosen = settings_.config;
    advice_result out;
    const double threshold = chosen.lr_adaptation_threshold;
    const detail::advising::pace wanted{
        settings_.target_ratio,
        is_fraction(threshold) ? threshold : advanced_ml_debugging_config{}.lr_adaptation_threshold,
        rising_};
    out.parameters.reserve(parameters_.entries.size());
    for (const follower& each : parameters_.entries) {
      out.parameters.push_back(shown(each, wanted));
    }
    detail::advising::order_by_urgency(out.parameters, wanted.target);
    if (chosen.enable_layer_wise_lr_analysis) {
      detail::advising::conclude(out, wanted);
    } else {
      out.headline = "Advice on learning rates is switched off.";
    }
    if (chosen.enable_training_dynamics_analysis) {
      noise_.report(out);
    }
    if (out.parameters.size() > chosen.max_layers_to_analyze) {
      out.notes.push_back(detail::text({"max_layers_to_analyze leaves out ",
                                        out.parameters.size() - chosen.max_layers_to_analyze,
                                        " of the ", out.parameters.size(), " parameters."}));
      out.parameters.resize(chosen.max_layers_to_analyze);
    }
    add_notes(out);
    return out;
  }

  void on_tensor(const tensor_event& event) {
    if ((event.site.role != role::gradient && event.site.role != role::parameter) ||
        event.run.phase != phase::training || !is_floating(event.layout.type)) {
      return;
    }
    if (!event.site.tracked()) {
      untracked_ = true;
      return;
    }
    statistics_only_ = event.run.statistics_only;
    follower& each = parameters_.at(event.site, event.site.name);
    if (each.name.empty()) {
      each.name = event.site.name;
    }
    each.on_probe(event);
    if (event.site.role == role::gradient) {
      each.gradient.add(event, settings_.accumulated);
    }
    if (!detail::usable(event)) {
      return;
    }
    if (event.site.role == role::gradient) {
      each.updates.on_gradient(event);
    } else {
      each.on_parameter(event);
    }
  }

  void on_step(const step_event& event) {
    std::optional<detail::advising::gradient_split> all;
    bool spoilt = event.skipped;
    for (follower& each : parameters_.entries) {
      if (const auto own = each.gradient.split()) {
        const auto so_far = all.value_or(detail::advising::gradient_split{});
        all = {so_far.noise + own->noise, so_far.signal + own->signal};
      }
      spoilt = spoilt || each.gradient.spoilt;
      each.end_step(event, settings_.window);
    }
    if (all && !spoilt) {
      noise_.add(*all, settings_.window);
    }
    // A warm-up may rise in stairs, so a rise counts for a whole window.
    const std::optional<double> rate = event.run.learning_rate;
    rose_at_ = rate && rate_ && *rate > *rate_ ? event.run.step : rose_at_;
    rising_ = rose_at_ && event.run.step - *rose_at_ < settings_.window;
    rate_ = rate;
  }

private:
  [[nodiscard]] parameter_advice shown(const follower& each,
                                       const detail::advising::pace& wanted) const {
    const advanced_ml_debugging_config& chosen = settings_.config;
    parameter_advice out = each.figures();
    out.rate_factor = wanted.factor_for(each, out.update_ratio.value_or(0));
    if (wanted.was_thrown(each, out.update_ratio.value_or(0))) {
      out.thrown_by = each.opening_ratio;
    }
    const auto keep = [&](std::optional<double>& figure, bool enabled) {
      if (!enabled || (figure && !is_finite(*figure))) {
        figure.reset();
      } else if (statistics_only_) {
        figure = blurred(figure, 4);
      }
    };
    keep(out.rate_factor, chosen.enable_layer_wise_lr_analysis);
    keep(out.thrown_by, chosen.enable_layer_wise_lr_analysis);
    keep(out.update_ratio, chosen.enable_layer_wise_lr_analysis);
    keep(out.lost_share, chosen.enable_layer_wise_lr_analysis);
    keep(out.gradient_cosine, chosen.enable_gradient_flow_optimization);
    keep(out.drift, chosen.enable_weight_distribution_analysis);
    keep(out.growth, chosen.enable_weight_distribution_analysis);
    return out;
  }

  void add_notes(advice_result& out) const {
    const advanced_ml_debugging_config& chosen = settings_.config;
    const auto note = [&](bool applies, const char* words) {
      if (applies) {
        out.notes.emplace_back(words);
      }
    };
    note(rising_ && chosen.enable_layer_wise_lr_analysis,
         "The learning rate has just risen, as in a warm-up, so no layer counts as too slow.");
    note(std::ranges::any_of(
             parameters_.entries,
             [](const follower& each) { return each.starved() && each.opening_ratio > 0; }),
         "A parameter that was learning now has no gradient. Unless it was frozen, its units have "
         "died, as after too high a learning rate.");
    if (const auto broken = std::ranges::find_if(parameters_.entries, &follower::non_finite);
        broken != parameters_.entries.end()) {
      out.notes.push_back(detail::text({"Parameters with non-finite values have no recent figures, "
                                        "first ",
                                        detail::quoted{broken->name}, "."}));
    }
    note(untracked_, "Some parameters are left out, as there were more than max_sites.");
    note(!is_fraction(chosen.lr_adaptation_threshold),
         "lr_adaptation_threshold must be above 0 and at most 1, so its default was used.");
    note(!chosen.enable_neural_architecture_debugging,
         "enable_neural_architecture_debugging has no effect: see tv::architecture_analysis.");
    note(!chosen.enable_activation_pattern_analysis,
         "enable_activation_pattern_analysis has no effect: see tv::behavior_analysis.");
    note(!chosen.enable_model_sensitivity_analysis ||
             !chosen.enable_optimization_landscape_analysis ||
             chosen.sensitivity_samples != advanced_ml_debugging_config{}.sensitivity_samples,
         "enable_model_sensitivity_analysis, enable_optimization_landscape_analysis and "
         "sensitivity_samples apply only where they are passed to tv::loss_landscape.");
  }

  training_advice settings_;
  detail::name_map<follower> parameters_;
  detail::advising::noise_meter noise_;
  std::optional<double> rate_;
  std::optional<std::uint64_t> rose_at_;
  bool rising_ = false;
  bool statistics_only_ = false;
  bool untracked_ = false;
};

} // namespace tensorvigil
