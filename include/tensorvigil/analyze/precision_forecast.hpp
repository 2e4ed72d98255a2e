#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/forecast/forecast.hpp>
#include <tensorvigil/analyze/forecast/partial_sums.hpp>
#include <tensorvigil/analyze/forecast/tally.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/simd/float_environment.hpp>

namespace tensorvigil {

/// Learns from a run in f32 which ops would not fit a narrower dtype. It reads every value of each
/// op's inputs and output, so it is for a few batches, and not to be left on.
struct precision_forecast {
  static constexpr auto kind = policy_kind::action; // as only an action may read a tensor's values
  static constexpr need intermediate_needs = need::nothing;

  precision_plan plan = {};
  std::string_view sites = "*"; ///< a pattern of their names

  [[nodiscard]] std::string_view problem() const noexcept {
    return plan.problem();
  }

  class state;
};

class precision_forecast::state {
public:
  explicit state(const precision_forecast& settings)
      : pattern_(settings.sites), plan_(settings.plan) {}

  /// Call it while no probe runs.
  [[nodiscard]] forecast_result result() const {
    forecast_result out{.plan = plan_, .untracked_probes = untracked_};
    for (const site_id id : order_) {
      for (part_forecast& part : out.sites.emplace_back(records_[id].site).parts) {
        part.abs_max = statistics_only_ ? blurred(part.abs_max, 4).value_or(0) : part.abs_max;
      }
    }
    return out;
  }

  [[nodiscard]] bool wants(const tensor_event& event) const noexcept {
    return is_floating(event.layout.type) && matches(pattern_, event.site.name);
  }

  void on_probe(const tensor_event& event, const finding& /*probe*/, incident& now) {
    if (!event.site.tracked()) {
      ++untracked_;
      return;
    }
    const detail::ieee_environment environment;
    statistics_only_ = now.limits().statistics_only;
    record& kept = detail::grown_to(records_, event.site.id);
    if (kept.visits++ == 0) {
      kept.site = {std::string(event.site.name), event.site.role, {}, {{}}};
      // A trained model has dead units, and nothing divides by their weights.
      kept.site.parts.back().needs_rows = event.site.role != role::parameter;
      order_.push_back(event.site.id);
    }
    detail::forecasting::add_values(kept.site.parts.back(), *now.tensor());
    now.show_call([&](const op_call& call) {
      const detail::ops::family op = detail::ops::family_of(call.type);
      kept.site.op = call.type;
      add_inputs(kept, op, call);
      add_inside(kept.site, op, call, *now.tensor());
    });
  }

private:
  struct record {
    site_forecast site;
    std::uint64_t visits = 0;
  };

  /// An op such as a join may have any number of inputs, whose names may change.
  static constexpr std::size_t max_parts = 16;

  static part_forecast& part_of(site_forecast& site, op_part which, std::string_view input = {}) {
    std::vector<part_forecast>& parts = site.parts;
    input = which == op_part::input && parts.size() >= max_parts ? "(any)" : input;
    const auto found = std::ranges::find_if(parts, [&](const part_forecast& each) {
      return (each.part == which && each.input == input) || each.part > which ||
             each.part == op_part::output;
    });
    return found->part == which ? *found : *parts.insert(found, {which, std::string(input)});
  }

  /// Whether it makes much of a tiny input. To keep that input's maker in f32 is then not enough.
  static constexpr bool magnifies(detail::ops::family op) noexcept {
    using detail::ops::family;
    return op == family::divide || op == family::reciprocal || op == family::log ||
           op == family::root || detail::ops::sums_squares(op);
  }

  /// A weight changes slowly if at all, so it is read ever more rarely.
  static void add_inputs(record& kept, detail::ops::family op, const op_call& call) {
    for (const op_input& input : call.inputs) {
      if (input.values && is_floating(input.values->layout().type) &&
          input.kind != input_kind::constant &&
          (input.kind != input_kind::weight || std::has_single_bit(kept.visits))) {
        part_forecast& part = part_of(kept.site, op_part::input, input.name);
        part.needs_rows = input.kind == input_kind::value && magnifies(op);
        detail::forecasting::add_values(part, *input.values);
      }
    }
  }

  static void add_inside(site_forecast& site, detail::ops::family op, const op_call& call,
                         const tensor_data& output) {
    using detail::ops::family;
    if (call.inputs.empty()) {
      return;
    }
    if (detail::ops::multiplies_matrices(op)) {
      // Attention's output is a weighted mean, and any other's is its last partial sum.
      const double last = op == family::attention ? 0 : site.output().abs_max;
      const double peak = detail::forecasting::peak_partial_sum(op, call.inputs).value_or(0);
      part_forecast& sums = part_of(site, op_part::partial_sums);
      sums.abs_max = std::max({sums.abs_max, last, peak});
    }
    if (op == family::softmax && call.inputs[0].values) {
      detail::forecasting::add_masked_rows(site.row_mask, *call.inputs[0].values);
    }
    if (!call.inputs[0].values || (op != family::sum && !detail::ops::sums_squares(op))) {
      return;
    }
    const tensor_data& input = *call.inputs[0].values;
    if (op != family::sum) {
      detail::forecasting::add_squares(part_of(site, op_part::squares), input);
    }
    if (op != family::norm) {
      // A reduction is taken to run over the last axes, as many as leave the output's size.
      const std::uint64_t ratio = detail::outline_of(input).size() /
                                  std::max<std::uint64_t>(detail::outline_of(output).size(), 1);
      const std::uint64_t length =
          ratio > 1 ? ratio : detail::ops::row_length(input.layout().shape);
      detail::forecasting::add_running_sums(part_of(site, op_part::partial_sums), input, length,
                                            op != family::sum);
    }
  }

  std::string pattern_;
  precision_plan plan_;
  std::vector<record> records_; // by site
  std::vector<site_id> order_;
  std::uint64_t untracked_ = 0;
  bool statistics_only_ = false;
};

} // namespace tensorvigil
