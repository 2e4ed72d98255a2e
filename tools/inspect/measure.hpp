#pragma once

#include <optional>
#include <span>
#include <vector>

#include <tensorvigil/core/statistics.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

namespace tensorvigil::tool {

struct measurement {
  statistics found; ///< first positions are row-major, whatever the file's order
  std::optional<failure> error;
};

/// One for each tensor, and blank for those with no dtype. The number of threads, of which 0 means
/// one for each core, changes no bit of the results.
std::vector<measurement> measure(std::span<const stored_tensor> tensors, unsigned threads);

} // namespace tensorvigil::tool
