#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/explainer.hpp>
#include <tensorvigil/core/finding.hpp>
#include <tensorvigil/core/non_finite_counts.hpp>
#include <tensorvigil/core/site.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/core/view.hpp>

// The wording of a non-finite finding.
namespace tensorvigil::detail {

/// What was seen at the first bad site, and just before it.
struct non_finite_sighting {
  site where;
  non_finite_counts bad;
  const tensor_layout* layout = nullptr; ///< null for a scalar
  std::uint64_t count = 1;
  std::string_view note = {};
  const root_cause* cause = nullptr;
  std::optional<scalar_kind> kind = {};
  const site* before = nullptr; ///< the previous probe of this step, which was sound
  bool masked_before = false;   ///< that probe held an expected -Inf
  bool after_gradients = false; ///< this step has had sound gradients

  [[nodiscard]] bool absorbed() const noexcept {
    return cause != nullptr && cause->mechanism == mechanism::absorbed_infinity;
  }
};

inline const char* non_finite_cause(const non_finite_sighting& seen) noexcept {
  const bool nan = seen.bad.nan.count != 0;
  const dtype type = seen.layout != nullptr ? seen.layout->type : dtype::f64;
  if (nan && seen.masked_before && seen.note.empty()) {
    return "The values before it were masked with -Inf: look for a row that is masked entirely, or "
           "for 0 * -Inf.";
  }
  if (seen.bad.total() != seen.bad.nan.count && (type == dtype::f16 || type == dtype::f8_e5m2)) {
    return "This dtype overflows near 6e4: scale the values down, or keep this step in f32 or "
           "bf16.";
  }
  if (type == dtype::f8_e4m3fn) {
    return "This dtype turns anything beyond 448 into NaN: check the scale before the cast.";
  }
  if (nan) {
    return "NaN comes from 0/0, Inf - Inf, 0 * Inf, the log or root of a negative number, or "
           "memory that was never written.";
  }
  if (seen.bad.positive_infinity.count == 0) {
    return seen.note.empty()
               ? "-Inf usually comes from log(0), as in log(softmax(x)), where log-softmax would "
                 "be "
                 "finite. If it is a mask, probe with {.expected = tv::expect::negative_infinity}."
               : "-Inf usually comes from log(0), as in log(softmax(x)), where log-softmax would "
                 "be "
                 "finite. If it is meant, say so in the settings of tv::detect::non_finite.";
  }
  return "Infinity comes from an overflow, as in exp(x) of a large x, or from a division by zero.";
}

TENSORVIGIL_COLD inline std::string non_finite_advice(const non_finite_sighting& seen) {
  if (!seen.note.empty()) {
    // A note that names no input at fault leaves the cause to be guessed.
    const bool guess = seen.note.ends_with(made_from_finite_inputs);
    return text({seen.note, guess ? " " : "", guess ? non_finite_cause(seen) : ""});
  }
  if (seen.where.role == role::parameter) {
    return seen.after_gradients ? "The gradients so far were finite, so check the update: the "
                                  "learning rate, and the "
                                  "optimiser's state and epsilon."
                                : "Check how this weight was loaded, initialised or last updated.";
  }
  if (seen.before == nullptr) {
    return text(
        {"No sound probe of this step came earlier: check the data that feeds this one, or probe "
         "further upstream. ",
         non_finite_cause(seen)});
  }
  return text({"Look at what runs between this probe and the one before it, ",
               name_of(seen.before->role), " ", quoted{seen.before->name}, ", which was sound. ",
               non_finite_cause(seen)});
}

TENSORVIGIL_COLD inline void describe_non_finite(const non_finite_sighting& seen, finding& found) {
  found.kind = "non_finite";
  found.severity = severity::critical;
  found.site = seen.where.name;
  found.role = seen.where.role;
  found.advice = non_finite_advice(seen);
  if (seen.cause != nullptr) {
    found.cause = *seen.cause;
  }
  if (seen.absorbed()) {
    found.kind = "absorbed_infinity";
    found.message = "is finite, but its op absorbed an infinity.";
    return;
  }

  const struct {
    const char* key;
    const char* label;
    std::uint64_t count;
  } kinds[] = {{"nan_count", "NaN", seen.bad.nan.count},
               {"positive_infinity_count", "+Inf", seen.bad.positive_infinity.count},
               {"negative_infinity_count", "-Inf", seen.bad.negative_infinity.count}};
  for (const auto& kind : kinds) {
    found.add_evidence(kind.key, static_cast<double>(kind.count));
    if (kind.count != 0 && seen.layout == nullptr) {
      append(found.message, {"is ", kind.label, "."});
    } else if (kind.count != 0) {
      append(found.message,
             {found.message.empty() ? "has " : " and ", kind.count, " ", kind.label});
    }
  }
  found.add_evidence("count", static_cast<double>(seen.count));
  if (seen.layout != nullptr) {
    found.index = unravel(seen.bad.first().value_or(0), seen.layout->shape);
    append(found.message, {" among ", seen.count, seen.count == 1 ? " value" : " values",
                           ", first at index ", *found.index, "."});
  }
}

/// Says which earlier finding's values the cache has kept.
TENSORVIGIL_COLD inline void name_origin(const finding& origin, finding& found) {
  append(found.advice, {" Non-finite values were written to it after ", quoted{origin.site},
                        " went wrong in step ", origin.step});
  if (origin.scope) {
    append(found.advice, {" of request ", quoted{*origin.scope}});
  }
  found.advice += ": start there.";
  found.add_evidence("origin_finding", static_cast<double>(origin.id));
  found.add_evidence("origin_step", static_cast<double>(origin.step));
}

} // namespace tensorvigil::detail
