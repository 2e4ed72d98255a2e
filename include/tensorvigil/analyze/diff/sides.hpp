#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <tensorvigil/analyze/diff/comparer.hpp>
#include <tensorvigil/analyze/diff/content_match.hpp>
#include <tensorvigil/analyze/diff/wording.hpp>
#include <tensorvigil/config/validate.hpp>

// From two listed sides to a result.
namespace tensorvigil::detail::diffing {

inline std::optional<failure> check_options(const diff_options& options) {
  if (const auto fault = validator::first_fault(options.config)) {
    return failure{.reason = text({fault->key, " ", fault->reason})};
  }
  if (options.config.max_comparison_models < 2) {
    return failure{.reason = "max_comparison_models must be 2 or more: a diff is of two runs."};
  }
  if (!options.precision.empty() && find_precision(options.precision) == nullptr) {
    return failure{.reason = text({"the precision ", quoted{options.precision}, " is none of ",
                                   precision_names(), ". A q may have a suffix, as in q8_0."})};
  }
  if (options.tolerance && (!is_finite(*options.tolerance) || *options.tolerance < 0)) {
    return failure{.reason = "the tolerance must be a finite number, 0 or more."};
  }
  if (options.tolerance && !options.precision.empty()) {
    return failure{.reason = "a tolerance replaces the limits of a precision. Give only one."};
  }
  for (std::size_t i = 0; options.mapping && i < options.mapping->tensors.size(); ++i) {
    const auto& [reference, run] = options.mapping->tensors[i];
    const std::string place = text({"the mapping's tensors[", i, "]"});
    if (name_pattern(reference.name).placeholders() != name_pattern(run.name).placeholders()) {
      return failure{{}, place, "its two names must have the same placeholders."};
    }
    if (has_tail(&reference) && has_tail(&run)) {
      return failure{{}, place, "only one of its sides can take its length from the other."};
    }
  }
  return std::nullopt;
}

inline void pair_by_content(pairing& plan, const diff_options& options, diff_result& out) {
  const precision* format = coarser(precision_of(dtype::f32), find_precision(options.precision));
  for (const auto* const names : {&plan.reference, &plan.run}) {
    for (const named_series& each : *names) {
      format = coarser(format, precision_of(each.first().layout.type));
    }
  }
  content_matcher(plan, options.tolerance.value_or(format->step)).match([&](const entry& tensor) {
    loader one({.pieces = {&tensor}});
    out.error = out.error ? out.error : one.error;
    return one.loaded() ? std::optional(figures_of(one.tensor)) : std::nullopt;
  });
}

inline pairing pair_up(const side& reference, const side& run, const diff_options& options,
                       diff_result& out) {
  using ordering = diff_result::ordering;
  pairing plan(reference, run,
               options.mapping ? options.mapping->ignore : std::vector<std::string>());
  if (options.mapping) {
    out.unused_entries = plan.pair_by(*options.mapping);
    for (const std::size_t index : out.unused_entries) {
      const tensor_mapping::entry& unused = options.mapping->tensors[index];
      out.notes.push_back(
          text({"The mapping's tensors[", index, "], ", quoted{unused.reference.name}, " with ",
                quoted{unused.run.name}, ", matches nothing."}));
    }
  }
  plan.pair_by_name();
  if (!options.mapping && plan.pairs.empty() && reference.nameless && run.nameless) {
    plan.link(plan.reference.front(), plan.run.front(), tensor_comparison::match::position);
  } else if (!options.mapping) {
    pair_by_content(plan, options, out);
  }
  if (options.mapping && options.mapping->order_by_entries) {
    out.order = ordering::mapping;
  } else if (run.executed_in_order || reference.executed_in_order) {
    out.order = run.executed_in_order ? ordering::run : ordering::reference;
  }
  plan.sort(out.order);
  return plan;
}

inline std::vector<diff_result::unmatched_name>
unmatched_of(const std::vector<named_series>& names, const std::set<const entry*>& compared) {
  std::vector<diff_result::unmatched_name> out;
  for (const named_series& each : names) {
    const auto left = std::ranges::count_if(
        each.tensors, [&](const entry* tensor) { return !compared.contains(tensor); });
    if (left != 0) {
      out.push_back({each.first().name, static_cast<std::uint64_t>(left), each.tensors.size()});
    }
  }
  return out;
}

inline void note_blind_spots(diff_result& out, bool mapped) {
  using basis = tensor_comparison::basis;
  const auto note = [&](basis which, const char* words) {
    const auto count = std::ranges::count(out.tensors, which, &tensor_comparison::compared_on);
    if (count != 0) {
      out.notes.push_back(
          text({"For ", counted(static_cast<std::uint64_t>(count), "tensor"), words}));
    }
  };
  note(basis::fingerprint,
       " there are only fingerprints. Relative L2 and cosine are estimates, good to about 20%; max "
       "error and ULPs need the values, which collect::dump saves. A few huge values can hide an "
       "error in the rest.");
  note(basis::statistics,
       " there are only statistics, which cannot see a permutation or any error that keeps the "
       "recorded figures. Record need::fingerprint, or use collect::dump.");
  note(basis::non_finite_counts,
       " there are only shapes and counts of non-finite values, so no finite value was compared. "
       "Record need::fingerprint, or use collect::dump.");
  const auto guessed = std::ranges::count_if(out.tensors, [](const tensor_comparison& pair) {
    return pair.matched_by == tensor_comparison::match::content;
  });
  if (guessed != 0) {
    out.notes.push_back(text({"Of the pairs, ", guessed, guessed == 1 ? " was" : " were",
                              " matched by shape and content."}));
  }
  const auto hollow = std::ranges::count_if(out.tensors, [](const tensor_comparison& pair) {
    return pair.compared_on == basis::values && !pair.departs && !pair.max_error;
  });
  if (hollow != 0) {
    out.notes.push_back(text({"Of the pairs, ", hollow, hollow == 1 ? " has" : " have",
                              " no finite value, so their agreement shows little."}));
  }
  if (!mapped && !out.unmatched_reference.empty() && !out.unmatched_run.empty()) {
    out.notes.emplace_back("A tensor that departs far matches nothing by content, and may be among "
                           "the unmatched. A mapping settles that.");
  }
}

inline void compare_facts(const side& reference, const side& run, diff_result& out) {
  if (!reference.facts || !run.facts) {
    return;
  }
  std::map<std::string, diff_result::changed_fact> all;
  for (const auto& [key, value] : *reference.facts) {
    all[key].reference = value;
  }
  for (const auto& [key, value] : *run.facts) {
    all[key].run = value;
  }
  for (const auto& [key, fact] : all) {
    if (fact.reference != fact.run) {
      out.changed_facts.push_back({key, fact.reference, fact.run});
    }
  }
}

inline void compare_sides(const side& reference, const side& run, const diff_options& options,
                          diff_result& out) {
  const differential_debugging_config& config = options.config;
  const pairing plan = pair_up(reference, run, options, out);
  if (config.enable_model_comparison && !out.error) {
    const std::set<const entry*> compared = comparer(options, out).compare_all(plan);
    out.unmatched_reference = unmatched_of(plan.reference, compared);
    out.unmatched_run = unmatched_of(plan.run, compared);
    note_blind_spots(out, options.mapping.has_value());
  }
  if (config.enable_performance_delta) {
    std::map<std::string, std::string> renamed;
    for (const tensor_pair& pair : plan.pairs) {
      renamed.emplace(pair.reference.first().name, pair.run.first().name);
    }
    out.timings = compare_times(reference.times, run.times, renamed, config);
  }
  if (config.enable_version_diff) {
    compare_facts(reference, run, out);
  }
  // Two traces of nothing but times have no tensor to match.
  const bool only_times =
      !config.enable_model_comparison || (plan.reference.empty() && plan.run.empty());
  if (!out.error && (only_times ? out.timings.empty() : out.tensors.empty())) {
    out.error = {.reason =
                     config.enable_model_comparison
                         ? text({"nothing matched, among ", counted(plan.reference.size(), "name"),
                                 " in the reference and ", plan.run.size(), " in the run. ",
                                 options.mapping ? "Check the mapping." : "Give a mapping."})
                         : "enable_model_comparison is false, and no times were compared."};
  }
}

} // namespace tensorvigil::detail::diffing
