#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>

#include <tensorvigil/analyze/op_lint/seen_op.hpp>

namespace tensorvigil::detail::lint {

/// What a tensor's values have been through since they were last computed.
struct ancestry {
  std::string softmax = {}; ///< the op that made them, if it is one
  std::string cast = {};    ///< the first op that changed their dtype
  dtype cast_from = dtype::f32;
  std::string through = {}; ///< the name of a dtype on the way that holds less than that one
  bool new_axis = false;    ///< the latest view added an axis
};

/// The op's input whose values it passes on, or null.
inline const operand* source_of(const seen_op& op) noexcept {
  const bool idle_dropout = op.what == op_class::dropout && op.setting("train|training") == 0;
  if (op.inputs.empty() || (computes(op.what) && !idle_dropout)) {
    return nullptr;
  }
  return op.what == op_class::assign ? &op.inputs.back() : &op.inputs.front();
}

/// Whether it turns one floating dtype into another.
inline bool converts(const operand& from, const operand& to) noexcept {
  return from.layout != nullptr && to.layout != nullptr && from.layout->type != to.layout->type &&
         is_floating(from.layout->type) && is_floating(to.layout->type) &&
         count_of(from.layout->shape) == count_of(to.layout->shape);
}

/// Follows values through views, copies and casts. A tensor is known by its name and its memory
/// together: a layer that runs twice repeats its names, and an allocator its addresses.
class lineage {
public:
  [[nodiscard]] const ancestry* find(const operand& tensor) const {
    const auto memory = known_.find(tensor.storage);
    if (memory == known_.end()) {
      return nullptr;
    }
    const auto found = memory->second.find(tensor.name);
    return found != memory->second.end() ? &found->second : nullptr;
  }

  /// Unless `deep`, a tensor inherits nothing from the one that it shows or copies.
  void follow(const seen_op& op, bool deep) {
    if (op.what == op_class::broadcast) {
      return; // it writes nothing
    }
    const operand* const source = source_of(op);
    for (const operand& output : op.outputs) {
      ancestry made = source != nullptr ? inherited(op, *source, output, deep) : ancestry{};
      made.softmax = op.what == op_class::softmax ? std::string(op.name) : made.softmax;
      forget(output, source == nullptr || source->storage != output.storage);
      if (!made.softmax.empty() || !made.cast.empty() || made.new_axis) {
        remember(output, made);
      }
    }
  }

  void clear() noexcept {
    known_.clear();
    size_ = 0;
  }

private:
  /// When it is full it forgets all, which may cost a finding but cannot make one.
  static constexpr std::size_t capacity = 4096;

  [[nodiscard]] ancestry inherited(const seen_op& op, const operand& source, const operand& output,
                                   bool deep) const {
    const ancestry* const before = find(source);
    ancestry made = deep && before != nullptr ? *before : ancestry{};
    if (source.layout == nullptr || output.layout == nullptr) {
      return made;
    }
    const tensor_layout& from = *source.layout;
    const tensor_layout& to = *output.layout;
    made.new_axis =
        to.shape.size() > from.shape.size() || (made.new_axis && to.shape == from.shape);
    if (from.type == to.type) {
      return made;
    }
    if (op.what == op_class::move || !converts(source, output)) {
      return {.new_axis = made.new_axis}; // these are other values
    }
    if (made.cast.empty() || made.cast_from == to.type) {
      // A trip that has ended begins no other, or one mistake would be reported at each cast.
      made.cast = made.cast.empty() ? op.name : "";
      made.cast_from = from.type;
      made.through.clear();
    }
    if (size_of(to.type) <= size_of(made.cast_from)) {
      made.through = name_of(to.type);
    }
    return made;
  }

  /// A write reaches every view of the same memory.
  void forget(const operand& output, bool written) {
    const auto memory = known_.find(output.storage);
    if (memory == known_.end()) {
      return;
    }
    if (written && output.storage != 0) {
      size_ -= memory->second.size();
      known_.erase(memory);
    } else {
      size_ -= memory->second.erase(std::string(output.name));
    }
  }

  void remember(const operand& output, const ancestry& made) {
    if (size_ == capacity) {
      clear();
    }
    known_[output.storage].emplace(output.name, made);
    ++size_;
  }

  std::unordered_map<std::uintptr_t, std::map<std::string, ancestry, std::less<>>> known_;
  std::size_t size_ = 0;
};

} // namespace tensorvigil::detail::lint
