#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/io/onnx/graph.hpp>
#include <tensorvigil/io/onnx/tensor_values.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::onnxruntime {

/// Nothing but 0 and -Inf.
inline bool is_additive_mask(const statistics& found) noexcept {
  return found.non_finite.total() == found.non_finite.negative_infinity.count &&
         found.min().value_or(0) == 0 && found.max().value_or(0) == 0;
}

/// A file stores masks just as it stores weights, so the values have to tell: a lone infinity, an
/// additive mask, or one with a bias in it, of which a causal mask hides a quarter at least.
inline bool is_stored_mask(const statistics& found) noexcept {
  const non_finite_counts& bad = found.non_finite;
  const bool only_negative = bad.total() == bad.negative_infinity.count;
  return (found.count == 1 && bad.nan.count == 0) || is_additive_mask(found) ||
         (only_negative && 4 * bad.total() >= found.count);
}

/// A tensor of the model. A small one, such as a bias or a list of axes, has a copy of its values.
struct stored_value {
  static constexpr std::size_t max_bytes = std::size_t{1} << 16U;

  ops::operand summary = {};
  std::optional<std::vector<std::byte>> bytes = {};
};

/// What is of note in the tensors that a model holds. They are read once, as they do not change.
class weight_survey {
public:
  /// `folder` is where the files of external data are.
  weight_survey(const onnx::graph& model, const std::string& folder) {
    for (const onnx::tensor& each : model.initializers) {
      keep(add(each.name, each.name, each, folder), {each, folder});
    }
    for (const onnx::node& op : model.nodes) {
      const std::string_view value = op.outputs.empty() ? "" : op.outputs.front();
      if (op.type == "Constant" && op.held.empty()) {
        surveyed_[value]; // text, or an empty list
      }
      for (const onnx::tensor& each : op.held) {
        if (op.type == "Constant") {
          keep(add(value, value, each, folder), {each, folder});
        } else { // such as an epsilon, which is not the node's output
          add(value, each.name.empty() ? value : each.name, each, folder);
        }
      }
    }
  }

  /// The masks and bad weights in a stored value, or in the node whose first output it is. Null if
  /// nothing is stored there, or it could not be read.
  [[nodiscard]] const std::vector<ops::operand>* find(std::string_view value) const {
    const auto found = surveyed_.find(value);
    return found != surveyed_.end() ? &found->second : nullptr;
  }

  /// Null if it is not stored, or could not be read.
  [[nodiscard]] std::shared_ptr<const stored_value> stored(std::string_view value) const {
    const auto found = stored_.find(std::string(value));
    return found != stored_.end() ? found->second : nullptr;
  }

  [[nodiscard]] bool is_bad(std::string_view value) const {
    const std::vector<ops::operand>* noted = find(value);
    return noted != nullptr &&
           std::ranges::count(*noted, input_kind::weight, &ops::operand::kind) != 0;
  }

private:
  /// Gives its summary, if it can be read.
  std::optional<ops::operand> add(std::string_view value, std::string_view name,
                                  const onnx::tensor& stored, const std::string& folder) {
    const onnx::tensor_values values(stored, folder);
    if (stored.type && !is_floating(*stored.type)) {
      surveyed_[value];
      return ops::operand{std::string(name), input_kind::constant, values.layout()};
    }
    const statistics found = stored.type ? scan<ops::operand_needs>(values) : statistics{};
    if (!found.has(ops::operand_needs)) {
      return std::nullopt;
    }
    const bool bad = found.non_finite.total() != 0 && !is_stored_mask(found);
    ops::operand noted = ops::make_operand(
        std::string(name), bad ? input_kind::weight : input_kind::constant, values.layout(), found);
    std::vector<ops::operand>& list = surveyed_[value];
    if (noted.bad.total() != 0 || noted.at_limit()) {
      list.push_back(noted);
    } else if (found.count > 1) {
      noted.kind = input_kind::weight;
    }
    return noted;
  }

  void keep(const std::optional<ops::operand>& summary, const onnx::tensor_values& values) {
    if (!summary) {
      return;
    }
    stored_value kept{*summary};
    const std::size_t width = size_of(values.layout().type);
    std::vector<std::byte> bytes;
    const auto copy = [&](run part) {
      bytes.insert(bytes.end(), part.data, part.data + part.count * width);
      return true;
    };
    if (outline_of(values).size() * width <= stored_value::max_bytes &&
        for_each_run(values, copy)) {
      kept.bytes = std::move(bytes);
    }
    stored_.emplace(summary->name, std::make_shared<const stored_value>(std::move(kept)));
  }

  std::unordered_map<std::string_view, std::vector<ops::operand>> surveyed_;
  std::unordered_map<std::string, std::shared_ptr<const stored_value>> stored_;
};

} // namespace tensorvigil::detail::onnxruntime
