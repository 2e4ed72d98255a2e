#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <tensorvigil/backend/onnxruntime/plan.hpp>
#include <tensorvigil/backend/onnxruntime/value.hpp>
#include <tensorvigil/backend/onnxruntime/weights.hpp>
#include <tensorvigil/backend/ops/blame.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::onnxruntime {

/// Accounts for the non-finite values of one site, from the values of all in the same run.
class site_explainer final : public explainer {
public:
  site_explainer(const plan& watched, std::span<const OrtValue* const> values,
                 std::size_t index) noexcept
      : plan_(watched), values_(values), site_(watched.sites[index]), own_(values[index]) {}

  [[nodiscard]] explanation explain(const non_finite_counts& /*found*/) const override {
    if (site_.is_input()) {
      const bool mask = is_additive_mask(scan<ops::operand_needs>(value_source(own_)));
      return {mask ? expect::negative_infinity : expect::nothing,
              "It is an input of the model: check the data, and what prepares it."};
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
        add(ops::make_operand(plan_.sites[index].name, ops::operand_kind::value, input->layout(),
                              scan<ops::operand_needs>(*input)),
            is_carried);
      } else if (values_[index] != nullptr) { // else it has a default, which is stored
        inputs_known = false;
      }
    }
    for (const auto& [operand, is_carried] : site_.stored) {
      add(operand, is_carried);
    }

    const bool bad_weight =
        std::ranges::count(all, ops::operand_kind::weight, &ops::operand::kind) != 0;
    if (inputs_known || bad_weight) { // a node that reads a bad weight is always a site
      return ops::blame(site_.type, carries_masks(site_.type), all);
    }
    return {masked_by(carried), describe_region(all)};
  }

private:
  /// With unwatched ops in between, a +Inf is more likely their overflow than a mask's.
  static expect masked_by(std::span<const ops::operand> carried) {
    if (ops::blame("", true, carried).expected == expect::nothing) {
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
