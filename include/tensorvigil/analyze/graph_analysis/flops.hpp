#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <tensorvigil/analyze/graph_analysis/op_rule.hpp>
#include <tensorvigil/core/op_details.hpp>

// A multiplication and an addition are two FLOPs. A product's bias is not counted, nor is a mask
// taken to save attention any work: both as in PyTorch's counter.
namespace tensorvigil::detail::graphs {

/// Empty for a tensor whose shape is not known, or cannot be.
inline std::optional<std::uint64_t> elements_of(const op_tensor& tensor) noexcept {
  if (!tensor.has_layout || tensor.layout.type > dtype::boolean) {
    return std::nullopt;
  }
  // A view judges the shape, and nothing is read through it.
  const view outline(&tensor, tensor.layout.type, tensor.layout.shape);
  return outline.valid() ? std::optional(outline.size()) : std::nullopt;
}

/// A broadcast or a quantized tensor takes less room than its layout.
inline std::uint64_t bytes_of(const op_tensor& tensor) noexcept {
  const std::optional<std::uint64_t> count = elements_of(tensor);
  const std::uint64_t dense = count ? *count * size_of(tensor.layout.type) : 0;
  return std::min(dense, tensor.storage_bytes.value_or(dense));
}

struct work {
  std::optional<double> flops = {};
  double backward = 0; ///< for a convolution, of each gradient; for attention, of all three
};

/// Applies the formulas to one op. Each gives nothing if the op lacks a tensor or an axis for it.
class flop_counter {
public:
  /// `forward` is the `work::backward` of the op that made this node, if that is known.
  flop_counter(const op_details& op, std::optional<double> forward) noexcept
      : op_(op), in_(op.inputs), out_(op.outputs), forward_(forward) {}

  [[nodiscard]] work count(formula which) const noexcept {
    if (which == formula::none) {
      return {0.0};
    }
    const auto shaped = [](const op_tensor& each) { return elements_of(each).has_value(); };
    if (in_.empty() || out_.empty() || !std::ranges::all_of(in_, shaped) ||
        !std::ranges::all_of(out_, shaped)) {
      return {};
    }
    switch (which) {
    case formula::per_element:
      return {std::max(size(in_[0]), size(out_[0]))};
    case formula::rms_norm:
      return {4 * size(in_[0])};
    case formula::norm:
      return {5 * size(in_[0])};
    case formula::product:
      return product(0);
    case formula::added_product:
      return product(1);
    case formula::gemm:
      return has(0, 2) && out_[0].layout.shape.size() == 2
                 ? work{2 * size(in_[0]) * extent(out_[0], 1)}
                 : work{};
    case formula::convolution:
      return convolution(1, is_transposed() ? in_[0] : out_[0]);
    case formula::kernel_first_convolution:
      return convolution(0, out_[0]);
    case formula::transposed_convolution:
      return convolution(1, in_[0]);
    case formula::attention:
      return attention();
    case formula::product_backward:
      return product_backward(0);
    case formula::added_product_backward:
      return product_backward(1);
    case formula::convolution_backward:
      return convolution_backward();
    case formula::attention_backward:
      return {forward_};
    default:
      return {};
    }
  }

private:
  static double size(const op_tensor& tensor) noexcept {
    return static_cast<double>(elements_of(tensor).value_or(0));
  }

  /// The last axis is 1.
  static double extent(const op_tensor& tensor, std::size_t from_end) noexcept {
    const axes& shape = tensor.layout.shape;
    return static_cast<double>(shape[shape.size() - from_end]);
  }

  [[nodiscard]] bool has(std::size_t input, std::size_t least_rank) const noexcept {
    return input < in_.size() && in_[input].layout.shape.size() >= least_rank;
  }

  [[nodiscard]] bool is_transposed() const noexcept {
    return std::ranges::any_of(op_.attributes, [](const op_attribute& each) {
      return each.name == "transposed" && each.value == "True";
    });
  }

  [[nodiscard]] work product(std::size_t left) const noexcept {
    return has(left, 1) ? work{2 * size(out_[0]) * extent(in_[left], 1)} : work{};
  }

  /// Each value of `swept` meets one slice of the kernel, whose shape allows for the groups.
  [[nodiscard]] work convolution(std::size_t kernel, const op_tensor& swept) const noexcept {
    if (!has(kernel, 3) || in_[kernel].layout.shape[0] == 0) {
      return {};
    }
    const double slice = size(in_[kernel]) / static_cast<double>(in_[kernel].layout.shape[0]);
    return {2 * size(swept) * slice, 2 * size(swept) * slice};
  }

  /// A fused backward pass makes the scores again, and then four more products.
  [[nodiscard]] work attention() const noexcept {
    if (!has(0, 2) || !has(1, 2) || !has(2, 2) || size(in_[0]) == 0) {
      return {};
    }
    const double width = extent(in_[0], 1);
    const double value_width = extent(in_[2], 1);
    const double scores = size(in_[0]) / width * extent(in_[1], 2);
    return {2 * scores * (width + value_width), 2 * scores * (3 * width + 2 * value_width)};
  }

  /// From a gradient of m x n, the left factor's sums over n and the right one's over m.
  [[nodiscard]] work product_backward(std::uint32_t left) const noexcept {
    if (!has(0, 2)) {
      return {};
    }
    double flops = 0;
    for (const op_tensor& gradient : out_) {
      if (gradient.position >= left) {
        flops += 2 * size(gradient) * extent(in_[0], gradient.position == left ? 1 : 2);
      }
    }
    return {flops};
  }

  [[nodiscard]] work convolution_backward() const noexcept {
    const auto factors =
        std::ranges::count_if(out_, [](const op_tensor& each) { return each.position < 2; });
    return forward_ ? work{*forward_ * static_cast<double>(factors)} : work{};
  }

  const op_details& op_;
  std::span<const op_tensor> in_;
  std::span<const op_tensor> out_;
  std::optional<double> forward_;
};

} // namespace tensorvigil::detail::graphs
