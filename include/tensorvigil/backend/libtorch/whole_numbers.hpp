#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include <tensorvigil/backend/libtorch/arguments.hpp>

namespace tensorvigil::detail::libtorch {

/// Remembers the latest floating tensors that were computed from positions, counts or flags alone.
/// Their log(0) makes a mask, as in `log(keep)`, or is dropped by a selection, as in T5's buckets.
class whole_numbers {
public:
  /// Whether an op's tensors are all of that kind, or mere numbers. Narrow integers are data.
  [[nodiscard]] bool account_for(std::span<const c10::IValue> arguments) const {
    bool some = false;
    bool all = true;
    for (std::size_t i = 0; all && i < arguments.size(); ++i) {
      for_each_tensor(arguments[i], [&](const at::Tensor& input) {
        const at::ScalarType type = input.scalar_type();
        const bool whole = type == at::kLong || type == at::kInt || type == at::kBool || has(input);
        some = some || whole;
        all = all && (whole || (input.dim() == 0 && !input.requires_grad()));
      });
    }
    return some && all;
  }

  void note(const at::Tensor& output, bool whole) {
    // A weak reference holds no values, but keeps the address from being used again.
    std::erase_if(latest_,
                  [&](const reference& each) { return each.expired() || is(each, output); });
    if (whole && output.is_floating_point()) {
      latest_.erase(latest_.begin(), latest_.begin() + (latest_.size() == most ? 1 : 0));
      latest_.emplace_back(output.getIntrusivePtr());
    }
  }

private:
  using reference = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;

  static constexpr std::size_t most = 8;

  static bool is(const reference& each, const at::Tensor& tensor) noexcept {
    return each._unsafe_get_target() == tensor.unsafeGetTensorImpl();
  }

  [[nodiscard]] bool has(const at::Tensor& tensor) const noexcept {
    return std::ranges::any_of(latest_, [&](const reference& each) { return is(each, tensor); });
  }

  std::vector<reference> latest_;
};

} // namespace tensorvigil::detail::libtorch
