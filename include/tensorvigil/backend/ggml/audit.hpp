#pragma once

#include <cstdint>
#include <utility>

#include <ggml.h>

#include <tensorvigil/backend/ggml/node.hpp>
#include <tensorvigil/backend/ggml/tensor.hpp>
#include <tensorvigil/backend/ggml/walk.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/probe.hpp>
#include <tensorvigil/stat/scan.hpp>

namespace tensorvigil::detail::ggml {

/// Finds the non-finite values that never reach a layer's output. A product with quantized weights
/// rounds its other input to integers, which turns a lone NaN into a wrong but finite number.
///
/// That takes four more cuts in a layer, so only some graphs are audited. The usual cause is a bad
/// weight, which shows in every one.
class audit final : explainer {
public:
  audit(const walk& graph, std::uint32_t period) noexcept : graph_(graph), period_(period) {}

  void begin_graph() noexcept {
    // While the fault lasts, its incident must not close for want of looking.
    const bool found = std::exchange(found_, false);
    due_ = period_ != 0 && (graphs_++ % period_ == 0 || found);
    input_ = nullptr;
  }

  /// The first of the products that share an input, unless that input was probed anyway.
  bool wants(const ggml_tensor& node) noexcept {
    const bool product = node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID;
    if (!due_ || !product || !ggml_is_quantized(node.src[0]->type) || node.src[1] == input_) {
      return false;
    }
    input_ = node.src[1];
    const visited* known = graph_.find(producer_of(*input_));
    return known == nullptr || !known->read;
  }

  /// Probes the product's input, if it has non-finite values and the result has none.
  verdict check(const probe& target, const ggml_tensor& product) {
    if (is_finite(*input_) || !is_finite(product)) {
      return {};
    }
    found_ = true;
    product_ = &product;
    return target.activation(graph_.name_of(*input_), source(input_),
                             {.intermediate = true, .explainer = this});
  }

private:
  static bool is_finite(const ggml_tensor& tensor) {
    return scan<need::non_finite>(source(&tensor)).non_finite.total() == 0;
  }

  [[nodiscard]] explanation explain(const op_output& /*output*/) const override {
    return {.note = text({"The quantized product ", quoted{graph_.name_of(*product_)},
                          " rounded them to finite numbers, so the results are wrong but look "
                          R"(sound. Watch every node, with {.nodes = "*"}, to find the op and )"
                          "the weight."})};
  }

  const walk& graph_;
  std::uint32_t period_;
  std::uint64_t graphs_ = 0;
  bool due_ = false;
  bool found_ = false;
  const ggml_tensor* input_ = nullptr;
  const ggml_tensor* product_ = nullptr;
};

} // namespace tensorvigil::detail::ggml
