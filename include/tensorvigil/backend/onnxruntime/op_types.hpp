#pragma once

#include <string_view>

#include <tensorvigil/core/pattern.hpp>

// What is known of ONNX's ops, and of those that ONNX Runtime's own tools write into models.
namespace tensorvigil::detail::onnxruntime {

/// It applies a matrix or a filter to its first input.
constexpr bool is_linear(std::string_view type) noexcept {
  return matches("*MatMul*|*Gemm*|Conv*|*Conv|*Attention|*LSTM|GRU|RNN|Einsum", type);
}

/// It prepares a linear op's input, and is often fused into that op.
constexpr bool is_preparation(std::string_view type) noexcept {
  return matches("Cast|Pad|Transpose|DynamicQuantizeLinear", type);
}

/// It makes or restores integers, and is fused with its neighbours into an integer kernel.
constexpr bool is_quantized(std::string_view type) noexcept {
  return matches("QuantizeLinear|DequantizeLinear|QLinear*", type);
}

/// Its output does not depend on its input's values.
constexpr bool reads_only_shape(std::string_view type) noexcept {
  return type == "Shape" || type == "Size";
}

/// A mask's infinities pass through it.
constexpr bool carries_masks(std::string_view type) noexcept {
  return matches("Add|Sub|Mul|Div|Neg|Sum|Where|Min|Max|Clip|Cast|CastLike|Identity|Dropout|"
                 "Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Expand|Tile|Concat*|Split*|Slice|"
                 "Gather*|Scatter*|Pad|Trilu|ConstantOfShape|ReduceMax|ReduceMin|MaxPool|TopK|"
                 "TensorScatter|Compress|ReverseSequence|DepthToSpace|SpaceToDepth|CenterCropPad|"
                 "OneHot|GlobalMaxPool|LogSoftmax|Sequence*|Optional*|If|Loop|Scan",
                 type);
}

} // namespace tensorvigil::detail::onnxruntime
