#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::graphs {

/// How an op's FLOPs follow from its shapes.
enum class formula : std::uint8_t {
  unknown,
  none,          ///< it only moves, picks or fills values
  per_element,   ///< of its largest tensor
  rms_norm,      ///< square, sum, and two scalings
  norm,          ///< a mean as well; or a softmax's maximum, difference, power, sum and quotient
  product,       ///< the first input's last axis is summed over
  added_product, ///< the second's is, as the first is a bias
  gemm,          ///< the first input may be transposed
  convolution,
  kernel_first_convolution,
  transposed_convolution,
  attention,
  product_backward,
  added_product_backward,
  convolution_backward,
  attention_backward
};

struct op_rule {
  graphs::formula formula = graphs::formula::unknown;
  /// It does nothing but make its outputs from its inputs, and the same ones each time.
  bool pure = false;
};

/// By the names that LibTorch, ggml and ONNX give their ops. They are spelt out, as a type that
/// only resembles one may work otherwise.
inline op_rule rule_for(std::string_view type) {
  struct row {
    const char* names;
    op_rule rule;
  };
  // ggml's capitals are all that tells these from other engines' ops.
  constexpr row of_ggml[] = {{"NORM", {formula::norm, true}},
                             {"CONV_2D|CONV_2D_DW", {formula::kernel_first_convolution, true}},
                             {"CONV_*", {}}};
  constexpr row of_all[] = {
      {"view|viewas|unsafeview|reshape|reshapeas|flatten|unflatten|squeeze|unsqueeze|t|transpose|"
       "permute|movedim|swapaxes|expand|expandas|select|slice|narrow|split|splitwithsizes|chunk|"
       "unbind|asstrided|alias|detach|identity|shape|contiguous|cont|clone|dup|copy|cpy|to|tocopy|"
       "typeas|cast|cat|concat|stack|repeat|tile|flip|roll|triu|tril|pad|constantpadnd|im2col|"
       "embedding|index|indexselect|gather|getrows|setrows|where|maskedfill|fill|zero|zeros|"
       "zeroslike|ones|oneslike|full|fulllike|constantofshape|arange|range|item|localscalardense",
       {formula::none, true}},
      {"empty|emptylike|emptystrided|newempty|rand|randn|randint|randperm|randlike|randnlike",
       {formula::none, false}},
      {"add|add1|sub|rsub|mul|div|scale|neg|abs|sign|reciprocal|sqrt|rsqrt|sqr|square|pow|exp|"
       "expm1|log|log1p|log2|sin|cos|tanh|erf|sigmoid|relu|leakyrelu|elu|gelu|geluerf|silu|"
       "softplus|hardtanh|hardswish|hardsigmoid|clamp|clampmin|clampmax|clip|maximum|minimum|"
       "addcmul|addcdiv|lerp|eq|ne|lt|le|gt|ge|sum|sumrows|mean|max|min|amax|amin|argmax|argmin|"
       "cumsum|reducesum|reducemean|reducemax|reducemin",
       {formula::per_element, true}},
      {"dropout|nativedropout", {formula::per_element, false}},
      {"rmsnorm|rmsnormalization|simplifiedlayernormalization", {formula::rms_norm, true}},
      {"layernorm|nativelayernorm|layernormalization|groupnorm|nativegroupnorm|softmax|logsoftmax",
       {formula::norm, true}},
      // These may update their running statistics.
      {"batchnorm|nativebatchnorm|batchnormalization|instancenorm|instancenormalization",
       {formula::norm, false}},
      {"mm|bmm|mv|dot|matmul|linear|mulmat|mulmatid", {formula::product, true}},
      {"addmm|baddbmm|addmv", {formula::added_product, true}},
      {"gemm", {formula::gemm, true}},
      {"conv|conv?d|convolution|convolutionmode", {formula::convolution, true}},
      {"convtranspose|convtranspose?d", {formula::transposed_convolution, true}},
      {"scaleddotproductattention|flashattnext", {formula::attention, false}}, // it may drop out
      {"mmbackward0|bmmbackward0", {formula::product_backward}},
      {"addmmbackward0|baddbmmbackward0", {formula::added_product_backward}},
      // The second is that of _convolution, which a TorchScript trace calls.
      {"convolutionbackward0|convolutionbackward1", {formula::convolution_backward}},
      {"scaleddotproduct*attention*backward0", {formula::attention_backward}}};

  for (const row& each : of_ggml) {
    if (matches(each.names, type)) {
      return each.rule;
    }
  }
  std::string letters; // case and underscores do not count
  for (const char each : type) {
    const bool capital = each >= 'A' && each <= 'Z';
    letters.append(each == '_' ? 0 : 1, capital ? static_cast<char>(each - 'A' + 'a') : each);
  }
  for (const row& each : of_all) {
    if (matches(each.names, letters)) {
      return each.rule;
    }
  }
  return {};
}

} // namespace tensorvigil::detail::graphs
