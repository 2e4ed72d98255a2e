#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/analyze/op_lint/lineage.hpp>
#include <tensorvigil/analyze/op_lint/result.hpp>

namespace tensorvigil::detail::lint {

inline axes squeezed(const axes& shape) noexcept {
  axes rest;
  for (const std::int64_t extent : shape) {
    if (extent != 1) {
      rest.push_back(extent);
    }
  }
  return rest;
}

/// The shape to which two tensors broadcast, if they would match but for axes of length 1, and
/// these lie so that each value meets many of the other's.
inline std::optional<axes> crossed(const axes& a, const axes& b) noexcept {
  if (squeezed(a) != squeezed(b)) {
    return std::nullopt;
  }
  axes both = a.size() >= b.size() ? a : b;
  const axes& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = both[both.size() - shorter.size() + axis];
    if (extent != shorter[axis] && extent != 1 && shorter[axis] != 1) {
      return std::nullopt;
    }
    extent = std::max(extent, shorter[axis]);
  }
  return count_of(a) != 0 && count_of(both) > count_of(a) ? std::optional(both) : std::nullopt;
}

/// Finds [n] against [n, 1] and the like.
class broadcast_rule {
public:
  std::optional<lint_hit> check(const seen_op& op, const lineage& values) {
    const bool is_loss = op.what == op_class::loss;
    if (is_loss && !op.inputs.empty() && expanded_ && op.inputs[0].name == expanded_->by) {
      return report(op, *expanded_);
    }
    if (op.what == op_class::broadcast) {
      expanded_ = crossing_in(op);
    } else if (is_loss || op.what == op_class::arithmetic || op.what == op_class::divide) {
      const std::optional<crossing> found = crossing_in(op);
      if (found && (is_loss || !looks_meant(op.inputs[0], op.inputs[1], values))) {
        return report(op, *found);
      }
    }
    return std::nullopt;
  }

private:
  struct crossing {
    std::string by;
    std::string operands;
    axes shape;
    std::uint64_t pairs; // if each value met only its own
  };

  static std::optional<crossing> crossing_in(const seen_op& op) {
    if (op.inputs.size() != 2 || op.inputs[0].layout == nullptr || op.inputs[1].layout == nullptr) {
      return std::nullopt;
    }
    const axes& a = op.inputs[0].layout->shape;
    const axes& b = op.inputs[1].layout->shape;
    const std::optional<axes> both = crossed(a, b);
    const tensor_layout* const made = op.outputs.front().layout;
    // An engine need not broadcast as NumPy does. A loss may have been reduced already.
    if (!both || (op.what != op_class::loss && made != nullptr &&
                  count_of(made->shape) != count_of(*both))) {
      return std::nullopt;
    }
    return crossing{std::string(op.name),
                    text({quoted{op.inputs[0].name}, " of shape ", a, " with ",
                          quoted{op.inputs[1].name}, " of shape ", b}),
                    *both, count_of(a)};
  }

  /// A bias, a mask, a table of indices, or an outer product that was spelt out.
  static bool looks_meant(const operand& a, const operand& b, const lineage& values) {
    const auto is_data = [](const operand& each) {
      return each.kind == input_kind::value && each.layout->type != dtype::boolean;
    };
    const std::size_t rank_a = a.layout->shape.size();
    const std::size_t rank_b = b.layout->shape.size();
    const ancestry* const column = values.find(rank_a > rank_b ? a : b);
    return !is_data(a) || !is_data(b) ||
           (!is_floating(a.layout->type) && !is_floating(b.layout->type)) || rank_a == rank_b ||
           (a.storage != 0 && a.storage == b.storage) || (column != nullptr && column->new_axis);
  }

  static lint_hit report(const seen_op& op, const crossing& seen) {
    lint_hit found =
        hit(lint_rule::accidental_broadcast,
            op.what == op_class::loss ? severity::high : severity::medium, op.name,
            text({"combines ", seen.operands, ". They broadcast to ", seen.shape, ": ",
                  count_of(seen.shape), " pairs, where ", seen.pairs, " would match one to one."}),
            "Give both the same shape, with squeeze or view. If all pairs are meant, give both "
            "the same rank, as [n, 1] and [1, n] have.");
    found.first.add_evidence("pairs", static_cast<double>(count_of(seen.shape)));
    found.first.add_evidence("matching_pairs", static_cast<double>(seen.pairs));
    return found;
  }

  std::optional<crossing> expanded_; // by the latest op that only broadcasts
};

} // namespace tensorvigil::detail::lint
