#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/backend/onnxruntime/plan.hpp>
#include <tensorvigil/backend/onnxruntime/value.hpp>
#include <tensorvigil/backend/onnxruntime/weights.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::onnxruntime {

/// Null if the argument is not stored, or this run gave a value in its place.
inline const stored_value* stored_for(const planned_argument& argument,
                                      std::span<const OrtValue* const> values) noexcept {
  return argument.site && values[*argument.site] != nullptr ? nullptr : argument.stored.get();
}

/// Accounts for the non-finite values of one site, from the values of all in the same run.
class site_explainer final : public explainer {
public:
  site_explainer(const plan& watched, std::span<const OrtValue* const> values,
                 std::size_t index) noexcept
      : plan_(watched), values_(values), site_(watched.sites[index]), own_(values[index]) {}

  [[nodiscard]] explanation explain(const op_output& output) const override {
    if (output.bad.total() == 0) {
      return ops::collapsed_row({site_.type, arguments().inputs}, output);
    }
    if (site_.is_input()) {
      const bool mask = is_additive_mask(scan<ops::operand_needs>(value_source(own_)));
      return {mask ? expect::negative_infinity : expect::nothing,
              "It is an input of the model: check the data, and what prepares it.",
              root_cause{.mechanism = mechanism::bad_input, .input = site_.name}};
    }

    std::vector<ops::operand> all;
    std::vector<ops::operand> carried;
    const auto add = [&](const ops::operand& input, bool is_carried) {
      all.push_back(input);
      if (is_carried) {
        carried.push_back(input);
      }
    };
    bool inputs_known = site_.inputs_known;
    for (const auto& [index, is_carried] : site_.sources) {
      if (const std::optional<view> input = value_source(values_[index]).whole()) {
        add(ops::make_operand(plan_.sites[index].name, input_kind::value, input->layout(),
                              scan<ops::operand_needs>(*input)),
            is_carried);
      } else if (values_[index] != nullptr) { // else it has a default, which is stored
        inputs_known = false;
      }
    }
    for (const auto& [operand, is_carried] : site_.stored) {
      add(operand, is_carried);
    }

    const bool bad_weight = std::ranges::count(all, input_kind::weight, &ops::operand::kind) != 0;
    if (inputs_known && !bad_weight && !holds_subgraph()) {
      const argument_list given = arguments();
      explanation why = ops::blame(site_.type, carries_masks(site_.type), operands(given), output);
      if (site_.type == "Log" && is_of_whole_numbers(site_, 8)) {
        why.expected = expect::negative_infinity;
      }
      return why;
    }
    if (inputs_known || bad_weight) { // a node that reads a bad weight is always a site
      return ops::blame(site_.type, carries_masks(site_.type), all, output);
    }
    return {masked_by(carried), describe_region(all)};
  }

  void show_call(op_sink sink) const override {
    if (!site_.is_input()) {
      sink({site_.type, arguments().inputs});
    }
  }

private:
  struct argument_list {
    std::deque<view> views;
    std::vector<op_input> inputs;
  };

  /// Such a node holds stored values that are not among its arguments.
  [[nodiscard]] bool holds_subgraph() const noexcept {
    return matches("If|Loop|Scan|ConstantOfShape", site_.type);
  }

  /// Whether it was computed from positions, counts or flags alone, within so many ops. Their
  /// log(0) makes a mask, or is dropped by a selection, as in T5's buckets.
  [[nodiscard]] bool is_of_whole_numbers(const planned_site& site, int depth) const {
    bool some = false;
    for (const planned_argument& each : site.arguments) {
      const stored_value* const stored = stored_for(each, values_);
      if (stored != nullptr && stored->summary.kind == input_kind::constant) {
        continue;
      }
      if (!each.site) {
        return false;
      }
      const dtype type = value_source(values_[*each.site]).layout().type;
      some = type == dtype::i64 || type == dtype::i32 || type == dtype::boolean ||
             (depth > 0 && is_of_whole_numbers(plan_.sites[*each.site], depth - 1));
      if (!some) {
        return false;
      }
    }
    return some;
  }

  [[nodiscard]] argument_list arguments() const {
    argument_list given;
    for (const planned_argument& each : site_.arguments) {
      op_input& input = given.inputs.emplace_back(op_input{each.name});
      if (const auto values = value_source(each.site ? values_[*each.site] : nullptr).whole()) {
        input.values = given.views.emplace_back(*values);
      }
      if (const stored_value* const stored = stored_for(each, values_)) {
        const tensor_layout& layout = stored->summary.layout;
        input.kind = stored->summary.kind;
        if (stored->bytes) {
          input.values = given.views.emplace_back(stored->bytes->data(), layout.type, layout.shape);
        }
      }
    }
    return given;
  }

  /// A large weight was measured when the model was read.
  [[nodiscard]] std::vector<ops::operand> operands(const argument_list& given) const {
    std::vector<ops::operand> all = ops::examine(given.inputs);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const stored_value* const stored = stored_for(site_.arguments[i], values_);
      if (all[i].values == nullptr && stored != nullptr) {
        all[i] = stored->summary;
      }
    }
    return all;
  }

  /// With unwatched ops in between, a +Inf is more likely their overflow than a mask's.
  static expect masked_by(std::span<const ops::operand> carried) {
    if (!ops::holds_mask(carried)) {
      return expect::nothing;
    }
    const auto positive = [](const ops::operand& input) {
      return input.bad.positive_infinity.count != 0;
    };
    return std::ranges::any_of(carried, positive) ? expect::infinity : expect::negative_infinity;
  }

  [[nodiscard]] std::string describe_region(std::span<const ops::operand> inputs) const {
    std::string note = text({"It arose in this ", site_.type, " or in the nodes that feed it"});
    if (!site_.sources.empty()) {
      const auto latest = std::ranges::max(site_.sources, {}, &upstream<std::size_t>::what);
      append(note, {", after ", quoted{plan_.sites[latest.what].name}});
    }
    const auto culprit = std::ranges::find_if(
        inputs, [](const ops::operand& input) { return input.bad.total() != 0; });
    if (culprit != inputs.end()) {
      append(note, {". They read ", ops::describe(*culprit)});
    }
    return note + R"(. Attach with {.nodes = "*"} to find the op.)";
  }

  const plan& plan_;
  std::span<const OrtValue* const> values_;
  const planned_site& site_;
  const OrtValue* own_;
};

} // namespace tensorvigil::detail::onnxruntime
