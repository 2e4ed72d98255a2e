#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

namespace tensorvigil::tool {

/// What would become of a wider float's finite values in f16.
enum class f16_fit : std::uint8_t {
  fits,
  overflows, ///< the largest would be infinite
  vanishes   ///< all would be zero, though not all are
};

/// The figures of `tv::summary`, as they may be shown.
struct inspected_tensor {
  const stored_tensor* stored = nullptr;
  std::uint64_t nan_count = 0;
  std::uint64_t inf_count = 0;
  std::uint64_t zero_count = 0;
  std::optional<double> l2_norm = {};
  std::optional<double> min = {};
  std::optional<double> max = {};
  std::optional<double> mean = {};
  std::optional<double> stddev = {};
  std::optional<std::vector<std::uint64_t>> first_non_finite = {};
  f16_fit in_f16 = f16_fit::fits;
};

struct inspection {
  std::vector<inspected_tensor> tensors = {};
  std::vector<const stored_tensor*> skipped = {};
  std::vector<failure> failures = {};
  bool statistics_only = false;
};

std::string as_table(const inspection& result);
std::string as_json(const inspection& result);

} // namespace tensorvigil::tool
