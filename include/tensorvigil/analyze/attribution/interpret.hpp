#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/attribution/gradients.hpp>
#include <tensorvigil/analyze/attribution/rollout.hpp>
#include <tensorvigil/analyze/attribution/sampled_gradients.hpp>
#include <tensorvigil/analyze/attribution/shapley.hpp>
#include <tensorvigil/config/interpretability_config.hpp>

namespace tensorvigil {

/// A result for each method that was asked for, whether or not it could be computed.
struct interpretation_result {
  std::vector<attribution_result> results = {};

  /// Null unless the method was asked for.
  [[nodiscard]] const attribution_result* find(std::string_view method) const noexcept {
    const auto found = std::find_if(results.begin(), results.end(),
                                    [&](const auto& each) { return each.method == method; });
    return found == results.end() ? nullptr : &*found;
  }

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::attributing {

/// `shap_samples` counts evaluations, so that a large input cannot make the default take hours.
inline attribution_result shapley_within(std::size_t evaluations, const attribution_task& task) {
  const auto width = static_cast<std::size_t>(task.input ? task.input->size() : 0);
  if (!task.model.forward || width == 0 || !objection_to_groups(task.groups, width).empty()) {
    return shapley_values(task); // which says what is wrong
  }
  const std::size_t features = feature_map(task.groups, width).size();
  const std::size_t permutations = evaluations / features / 2 * 2;
  if (permutations < fewest_permutations) {
    return unavailable("shapley_values",
                       text({features, " features need `shap_samples` of at least ",
                             fewest_permutations * features, ". Raise it, or set `groups`."}));
  }
  return shapley_values(task, permutations);
}

inline attribution_result rollout_within(std::size_t longest, const attention_maps& maps) {
  const std::int64_t tokens = maps.layers.empty() ? 0 : keys_of(maps.layers.front());
  if (std::cmp_greater(tokens, longest)) {
    return unavailable("attention_rollout",
                       text({"The sequence has ", tokens,
                             " tokens, and `max_attention_seq_length` is ", longest, "."}));
  }
  return attention_rollout(maps);
}

inline attribution_result run(attribution_method method, const interpretability_config& config,
                              const attribution_task& task, const attention_maps& attention) {
  constexpr const char* rules =
      "It needs its own backward rule in each layer, which callbacks cannot give.";
  constexpr const char* maps =
      "It needs the feature maps of a convolution, which callbacks cannot give.";
  switch (method) {
  case attribution_method::integrated_gradients:
    return integrated_gradients(task);
  case attribution_method::gradient_input:
    return gradient_times_input(task);
  case attribution_method::smooth_grad:
    return smooth_grad(task);
  case attribution_method::gradient_shap:
    return gradient_shap(task, {.samples = config.shap_samples});
  case attribution_method::expected_gradients:
    return expected_gradients(task, config.shap_samples);
  case attribution_method::attention_rollout:
    return rollout_within(config.max_attention_seq_length, attention);
  case attribution_method::deep_lift:
    return unavailable("deep_lift", rules);
  case attribution_method::lrp:
    return unavailable("lrp", rules);
  case attribution_method::guided_backprop:
    return unavailable("guided_backprop", rules);
  case attribution_method::grad_cam:
    return unavailable("grad_cam", maps);
  case attribution_method::grad_cam_plus_plus:
    return unavailable("grad_cam_plus_plus", maps);
  case attribution_method::score_cam:
    return unavailable("score_cam", maps);
  case attribution_method::path_integrated_gradients:
    return unavailable(
        "path_integrated_gradients",
        "It needs a path, and only the straight one of integrated_gradients exists.");
  }
  return failed("unknown", "`attribution_methods` has a value that is no attribution_method.");
}

} // namespace detail::attributing

/// Runs what a configuration asks for. A method that cannot run says why, and none stands in for
/// it.
[[nodiscard]] inline interpretation_result interpret(const interpretability_config& config,
                                                     attribution_task task,
                                                     const attention_maps& attention = {}) {
  using namespace detail::attributing;
  task.background_size = std::min(config.shap_background_size,
                                  task.background_size.value_or(config.shap_background_size));
  std::vector<attribution_method> methods;
  if (config.enable_feature_attribution) {
    methods = config.attribution_methods;
  }
  if (config.enable_attention_analysis) {
    methods.push_back(attribution_method::attention_rollout);
  }
  interpretation_result out;
  for (auto method = methods.begin(); method != methods.end(); ++method) {
    if (std::find(methods.begin(), method, *method) == method) {
      out.results.push_back(run(*method, config, task, attention));
    }
  }
  if (config.enable_shap) {
    out.results.push_back(shapley_within(config.shap_samples, task));
  }
  if (config.enable_lime) {
    out.results.push_back(
        unavailable("lime", "It is not implemented, so `lime_perturbations` has no effect."));
  }
  if (config.enable_counterfactual_generation) {
    out.results.push_back(unavailable(
        "counterfactuals", "It is not implemented, so `num_counterfactuals` has no effect."));
  }
  return out;
}

inline analysis interpretation_result::to_analysis() const {
  using namespace detail::attributing;
  using detail::text;
  constexpr std::size_t rows_each = 10;
  analysis out{.kind = "interpretability", .columns = columns()};
  out.columns.insert(out.columns.begin(), "method");
  std::size_t computed = 0;
  const attribution_result* leading = nullptr; // the first that failed, or else was computed
  for (const attribution_result& each : results) {
    computed += each.computed() ? 1U : 0U;
    if (each.status != attribution_status::unavailable &&
        (leading == nullptr || (leading->computed() && !each.computed()))) {
      leading = &each;
    }
    out.notes.push_back(headline_of(each));
    for (const std::string& note : each.notes) {
      detail::append(out.notes.back(), {" ", note});
    }
    for (std::vector<analysis::cell>& row : rows_of(each, rows_each)) {
      row.insert(row.begin(), each.method);
      out.rows.push_back(std::move(row));
    }
    out.findings.insert(out.findings.end(), each.findings.begin(), each.findings.end());
  }
  out.headline = text({leading != nullptr ? headline_of(*leading) + " " : "", computed, " of ",
                       results.size(), " methods were computed."});
  return out;
}

} // namespace tensorvigil
