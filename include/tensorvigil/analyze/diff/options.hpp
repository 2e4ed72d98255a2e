#pragma once

#include <optional>
#include <string>

#include <tensorvigil/config/differential_debugging_config.hpp>
#include <tensorvigil/io/tensor_file/gguf_type.hpp>
#include <tensorvigil/io/tensor_mapping.hpp>

namespace tensorvigil {

struct diff_options {
  /// Without one, tensors are paired by name, and then by shape and content.
  std::optional<tensor_mapping> mapping = {};
  /// The coarsest format that either side computes in, if the tensors' dtypes do not show it: such
  /// as "f16" or "q8_0" for f32 activations that come from such weights.
  std::string precision = {};
  /// A fixed limit on the relative error, instead of one that follows the noise. 0 asks for
  /// equality.
  std::optional<double> tolerance = {};
  differential_debugging_config config = {};
  gguf_types gguf = nullptr; ///< as for `list_tensors`
};

} // namespace tensorvigil
