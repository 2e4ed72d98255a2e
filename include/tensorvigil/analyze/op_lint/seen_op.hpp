#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/op_lint/op_class.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::lint {

struct operand {
  std::string_view name = {};
  const tensor_layout* layout = nullptr; ///< null if it is not known
  std::uintptr_t storage = 0;
  input_kind kind = input_kind::value;
};

inline std::uint64_t count_of(const axes& shape) noexcept {
  std::uint64_t count = 1;
  for (const std::int64_t extent : shape) {
    count *= static_cast<std::uint64_t>(extent);
  }
  return count;
}

/// An op in one form, whether an op event or a probe's `made_by` told of it. It refers to either.
struct seen_op {
  std::string_view name;
  std::string_view type;
  op_class what;
  std::vector<operand> inputs;
  std::vector<operand> outputs; ///< at least one
  std::span<const op_attribute> attributes;
  bool records_gradient = false;
  bool detailed = true; ///< one that gives no tensor, as `item` does, has no layout even so

  seen_op(const op_info& op, op_class known) : name(op.name), type(op.type), what(known) {
    const op_details none;
    const op_details& details = op.details != nullptr ? *op.details : none;
    const auto outline = [](std::string_view called, std::span<const op_tensor> all,
                            std::size_t i) {
      return i < all.size() ? operand{called, &all[i].layout, all[i].storage, all[i].kind}
                            : operand{called};
    };
    for (std::size_t i = 0; i < op.inputs.size(); ++i) {
      inputs.push_back(outline(op.inputs[i], details.inputs, i));
    }
    for (std::size_t i = 0; i == 0 || i < details.outputs.size(); ++i) {
      outputs.push_back(outline(name, details.outputs, i));
    }
    attributes = details.attributes;
    records_gradient = details.records_gradient;
    detailed = op.details != nullptr;
  }

  seen_op(const operand& output, const op_call& call, op_class known)
      : name(output.name), type(call.type), what(known), outputs{output},
        attributes(call.attributes) {
    inputs.reserve(call.inputs.size());
    for (const op_input& each : call.inputs) {
      inputs.push_back({each.name, each.values ? &each.values->layout() : nullptr, 0, each.kind});
    }
  }

  /// The first attribute whose name fits a pattern, if it is a number. True is 1.
  [[nodiscard]] std::optional<double> setting(std::string_view names) const noexcept {
    for (const auto& [key, value] : attributes) {
      if (!matches(names, key)) {
        continue;
      }
      double figure = matches("True|true", value) ? 1 : 0;
      if (matches("True|true|False|false", value) ||
          std::from_chars(value.data(), value.data() + value.size(), figure).ec == std::errc()) {
        return figure;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool reads_a_weight() const noexcept {
    return std::ranges::find(inputs, input_kind::weight, &operand::kind) != inputs.end();
  }
};

} // namespace tensorvigil::detail::lint
