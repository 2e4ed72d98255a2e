#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/mutable_view.hpp>
#include <tensorvigil/analyze/sanitizer/constant_tensor.hpp>
#include <tensorvigil/analyze/sanitizer/result.hpp>
#include <tensorvigil/analyze/sanitizer/single_run.hpp>
#include <tensorvigil/analyze/sanitizer/trials.hpp>

namespace tensorvigil {

/// Finds what a kernel leaves unwritten, writes outside its tensors, or reads and should not. It
/// takes `mutable_view`s, and the backend's tensors in host memory, which must stay where they are.
template <class Backend = void>
class sanitizer {
  using use = detail::sanitizing::use;

public:
  /// The kernel writes all of it, and reads nothing that it has not written.
  template <class Tensor>
  sanitizer& output(std::string name, Tensor&& tensor, const padding& around = {}) {
    return add(std::move(name), use::output, detail::writable_with<Backend>(tensor), around);
  }

  /// The kernel only reads it.
  template <class Tensor>
  sanitizer& input(std::string name, Tensor&& tensor, const padding& around = {}) {
    return add(std::move(name), use::input, detail::writable_with<Backend>(tensor), around);
  }

  /// The kernel may read it and write it.
  template <class Tensor>
  sanitizer& in_place(std::string name, Tensor&& tensor, const padding& around = {}) {
    return add(std::move(name), use::in_place, detail::writable_with<Backend>(tensor), around);
  }

  /// Calls the kernel several times, with different poisons, and last on the memory as it was. So
  /// the tensors end as after one plain call, or as they began if a poisoned call throws.
  [[nodiscard]] sanitizer_result run(const std::function<void()>& kernel) {
    if (const auto refused = prepare()) {
      return *refused;
    }
    sanitizer_result result = detail::sanitizing::trials(operands_, kernel).run();
    kernel();
    ++result.runs;
    return result;
  }

  /// For a kernel that can run only once: call this before it, and `inspect` after it.
  void poison() {
    poisoned_ = !prepare();
    if (poisoned_) {
      detail::sanitizing::poison_all(operands_);
    }
  }

  /// Puts the padding back. An element that was not written keeps its poison.
  [[nodiscard]] sanitizer_result inspect() {
    if (std::exchange(poisoned_, false)) {
      return refused_.value_or(detail::sanitizing::inspect_all(operands_));
    }
    return prepare().value_or(
        sanitizer_result{check_status::refused, "poison() was not called before the kernel."});
  }

private:
  sanitizer& add(std::string name, use how, const std::optional<mutable_view>& tensor,
                 const padding& around) {
    if (poisoned_) {
      refuse(name, "it was declared between poison() and inspect()");
    } else if (!tensor || !tensor->valid()) {
      refuse(name, tensor ? describe(tensor->error()) : detail::not_in_host_memory);
    } else {
      admit({std::move(name), how, *tensor, around});
    }
    return *this;
  }

  void admit(detail::sanitizing::operand added) {
    if (!added.fits) {
      refuse(added.name, "it does not lie within its buffer");
    }
    if (2 * operands_.size() == detail::sanitizing::poison::marks) {
      refuse(added.name, "a sanitizer takes at most 31 tensors");
    }
    for (const auto& other : operands_) {
      const bool written = added.how != use::input || other.how != use::input;
      if (written && added.shares_elements_with(other)) {
        refuse(added.name, detail::text({"it shares elements with ", detail::quoted{other.name},
                                         "; declare them once, with in_place()"}));
      }
    }
    operands_.push_back(std::move(added));
  }

  void refuse(std::string_view name, std::string_view why) {
    if (!refused_) {
      refused_ = detail::sanitizing::refusal(name, why);
    }
  }

  /// Gives the refusal, if there is one.
  std::optional<sanitizer_result> prepare() {
    if (refused_) {
      return refused_;
    }
    if (operands_.empty()) {
      return sanitizer_result{check_status::refused, "No tensor was declared."};
    }
    const bool was_poisoned = std::exchange(poisoned_, false);
    for (auto& each : operands_) {
      if (was_poisoned) {
        each.restore_padding();
      }
      each.prepare(operands_);
    }
    return std::nullopt;
  }

  std::vector<detail::sanitizing::operand> operands_;
  std::optional<sanitizer_result> refused_;
  bool poisoned_ = false;
};

} // namespace tensorvigil
