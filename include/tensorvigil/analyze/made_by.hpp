#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include <tensorvigil/analyze/ops/blame.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/hints.hpp>

namespace tensorvigil {

/// The type of an op, by its usual name in LibTorch, ggml or ONNX: "matmul", "softmax", "div".
class op_type {
public:
  /// A literal is looked up at compile time.
  consteval op_type(const char* name) noexcept : op_type(std::string_view(name)) {}

  /// This takes a microsecond or two, so keep the result. It does not copy the name.
  explicit constexpr op_type(std::string_view name) noexcept
      : name_(name), family_(detail::ops::family_of(name)) {}

private:
  friend class made_by;

  std::string_view name_;
  detail::ops::family family_;
};

/// Tells a probe which op made its tensor, and from what, so that a finding can name the cause:
///
///     debug.activation("probs", probs, tv::made_by("softmax", {{"scores", scores}}));
///
/// It refers to its arguments, so it is written inside the call.
class made_by final : explainer {
public:
  made_by(op_type type, std::span<const op_input> inputs, const hints& others = {}) noexcept
      : type_(type), inputs_(inputs), hints_(others) {}

  made_by(op_type type, std::initializer_list<op_input> inputs, const hints& others = {}) noexcept
      : made_by(type, std::span(inputs.begin(), inputs.size()), others) {}

  operator hints() const&& noexcept {
    hints all = hints_;
    all.absorbs =
        type_.family_ == detail::ops::family::row_norm || detail::ops::saturates(type_.family_);
    all.explainer = this;
    return all;
  }

private:
  [[nodiscard]] explanation explain(const op_output& output) const override {
    if (output.bad.total() == 0) {
      return detail::ops::absorbed(type_.family_, {type_.name_, inputs_}, output);
    }
    explanation why = detail::ops::blame(type_.name_, true, detail::ops::examine(inputs_), output);
    why.expected = why.expected & expect::negative_infinity;
    for (const op_input& input : inputs_) {
      const bool unread = !input.values || !detail::outline_of(*input.values).valid();
      if (unread && why.cause && why.cause->mechanism < mechanism::bad_weight) {
        detail::append(why.note, {" That is if ", detail::quoted{input.name},
                                  " was finite, which could not be read."});
      }
    }
    return why;
  }

  void show_call(op_sink sink) const override {
    sink({type_.name_, inputs_});
  }

  op_type type_;
  std::span<const op_input> inputs_;
  hints hints_;
};

} // namespace tensorvigil
