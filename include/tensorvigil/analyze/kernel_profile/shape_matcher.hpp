#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/name_table.hpp>
#include <tensorvigil/core/op_details.hpp>

namespace tensorvigil::detail::kernels {

using layouts = name_table<tensor_layout>;

/// Gives an op that came with no details those of the tensors that were probed under its name and
/// its inputs'. The probe may come before the op is reported or after, so the op may have to wait.
/// Each op is handed once to `settle(op, phase)`.
class shape_matcher {
public:
  explicit shape_matcher(std::size_t max_names) noexcept : max_names_(max_names) {}

  void on_op(const op_info& op, phase in, layouts& weights, const auto& settle) {
    entry* const own = entry_of(op.name);
    if (own == nullptr) {
      settle(op, in);
      return;
    }
    release(op.name, *own, nullptr, weights, settle);
    own->type = op.type;
    own->device = op.device;
    own->inputs.assign(op.inputs.begin(), op.inputs.end());
    own->phase = in;
    own->waiting = op.nanoseconds;
    ++waiting_;
    if (std::exchange(own->unclaimed_in, 0) == step_) {
      release(op.name, *own, &*own->layout, weights, settle);
    }
  }

  void on_probe(std::string_view name, const tensor_layout& layout, layouts& weights,
                const auto& settle) {
    if (entry* const own = entry_of(name)) {
      own->unclaimed_in = own->waiting ? 0 : step_;
      release(name, *own, &layout, weights, settle);
      own->layout = layout;
    }
  }

  /// Those that still wait go without shapes.
  void end_step(layouts& weights, const auto& settle) {
    for (auto each = names_.entries.begin(); waiting_ != 0; ++each) {
      release(each->first, each->second, nullptr, weights, settle);
    }
    ++step_;
  }

private:
  struct entry {
    std::optional<tensor_layout> layout;
    std::uint64_t unclaimed_in = 0;       // the step of a probe that no op has taken
    std::optional<std::uint64_t> waiting; // the time of the op that the rest describes
    std::string type;
    std::string device;
    std::vector<std::string> inputs;
    tensorvigil::phase phase = {};
  };

  entry* entry_of(std::string_view name) {
    return names_.entries.size() < max_names_ ? names_.find_or_add(name) : names_.find(name);
  }

  void release(std::string_view name, entry& op, const tensor_layout* made, layouts& weights,
               const auto& settle) {
    if (!op.waiting) {
      return;
    }
    --waiting_;
    input_names_.assign(op.inputs.begin(), op.inputs.end());
    inputs_.clear();
    for (const std::string_view input : input_names_) {
      inputs_.push_back(tensor_named(input, weights));
    }
    const op_tensor output = made != nullptr ? op_tensor{*made} : op_tensor{.has_layout = false};
    const op_details details{inputs_, {&output, 1}};
    settle(
        op_info{
            name, op.type, input_names_, std::exchange(op.waiting, {}), {}, &details, op.device},
        op.phase);
  }

  op_tensor tensor_named(std::string_view name, layouts& weights) {
    if (const tensor_layout* const weight = weights.find(name)) {
      return {.layout = *weight, .kind = input_kind::weight};
    }
    const entry* const probed = names_.find(name);
    return probed != nullptr && probed->layout ? op_tensor{*probed->layout}
                                               : op_tensor{.has_layout = false};
  }

  std::size_t max_names_;
  name_table<entry> names_;
  std::size_t waiting_ = 0;
  std::uint64_t step_ = 1;
  std::vector<std::string_view> input_names_; // these two only keep their storage
  std::vector<op_tensor> inputs_;
};

} // namespace tensorvigil::detail::kernels
