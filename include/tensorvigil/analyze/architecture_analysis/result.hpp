#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tensorvigil/analyze/architecture_analysis/receptive_field.hpp>
#include <tensorvigil/core/analysis.hpp>

namespace tensorvigil {

/// What lies under one prefix of the tensors' names. A tied weight counts under its first name.
struct module_size {
  std::string name = {};
  std::size_t level = 0; ///< the parts of its name
  std::uint64_t parameters = 0;
  std::optional<std::uint64_t> bytes = 0; ///< empty if a dtype's size is not known
  std::uint64_t frozen = 0;               ///< of the parameters, those hinted not to be trainable
  std::uint64_t buffer_values = 0;
  std::optional<std::uint64_t> buffer_bytes = 0;
  std::set<std::string> dtypes = {}; ///< of the parameters
};

struct tied_weight {
  std::string name;
  std::string same_as;
  std::uint64_t count = 0;
  bool by_storage = false; ///< otherwise it is only known to have the same values
};

struct odd_block {
  std::string name;
  std::string difference; ///< worded to follow the name
  /// It alone differs, and lies between others, where a model rarely means to have an exception.
  bool suspect = false;
};

/// Numbered modules, of which `alike` have the same tensors, shapes and dtypes.
struct repeated_blocks {
  std::string pattern; ///< such as "h.*"
  std::size_t count = 0;
  std::size_t alike = 0;
  std::uint64_t parameters_each = 0;
  std::vector<odd_block> odd = {};
};

/// Rows or columns of a weight that repeat another bit for bit. Those of zeros are left out, as
/// pruning, padding and adapters have them on purpose, unless every weight is all zeros.
struct repeated_units {
  std::string name;
  std::size_t axis = 0;
  std::uint64_t units = 0;
  std::uint64_t copies = 0;
  std::uint64_t first = 0; ///< one such pair
  std::uint64_t second = 0;

  [[nodiscard]] double share() const noexcept {
    return copies == 0 ? 0 : static_cast<double>(copies) / static_cast<double>(units);
  }
};

/// What a setting switched off is empty.
struct architecture_result {
  std::size_t tensors = 0;
  std::optional<module_size> total = {};
  std::vector<module_size> modules = {}; ///< each before those in it, in natural order
  std::vector<std::string> buffers = {};
  std::vector<tied_weight> ties = {};
  std::vector<repeated_blocks> blocks = {};
  std::optional<std::size_t> depth = {};  ///< the layers that have a weight matrix or a kernel
  std::optional<std::int64_t> width = {}; ///< the commonest extent of those weights' first two axes
  std::optional<std::int64_t> max_width = {};
  std::vector<receptive_field> fields = {};  ///< the widest at each depth
  std::vector<repeated_units> symmetry = {}; ///< the largest share first
  std::vector<std::string> notes = {};       ///< what was not measured, and why
  std::vector<finding> findings = {};

  /// The widest of all.
  [[nodiscard]] std::optional<receptive_field> field() const {
    using detail::structure::longest;
    std::optional<receptive_field> out;
    for (const receptive_field& each : fields) {
      out = !out || longest(each.size) >= longest(out->size) ? each : out;
    }
    return out;
  }

  /// Defined in wording.hpp.
  [[nodiscard]] inline analysis to_analysis() const;
};

} // namespace tensorvigil
