#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <tensorvigil/backend/libtorch/inquest.hpp>
#include <tensorvigil/backend/libtorch/lifetimes.hpp>
#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::libtorch {

/// An op's part in the autograd graph, by the numbers of the nodes.
struct node_links {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::span<const std::uint64_t> next = {}; ///< for each result of a node
};

/// Holds what an op's `op_details` refer to.
class detail_list {
public:
  detail_list(const session& watch, lifetimes& storages, const inquest::facts& op,
              const node_links& nodes, std::span<const c10::IValue> results) {
    for (std::size_t i = 0; i < op.arguments.size(); ++i) {
      for_each_tensor(op.arguments[i], [&](const at::Tensor& input) {
        inputs_.push_back(outline(watch, storages, input));
        inputs_.back().written = op.op != nullptr && std::ranges::count(op.op->written, i) != 0;
      });
    }
    for (std::uint32_t i = 0; i < results.size(); ++i) {
      for_each_tensor(results[i], [&](const at::Tensor& output) {
        outputs_.push_back(outline(watch, storages, output));
        outputs_.back().position = i;
        outputs_.back().next_node = i < nodes.next.size() ? nodes.next[i] : 0;
        details_.records_gradient =
            details_.records_gradient || (at::GradMode::is_enabled() && output.requires_grad());
      });
    }
    if (op.op != nullptr) {
      attributes_ = attributes_of(op.arguments, *op.op, true);
    }
    details_ = {inputs_, outputs_, attributes_, details_.records_gradient, op.op == nullptr};
    details_.first_node = nodes.first;
    details_.node_count = nodes.count;
    details_.freed = storages.take_freed();
  }

  [[nodiscard]] const op_details& details() const noexcept {
    return details_;
  }

private:
  static op_tensor outline(const session& watch, lifetimes& storages, const at::Tensor& tensor) {
    if (why_unreadable(tensor) != view_error::none) {
      return {.has_layout = false};
    }
    const bool weight =
        watch.model().find(tensor) != nullptr || (tensor.requires_grad() && tensor.is_leaf());
    return {watch.read(tensor).layout(),
            storages.follow(tensor.storage()),
            static_cast<std::uint64_t>(tensor.storage_offset() * tensor.element_size()),
            weight ? input_kind::weight : input_kind::value,
            tensor.strides(),
            tensor.storage().nbytes()};
  }

  std::vector<op_tensor> inputs_;
  std::vector<op_tensor> outputs_;
  std::vector<op_attribute> attributes_;
  op_details details_;
};

} // namespace tensorvigil::detail::libtorch
