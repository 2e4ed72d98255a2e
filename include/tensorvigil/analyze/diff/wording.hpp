#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/diff/result.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

// A result in words, and as an analysis.
namespace tensorvigil {
namespace detail::diffing {

inline std::string counted(std::uint64_t count, const char* noun) {
  return text({count, " ", noun, count == 1 ? "" : "s"});
}

/// "relative L2 0.13, cosine 0.991, ...", with what was measured.
inline std::string figures_text(const tensor_comparison& pair) {
  const char* const estimate = pair.compared_on == tensor_comparison::basis::values ? "" : "about ";
  std::string out;
  const auto add = [&](std::initializer_list<fragment> words) {
    out += out.empty() ? "" : ", ";
    append(out, words);
  };
  if (pair.relative_l2) {
    add({"relative L2 ", estimate, number{bits_of(*pair.relative_l2), *estimate == 0 ? 3 : 2}});
  }
  if (pair.cosine) {
    add({"cosine ", estimate, number{bits_of(*pair.cosine), *estimate == 0 ? 6 : 3}});
  }
  if (pair.max_error && pair.max_error_at) {
    add({"max error ", *pair.max_error, " at ", *pair.max_error_at});
  }
  if (pair.max_ulps.value_or(0) != 0) {
    add({"up to ", counted(pair.max_ulps.value_or(0), "ULP")});
  }
  if (pair.compared_on == tensor_comparison::basis::statistics && pair.error) {
    add({"statistics off by ", about(*pair.error), " of their size"});
  }
  return out;
}

inline std::string names_text(const tensor_comparison& pair) {
  return text({quoted{pair.name}, pair.run_name == pair.name
                                      ? ""
                                      : text({" (", quoted{pair.run_name}, " in the run)"})});
}

inline std::string headline_of(const diff_result& result) {
  if (result.error) {
    return "The runs could not be compared: " + result.error->message();
  }
  if (const std::optional<divergence>& first = result.first_divergence) {
    return text({"First divergence: ", names_text(*first),
                 first->step ? text({" in step ", *first->step}) : "",
                 first->scope ? text({" of request ", quoted{*first->scope}}) : "", ". It ",
                 first->how.description, "."});
  }
  if (result.tensors.empty()) {
    return "No tensors were compared.";
  }
  const std::size_t unmatched = result.unmatched_reference.size() + result.unmatched_run.size();
  return text({"No divergence in ", counted(result.tensors.size(), "tensor"),
               unmatched == 0 ? "" : text({"; ", counted(unmatched, "name"), " stayed unmatched"}),
               "."});
}

/// Empty if nothing agreed.
inline std::string floor_text(const diff_result& result) {
  if (!result.noise || !result.noise_floor) {
    return {};
  }
  return text({"Noise floor: a bug below a relative error of ", about(*result.noise_floor),
               " could hide. The noise ", result.first_divergence ? "until then " : "",
               "was at most ", about(*result.noise), "."});
}

inline std::string timing_text(const timing_comparison& times) {
  return text({"takes ", number{bits_of(times.ratio()), 3}, " times as long as in the reference: ",
               times.run_seconds * 1e3, " ms for ", times.reference_seconds * 1e3,
               " ms (adjusted p = ", about(times.adjusted_p_value.value_or(1)), ")."});
}

inline std::string fact_text(const diff_result::changed_fact& fact) {
  const auto shown = [](const std::optional<std::string>& value) {
    return value ? text({quoted{*value}}) : "not given";
  };
  return text({quoted{fact.key}, " is ", shown(fact.reference), " in the reference and ",
               shown(fact.run), " in the run."});
}

/// Empty if there are none.
inline std::string unmatched_text(const std::vector<diff_result::unmatched_name>& names,
                                  const char* side, std::size_t most) {
  std::string out = names.empty() ? "" : text({"Unmatched in the ", side, ": "});
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    append(out, {i == 0 ? "" : ", ", quoted{names[i].name},
                 names[i].count == names[i].total
                     ? ""
                     : text({" (", names[i].count, " of ", names[i].total, ")"})});
  }
  append(out, {names.size() > most ? text({" and ", names.size() - most, " more"}) : "",
               names.empty() ? "" : "."});
  return out;
}

inline finding finding_of(const divergence& first) {
  const std::string figures = figures_text(first);
  finding out{.kind = "divergence",
              .severity = severity::high,
              .site = first.run_name,
              .role = first.role.value_or(role::activation),
              .index = first.max_error_at,
              .message =
                  text({"is the first to depart from the reference",
                        first.name == first.run_name ? "" : text({"'s ", quoted{first.name}}),
                        figures.empty() ? "" : text({" (", figures, ")"}), ". It ",
                        first.how.description, "."}),
              .advice = first.how.advice,
              .scope = first.scope,
              .step = first.step.value_or(0)};
  for (const auto& [name, value] :
       {std::pair("relative_l2", first.relative_l2), std::pair("cosine", first.cosine),
        std::pair("max_error", first.max_error), std::pair("error", first.error),
        std::pair("limit", first.limit)}) {
    if (value) {
      out.add_evidence(name, *value);
    }
  }
  return out;
}

inline std::vector<analysis::cell> row_of(const tensor_comparison& pair) {
  const auto cell = [](const auto& figure) {
    return figure ? analysis::cell(static_cast<double>(*figure)) : analysis::cell();
  };
  return {pair.name,
          pair.run_name,
          cell(pair.step),
          pair.departs ? "departs" : "agrees",
          cell(pair.error),
          cell(pair.limit),
          cell(pair.relative_l2),
          cell(pair.cosine),
          cell(pair.max_error),
          cell(pair.max_ulps)};
}

} // namespace detail::diffing

inline analysis diff_result::to_analysis() const {
  namespace words = detail::diffing;
  constexpr std::size_t most_rows = 200;
  analysis out{.kind = "diff",
               .headline = words::headline_of(*this),
               .notes = {words::floor_text(*this),
                         words::unmatched_text(unmatched_reference, "reference", 8),
                         words::unmatched_text(unmatched_run, "run", 8)},
               .columns = {"name", "run_name", "step", "verdict", "error", "limit", "relative_l2",
                           "cosine", "max_error", "max_ulps"}};
  std::erase(out.notes, "");
  out.notes.insert(out.notes.end(), notes.begin(), notes.end());
  for (const changed_fact& fact : changed_facts) {
    out.notes.push_back(words::fact_text(fact));
  }
  // The first divergence and then what led up to it; or else the noisiest.
  std::vector<const tensor_comparison*> shown;
  for (auto pair = tensors.begin();
       pair != tensors.end() && (shown.empty() || !shown.back()->departs); ++pair) {
    shown.push_back(&*pair);
  }
  if (first_divergence) {
    std::ranges::reverse(shown);
    out.findings.push_back(words::finding_of(*first_divergence));
  } else {
    std::ranges::sort(shown, {},
                      [](const auto* pair) { return std::pair(-pair->error.value_or(0), pair); });
  }
  out.rows.resize(std::min(shown.size(), most_rows));
  for (std::size_t i = 0; i < out.rows.size(); ++i) {
    out.rows[i] = words::row_of(*shown[i]);
  }
  if (error) {
    out.findings.push_back({.kind = "diff_failed",
                            .severity = severity::high,
                            .site = "diff",
                            .role = role::scalar,
                            .message = "could not be made: " + error->message()});
  }
  const auto slower = std::ranges::find(timings, true, &timing_comparison::regression);
  if (slower != timings.end()) {
    out.findings.push_back({.kind = "timing_regression",
                            .site = slower->name,
                            .role = slower->is_step ? role::scalar : role::activation,
                            .message = words::timing_text(*slower),
                            .advice = "Repeat both runs on an idle machine, and then profile it.",
                            .evidence = {{"ratio", slower->ratio()}}});
  }
  return out;
}

} // namespace tensorvigil
