#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/site.hpp>

namespace tensorvigil {

/// Which tensors of two engines belong together. docs/diff.md describes it, and `load_mapping`
/// reads it from a file.
struct tensor_mapping {
  struct reshape {
    axes shape = {}; ///< one extent may be -1
  };
  struct permute {
    axes order = {}; ///< of the last axes, as many as it lists
  };
  struct slice {
    std::int64_t axis = 0;
    std::optional<std::int64_t> start = {};
    std::optional<std::int64_t> stop = {};
    std::int64_t step = 1;
  };
  /// Keeps as many of the last rows as the other side has.
  struct tail {
    std::int64_t axis = 0;
  };
  using change = std::variant<reshape, permute, slice, tail>;

  struct side {
    std::string name = {}; ///< a word in braces stands for a whole number
    std::optional<tensorvigil::role> role = {};
    std::optional<std::int64_t> occurrence = {}; ///< within a step; negative counts from the last
    std::optional<std::uint64_t> step = {};
    std::optional<std::int64_t> join = {}; ///< the axis along which the steps are joined
    std::vector<change> apply = {};
  };

  struct entry {
    side reference = {};
    side run = {};
  };

  std::vector<entry> tensors = {};
  std::vector<std::string> ignore = {}; ///< patterns, as for `matches`
  bool order_by_entries = false;
};

} // namespace tensorvigil
