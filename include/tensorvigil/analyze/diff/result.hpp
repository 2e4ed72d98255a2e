#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/view.hpp>
#include <tensorvigil/io/failure.hpp>

namespace tensorvigil {

/// Two tensors side by side.
struct tensor_comparison {
  enum class match : std::uint8_t { name, mapping, content, position };
  /// What both sides had. Only `values` gives exact figures.
  enum class basis : std::uint8_t { values, fingerprint, statistics, non_finite_counts };

  std::string name = {}; ///< in the reference
  std::string run_name = {};
  std::optional<tensorvigil::role> role = {};
  std::optional<std::uint64_t> step = {};
  std::optional<std::string> scope = {};
  tensor_layout reference = {}; ///< after the mapping's changes
  tensor_layout run = {};
  match matched_by = match::name;
  basis compared_on = basis::values;

  bool departs = false;
  /// The relative error that was judged, which a few huge values cannot hide.
  std::optional<double> error = {};
  std::optional<double> limit = {}; ///< that `error` was held to
  std::string_view precision = {};  ///< that the limit follows; empty for integers

  // Of the elements that are finite on both sides.
  std::optional<double> relative_l2 = {};
  std::optional<double> cosine = {};
  std::optional<double> max_error = {};
  std::optional<axes> max_error_at = {};
  std::optional<std::uint64_t> max_ulps = {}; ///< in the coarser dtype
  /// Elements where a NaN or an infinity meets anything but its like.
  std::optional<std::uint64_t> non_finite_mismatches = {};
};

/// How a tensor departs from its reference.
struct departure {
  enum class pattern : std::uint8_t {
    shape,
    non_finite,
    transposed,
    permuted,
    other_tensor,
    scaled,
    shifted,
    element,
    row,
    channel,
    from_position,
    unstructured
  };

  pattern kind = pattern::unstructured;
  std::string description = {}; ///< worded to follow "it"
  std::string advice = {};
  std::optional<std::size_t> axis = {};    ///< of the reference
  std::optional<std::uint64_t> index = {}; ///< along `axis`; without one, a row-major position
  std::optional<double> amount = {};       ///< a factor or an offset
};

struct divergence : tensor_comparison {
  departure how = {};
};

/// The times of an op, or of whole steps, in two traces.
struct timing_comparison {
  std::string name = {}; ///< in the reference; "step" for steps
  bool is_step = false;
  std::uint64_t reference_count = 0;
  std::uint64_t run_count = 0;
  double reference_seconds = 0; ///< the geometric mean
  double run_seconds = 0;
  std::optional<double> p_value = {};          ///< of Welch's test on the logarithms, two-sided
  std::optional<double> adjusted_p_value = {}; ///< by Holm's method
  bool changed = false; ///< significantly, and by more than `performance_delta_threshold`
  bool regression = false;

  [[nodiscard]] double ratio() const noexcept {
    return run_seconds / reference_seconds;
  }
};

struct diff_result {
  enum class ordering : std::uint8_t { run, reference, mapping, names };

  struct unmatched_name {
    std::string name = {};
    std::uint64_t count = 0; ///< of its tensors that were not compared
    std::uint64_t total = 0;
  };

  /// A `run_info` that differs between two traces.
  struct changed_fact {
    std::string key = {};
    std::optional<std::string> reference = {};
    std::optional<std::string> run = {};
  };

  /// A side could not be read, an option is wrong, or nothing matched.
  std::optional<failure> error = {};
  std::optional<divergence> first_divergence = {};
  std::vector<tensor_comparison> tensors = {};
  ordering order = ordering::names; ///< whose order `tensors` are in
  /// The largest `error` and `limit` before the first divergence. A bug below the floor would hide.
  std::optional<double> noise = {};
  std::optional<double> noise_floor = {};
  std::vector<unmatched_name> unmatched_reference = {};
  std::vector<unmatched_name> unmatched_run = {};
  std::vector<std::size_t> unused_entries = {}; ///< of the mapping
  std::vector<timing_comparison> timings = {};  ///< the changed ones first, by the time at stake
  std::vector<changed_fact> changed_facts = {};
  std::vector<std::string> notes = {}; ///< what the comparison could not see

  /// False also if it could not be made.
  [[nodiscard]] bool agrees() const noexcept {
    return !error && !first_divergence;
  }

  /// A divergence or an error is a High finding, and a regression in time a Medium one.
  [[nodiscard]] analysis to_analysis() const;
};

constexpr std::string_view name_of(tensor_comparison::match which) noexcept {
  constexpr const char* names[] = {"name", "mapping", "content", "position"};
  return names[static_cast<int>(which)];
}

constexpr std::string_view name_of(tensor_comparison::basis which) noexcept {
  constexpr const char* names[] = {"values", "fingerprint", "statistics", "non_finite_counts"};
  return names[static_cast<int>(which)];
}

constexpr std::string_view name_of(departure::pattern which) noexcept {
  constexpr const char* names[] = {"shape",        "non_finite", "transposed",    "permuted",
                                   "other_tensor", "scaled",     "shifted",       "element",
                                   "row",          "channel",    "from_position", "unstructured"};
  return names[static_cast<int>(which)];
}

constexpr std::string_view name_of(diff_result::ordering which) noexcept {
  constexpr const char* names[] = {"run", "reference", "mapping", "names"};
  return names[static_cast<int>(which)];
}

} // namespace tensorvigil
