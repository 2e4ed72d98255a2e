#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tensorvigil/analyze/diff/dense.hpp>
#include <tensorvigil/analyze/diff/digest.hpp>
#include <tensorvigil/analyze/diff/precision.hpp>
#include <tensorvigil/analyze/diff/timing.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/io/tensor_file/stored_tensor.hpp>

namespace tensorvigil::detail::diffing {

/// One tensor of a run, without its values.
struct entry {
  std::string name = {};
  std::optional<tensorvigil::role> role = {};
  std::optional<std::uint64_t> step = {};
  std::string scope = {};
  tensor_layout layout = {}; ///< with the dtype that the engine had
  std::variant<digest, stored_tensor> source = {};
};

/// What a trace, a file or a folder holds.
struct side {
  std::vector<entry> entries = {};
  bool executed_in_order = false; ///< if not, the entries are in the natural order of their names
  bool nameless = false;          ///< it is a lone .npy file
  run_times times = {};
  std::optional<std::map<std::string, std::string>> facts = {}; ///< if it is a trace
};

/// A tensor that is ready to be compared.
struct specimen {
  tensor_layout layout = {};
  const precision* format = nullptr;
  std::optional<dense> values = {};
  std::optional<digest> figures = {};
};

} // namespace tensorvigil::detail::diffing
