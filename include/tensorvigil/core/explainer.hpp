#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/core/non_finite_counts.hpp>
#include <tensorvigil/core/op_call.hpp>
#include <tensorvigil/core/root_cause.hpp>
#include <tensorvigil/core/tensor_data.hpp>

namespace tensorvigil {

namespace detail {

/// How a note ends if the op itself is at fault, and its mechanism is not known.
inline constexpr std::string_view made_from_finite_inputs = " made it from finite inputs.";

} // namespace detail

/// What an engine can tell of an op's output.
struct explanation {
  expect expected = expect::nothing; ///< the non-finite values that are meant, as a mask's are
  std::string note = {};             ///< sentences on where the others came from
  std::optional<root_cause> cause = {};
};

/// The tensor that an explainer is asked about.
struct op_output {
  const tensor_data& values;
  non_finite_counts bad;
  bool statistics_only = false; ///< as in `limits`: the note must give no value exactly
};

/// Speaks for the op that made a probe's tensor, for as long as that probe runs.
class explainer {
public:
  /// Is asked only if the tensor has non-finite values or `hints::absorbs` is set. No lock is held,
  /// and it may probe the op's inputs, whose findings then come first.
  [[nodiscard]] virtual explanation explain(const op_output& output) const = 0;

  /// Calls `sink` once, unless the op's inputs are not known.
  virtual void show_call(op_sink /*sink*/) const {}

protected:
  ~explainer() = default;
};

} // namespace tensorvigil
