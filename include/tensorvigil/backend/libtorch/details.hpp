#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include <tensorvigil/backend/libtorch/inquest.hpp>
#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::libtorch {

/// Holds what an op's `op_details` refer to.
class detail_list {
public:
  detail_list(const session& watch, const inquest::facts& op,
              std::span<const c10::IValue> results) {
    for (const c10::IValue& argument : op.arguments) {
      for_each_tensor(argument,
                      [&](const at::Tensor& input) { inputs_.push_back(outline(watch, input)); });
    }
    for (const c10::IValue& result : results) {
      for_each_tensor(result, [&](const at::Tensor& output) {
        outputs_.push_back(outline(watch, output));
        details_.records_gradient =
            details_.records_gradient || (at::GradMode::is_enabled() && output.requires_grad());
      });
    }
    if (op.op != nullptr) {
      attributes_ = attributes_of(op.arguments, *op.op, true);
    }
    details_ = {inputs_, outputs_, attributes_, details_.records_gradient, op.op == nullptr};
  }

  [[nodiscard]] const op_details& details() const noexcept {
    return details_;
  }

private:
  static op_tensor outline(const session& watch, const at::Tensor& tensor) {
    if (why_unreadable(tensor) != view_error::none) {
      return {};
    }
    const bool weight =
        watch.model().find(tensor) != nullptr || (tensor.requires_grad() && tensor.is_leaf());
    return {watch.read(tensor).layout(),
            std::bit_cast<std::uintptr_t>(tensor.storage().unsafeGetStorageImpl()),
            static_cast<std::uint64_t>(tensor.storage_offset() * tensor.element_size()),
            weight ? input_kind::weight : input_kind::value};
  }

  std::vector<op_tensor> inputs_;
  std::vector<op_tensor> outputs_;
  std::vector<op_attribute> attributes_;
  op_details details_;
};

} // namespace tensorvigil::detail::libtorch
