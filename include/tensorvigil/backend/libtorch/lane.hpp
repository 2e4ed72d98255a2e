#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/backend/libtorch/details.hpp>
#include <tensorvigil/backend/libtorch/hidden_layers.hpp>
#include <tensorvigil/backend/libtorch/inquest.hpp>
#include <tensorvigil/backend/libtorch/route.hpp>

namespace tensorvigil::detail::libtorch {

/// An op or a node that has run.
struct report {
  std::string_view name;
  inquest::facts facts;
  role which = role::activation;
  hints hint = {.intermediate = true};
  node_links nodes = {};
};

/// Where one thread stands in a step, and how what it runs reaches the pipeline or its requests.
class lane {
public:
  std::shared_ptr<session> watch;
  namer names;
  hidden_layers layers;
  bool after_backward = false; ///< ops now work on gradients, which a loss scaler may overflow

  [[nodiscard]] interest wanted() const noexcept {
    return route::current() != nullptr ? route::current()->wanted() : watch->debug().interest();
  }

  /// Runs our own part of a callback, unless the watch is gone.
  void guarded(const auto& work) const noexcept {
    const mute ours;
    try {
      watch->while_open([&] {
        try {
          work();
        } catch (const c10::Error& /*refusal*/) { // some kind of tensor would not be looked at
          watch->debug().activation("(an op of LibTorch)", unreadable{view_error::out_of_reach});
        }
      });
    } catch (...) {
      watch->thrown.keep_current();
    }
  }

  /// Begins afresh if a step has ended since the last call.
  void catch_up() {
    const std::uint64_t now = watch->step() + route::changes();
    if (std::exchange(epoch_, now) != now) {
      restart();
    }
  }

  /// Goes on with the same pass under another attachment.
  void switch_to(const std::shared_ptr<session>& other) {
    epoch_ += other->step() - watch->step();
    watch = other;
  }

  void restart() {
    names.restart();
    layers.end_pass();
    producers_.forget();
    after_backward = blamed_input_ = troubled_ = false;
  }

  /// Checks the `index`th tensor that an op gave. Integers cannot be at fault.
  void check(const report& op, const at::Tensor& output, std::size_t index) {
    if (!output.is_floating_point() && !output.is_complex()) {
      return;
    }
    const auto blame_input = [&](const at::Tensor& input, const inquest& op_itself,
                                 const explanation& found) {
      if (op.which == role::activation && !std::exchange(blamed_input_, true)) {
        const parameter* const buffer = watch->model().buffer_of(input);
        const told why({.note = text({buffer != nullptr ? "" : unknown_origin, found.note}),
                        .cause = found.cause},
                       &op_itself);
        show(op.which, buffer != nullptr ? buffer->name : text({op.name, ".input"}), input,
             {.intermediate = true, .explainer = &why});
      }
    };
    inquest why(*watch, op.facts, blame_input);
    hints hint = op.hint;
    hint.explainer = &why;
    show(op.which, index == 0 ? op.name : (numbered_ = text({op.name, ":", index})), output, hint,
         &why);
    troubled_ = troubled_ || (why.found_fault() && hint.expected == expect::nothing);
  }

  /// While values are bad, so may be a cache that they are copied to. A later step that reads it
  /// is traced back by that.
  void check_buffer(const at::Tensor& written) const {
    if (const parameter* const buffer = troubled_ ? watch->model().buffer_of(written) : nullptr) {
      show(role::activation, buffer->name, written,
           {.expected = expect::infinity, .intermediate = true});
    }
  }

  void made(const at::Tensor& output, std::string_view name) {
    if (watch->model().find(output) == nullptr) {
      producers_.remember(key_of(output), name);
    }
  }

  /// Its inputs are named after parameters and the ops of this step. Call it before `made`.
  void tell(const report& op, std::span<const c10::IValue> results, std::uint64_t began,
            std::uint64_t ended) {
    inputs_.clear();
    for (const c10::IValue& argument : op.facts.arguments) {
      for_each_tensor(argument, [&](const at::Tensor& input) {
        const parameter* const weight = watch->model().find(input);
        const std::string_view name =
            weight != nullptr ? weight->name : producers_.recall(key_of(input));
        inputs_.push_back(name.empty() ? "input" : name);
      });
    }
    std::optional<detail_list> more;
    const op_info info{op.name,
                       op.facts.type,
                       inputs_,
                       ended - began,
                       ended,
                       wanted().op_details
                           ? &more.emplace(*watch, storages_, op.facts, op.nodes, results).details()
                           : nullptr};
    if (route::current() != nullptr) {
      route::current()->show(info);
    } else {
      watch->debug().op(info);
    }
  }

private:
  static constexpr const char* unknown_origin =
      "No op computed it: it came with the data, or is a buffer, a constant or memory that was "
      "never written. Check what feeds this op. ";

  void show(role which, std::string_view name, const at::Tensor& tensor, const hints& hint,
            inquest* op = nullptr) const {
    if (route::current() != nullptr) {
      route::current()->show(*watch, which, name, tensor, hint, op);
    } else {
      send(watch->debug(), which, name, watch->read(tensor), hint);
    }
  }

  std::uint64_t epoch_ = 0;
  bool blamed_input_ = false; // later bad inputs are the outputs of ops that were reported
  bool troubled_ = false;
  name_memory producers_;
  lifetimes storages_;
  std::vector<std::string_view> inputs_;
  std::string numbered_;
};

} // namespace tensorvigil::detail::libtorch
