#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/check_status.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/axes.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// How a gradient is wrong.
enum class gradient_fault : std::uint8_t {
  non_finite,
  zero,
  spurious, ///< the loss does not depend on the parameter
  sign,
  scaled,
  transposed,
  decay_term, ///< it lacks a multiple of the parameter
  element,
  row,
  column,
  other
};

constexpr std::string_view name_of(gradient_fault fault) noexcept {
  constexpr const char* names[] = {"non_finite", "zero",       "spurious",   "sign",
                                   "scaled",     "transposed", "decay_term", "element",
                                   "row",        "column",     "other"};
  return names[static_cast<int>(fault)];
}

struct parameter_check {
  std::string name = {};
  check_status status = check_status::passed;
  std::string message = {}; ///< unless it passed; worded to follow "the gradient"
  std::optional<gradient_fault> fault = {};
  std::optional<double> factor = {}; ///< of `sign`, `scaled` and `decay_term`
  std::optional<axes> index = {};    ///< of a wrong element
  /// Both estimate an L2 norm as a share of the gradient's: of its error if it failed, and
  /// otherwise of an error that could have stayed hidden.
  std::optional<double> error = {};
  std::optional<double> resolution = {};
  std::optional<double> noise = {}; ///< the deviation of the loss
};

struct gradient_check_result {
  check_status status = check_status::passed;
  std::string reason = {}; ///< if no parameter could be checked
  std::vector<parameter_check> parameters = {};
  std::uint64_t evaluations = 0; ///< of the loss

  [[nodiscard]] bool passed() const noexcept {
    return status == check_status::passed;
  }

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::differencing {

inline finding finding_for(const parameter_check& checked) {
  constexpr const char* advice[] = {
      "Watch the backward pass for the first op that makes a NaN or an infinity.",
      "Look for a detached tensor, or a backward pass that does not reach this parameter.",
      "Check that the gradient was cleared, and that the loss reads this memory and not a copy.",
      "Look for a lost minus sign, or a difference taken the wrong way round.",
      "Look for a sum in place of a mean, a loss scale, or a gradient that was not cleared.",
      "Check the order of the operands in the product that makes it, and its strides.",
      "Have the loss and the gradient agree on weight decay.",
      "Check the bounds and the remainder of the loop that makes it.",
      "Check the bounds of the loop over rows, and that a repeated index adds to its row.",
      "Check the bounds and the remainder of the loop over columns.",
      "Look for a missing term in the backward pass, just after the last parameter that fails."};
  finding out{.kind = "wrong_gradient",
              .severity = severity::high,
              .site = checked.name,
              .role = role::gradient,
              .index = checked.index,
              .message = checked.message,
              .advice = advice[static_cast<int>(checked.fault.value_or(gradient_fault::other))]};
  if (checked.error) {
    out.add_evidence("relative_error", *checked.error);
  }
  if (checked.factor) {
    out.add_evidence("factor", *checked.factor);
  }
  return out;
}

inline std::vector<analysis::cell> row_for(const parameter_check& checked) {
  using cell = analysis::cell;
  const auto figure = [](std::optional<double> value) { return value ? cell(*value) : cell(); };
  return {checked.name,
          std::string(name_of(checked.status)),
          checked.fault ? cell(std::string(name_of(*checked.fault))) : cell(),
          figure(checked.error),
          figure(checked.resolution),
          checked.message.empty() ? cell() : cell(checked.message)};
}

} // namespace detail::differencing

inline analysis gradient_check_result::to_analysis() const {
  using detail::text;
  analysis out{.kind = "gradient_check",
               .columns = {"parameter", "status", "fault", "error", "resolution", "description"}};
  std::size_t passes = 0;
  for (const check_status wanted : {check_status::failed, check_status::refused,
                                    check_status::inconclusive, check_status::passed}) {
    // A backward pass carries an error towards the input, so the last to fail is nearest the cause.
    for (std::size_t i = parameters.size(); i-- > 0;) {
      const parameter_check& each = parameters[i];
      if (each.status != wanted) {
        continue;
      }
      out.rows.push_back(detail::differencing::row_for(each));
      if (wanted == check_status::passed) {
        ++passes;
      } else if (out.headline.empty()) {
        out.headline =
            text({"The gradient of ", detail::quoted{each.name}, " ", each.message, ". "});
      }
      if (wanted == check_status::failed) {
        out.findings.push_back(detail::differencing::finding_for(each));
      }
    }
  }
  out.headline += reason.empty() ? text({passes, " of ", parameters.size(), " gradients passed."})
                                 : text({"The check was ", name_of(status), ". ", reason});
  out.notes.push_back(text({"Evaluations of the loss: ", evaluations}));
  return out;
}

} // namespace tensorvigil
