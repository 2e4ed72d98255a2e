#pragma once

#include <cstdint>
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
};

/// What an engine adds to an `op_info` if `interest::op_details` is set. No trace records it.
struct op_details {
  std::span<const op_tensor> inputs = {}; ///< one for each of `op_info::inputs`
  std::span<const op_tensor> outputs = {};
  std::span<const op_attribute> attributes = {}; ///< plain numbers among its operands too
  bool records_gradient = false;                 ///< it was added to a graph for a backward pass
  bool backward = false;                         ///< it belongs to a backward pass
};

} // namespace tensorvigil
