#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include <tensorvigil/core/op_call.hpp>
#include <tensorvigil/core/view.hpp>

namespace tensorvigil {

/// A tensor that an op read or made, without its values.
struct op_tensor {
  tensor_layout layout = {};
  /// The same for tensors that share their memory, as long as they live. 0 if it is not known.
  std::uintptr_t storage = 0;
  std::uint64_t offset = 0; ///< within that, in bytes
  input_kind kind = input_kind::value;
  axes strides = {}; ///< in any unit, as they only tell views apart; may be left out if it is dense
  std::optional<std::uint64_t> storage_bytes = {}; ///< all of it; if empty, the layout's size
  bool written = false;   ///< an input that the op changed. Otherwise, to share storage is to view.
  bool has_layout = true; ///< false if the engine does not show it
  std::uint32_t position = 0;  ///< of an output among the op's results, some of which may be absent
  std::uint64_t next_node = 0; ///< of a backward node's output: the node that it goes to, or 0
};

/// What an engine adds to an `op_info` if `interest::op_details` is set. No trace records it.
struct op_details {
  std::span<const op_tensor> inputs = {}; ///< one for each of `op_info::inputs`
  std::span<const op_tensor> outputs = {};
  std::span<const op_attribute> attributes = {}; ///< plain numbers among its operands too
  bool records_gradient = false;                 ///< it was added to a graph for a backward pass
  bool backward = false;                         ///< it belongs to a backward pass
  /// The numbers of the backward nodes that it made, or that it is, from `first_node` on.
  std::uint64_t first_node = 0;
  std::uint64_t node_count = 0;
  /// The storages that were freed since the op before, if the engine can tell.
  std::optional<std::span<const std::uintptr_t>> freed = {};
};

} // namespace tensorvigil
