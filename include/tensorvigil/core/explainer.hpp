#pragma once

#include <string>
#include <string_view>

#include <tensorvigil/core/non_finite_counts.hpp>

namespace tensorvigil {

/// How a note ends if the op itself is at fault.
inline constexpr std::string_view made_from_finite_inputs = " made it from finite inputs.";

/// What an engine can tell of the non-finite values in an op's output.
struct explanation {
  expect expected = expect::nothing; ///< those that are meant, as a mask's are
  std::string note = {};             ///< sentences on where the others came from
};

/// Is asked only if a tensor has non-finite values, and so may take its time. No lock is held, and
/// it may probe the op's inputs, whose findings then come first.
class explainer {
public:
  [[nodiscard]] virtual explanation explain(const non_finite_counts& found) const = 0;

protected:
  ~explainer() = default;
};

} // namespace tensorvigil
