#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include <tensorvigil/analyze/architecture_analysis/receptive_field.hpp>
#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/grown_to.hpp>
#include <tensorvigil/core/op_details.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::structure {

/// The integers of the attribute whose name fits, as in "[3, 3]". Empty if there is none.
inline std::optional<axes> integers_of(const op_info& op, std::string_view names) {
  if (op.details == nullptr) {
    return std::nullopt;
  }
  for (const op_attribute& each : op.details->attributes) {
    if (!matches(names, each.name)) {
      continue;
    }
    axes out;
    const char* const end = each.value.data() + each.value.size();
    for (const char* at = each.value.data(); at < end;) {
      std::int64_t value = 0;
      const auto read = std::from_chars(at, end, value);
      if (read.ec == std::errc{}) {
        out.push_back(value);
      }
      at = std::max(read.ptr, at + 1);
    }
    return out;
  }
  return std::nullopt;
}

/// Empty unless the engine gives the kernel and the stride.
inline std::optional<sliding_window> window_of(const op_info& op, bool pools) {
  std::optional<axes> kernel = integers_of(op, "kernel_size|kernel_shape");
  const std::optional<axes> stride = integers_of(op, "stride|strides");
  if (!kernel && stride && !pools && op.details->inputs.size() >= 2) {
    const axes& weight = op.details->inputs[1].layout.shape; // outputs, inputs, then the kernel
    kernel.emplace();
    for (std::size_t axis = 2; axis < weight.size(); ++axis) {
      kernel->push_back(weight[axis]);
    }
  }
  if (!kernel || kernel->empty() || !stride) {
    return std::nullopt;
  }
  // An empty stride is LibTorch's way to say that a pool's windows abut.
  return sliding_window{*kernel, stride->empty() && pools ? *kernel : *stride,
                        integers_of(op, "dilation|dilations").value_or(axes{1}), op.name};
}

/// Carries the receptive field from op to op. Where paths join, the widest goes on.
class field_tracker {
public:
  field_survey survey;

  void on_op(const op_info& op, std::size_t max_depth) {
    if (op.details != nullptr && op.details->backward) {
      return;
    }
    if (op.details != nullptr && op.details->freed) {
      for (const std::uintptr_t storage : *op.details->freed) {
        tensors_.erase(storage);
      }
    }
    const reach made = through(op, widest_input(op), max_depth);
    const std::size_t outputs = op.details != nullptr ? op.details->outputs.size() : 0;
    for (std::size_t i = 0; i < std::max<std::size_t>(outputs, 1); ++i) {
      const std::uintptr_t key = key_of(op.name, i < outputs ? op.details->outputs[i].storage : 0);
      if (made.field.depth == 0 && !made.lost) {
        tensors_.erase(key);
      } else if (tensors_.size() < max_tensors || tensors_.contains(key)) {
        tensors_[key] = made;
      } else {
        survey.caveat = "The receptive field is a lower bound: a step had too many tensors.";
      }
    }
  }

  void end_step() noexcept {
    tensors_.clear();
  }

private:
  struct reach {
    receptive_field field;
    bool lost = false; // behind an op that cannot be followed
  };

  static constexpr std::size_t max_tensors = std::size_t{1} << 16U;

  static std::uintptr_t key_of(std::string_view name, std::uintptr_t storage) noexcept {
    return storage != 0 ? storage : std::hash<std::string_view>{}(name);
  }

  [[nodiscard]] reach widest_input(const op_info& op) const {
    const std::size_t detailed = op.details != nullptr ? op.details->inputs.size() : 0;
    reach out;
    for (std::size_t i = 0; i < std::max(op.inputs.size(), detailed); ++i) {
      const auto found = tensors_.find(key_of(i < op.inputs.size() ? op.inputs[i] : "",
                                              i < detailed ? op.details->inputs[i].storage : 0));
      if (found == tensors_.end()) {
        continue;
      }
      const receptive_field& other = found->second.field;
      out.lost = out.lost || found->second.lost;
      if (out.field.depth == 0 || out.field.size.size() != other.size.size()) {
        out.field = other.depth > out.field.depth ? other : out.field;
        continue;
      }
      out.field.depth = std::max(out.field.depth, other.depth);
      for (std::size_t axis = 0; axis < other.size.size(); ++axis) {
        out.field.size[axis] = std::max(out.field.size[axis], other.size[axis]);
        out.field.jump[axis] = std::max(out.field.jump[axis], other.jump[axis]);
      }
    }
    return out;
  }

  reach through(const op_info& op, const reach& before, std::size_t max_depth) {
    std::string type; // engines differ in case and underscores
    for (const char each : op.type) {
      const bool capital = each >= 'A' && each <= 'Z';
      type.append(each == '_' ? 0 : 1, capital ? static_cast<char>(each - 'A' + 'a') : each);
    }
    if (matches("adaptive*pool*|global*pool", type)) {
      return {}; // it sees all of its input, so only the paths beside it have a field to speak of
    }
    const bool pools = matches("maxpool*|avgpool*|averagepool|lppool*|pool?d", type);
    const bool enlarges = matches("convtranspose*|upsample*|upscale|resize|pixelshuffle", type) ||
                          (type == "convolution" && is_transposed(op));
    if (before.lost ||
        (!pools && !enlarges && !matches("conv|conv?d|conv?ddw|convolution|im2col", type))) {
      return before;
    }
    const std::optional<sliding_window> window = window_of(op, pools);
    if (enlarges || !window) {
      return lose(text({"The receptive field is not known from ", quoted{op.name}, " on: ",
                        enlarges ? "it upsamples."
                                 : "the engine does not give its kernel and "
                                   "stride. Give the layers in `windows`."}));
    }
    const std::optional<receptive_field> after = seen_through(before.field, *window);
    if (!after || after->depth > max_depth) {
      return lose(after ? too_deep : objection_to_window(quoted{op.name}));
    }
    receptive_field& kept = grown_to(survey.fields, after->depth - 1);
    kept = kept.depth == 0 || longest(after->size) > longest(kept.size) ? *after : kept;
    return {*after};
  }

  static bool is_transposed(const op_info& op) {
    return op.details != nullptr &&
           std::ranges::any_of(op.details->attributes, [](const op_attribute& each) {
             return each.name == "transposed" && matches("True|true|1", each.value);
           });
  }

  reach lose(const std::string& reason) {
    survey.caveat = survey.caveat.empty() ? reason : survey.caveat;
    return {{}, true};
  }

  std::unordered_map<std::uintptr_t, reach> tensors_; // by storage, or else by the name's hash
};

} // namespace tensorvigil::detail::structure
