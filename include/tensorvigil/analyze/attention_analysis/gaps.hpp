#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/attention_analysis/result.hpp>
#include <tensorvigil/analyze/attention_analysis/row_figures.hpp>
#include <tensorvigil/analyze/gap_notes.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/pattern.hpp>

// Says what was not checked, so that "None is at fault" claims no more than was seen.
namespace tensorvigil::detail::attention {

/// Nothing, if what was declared is for other sites or does not fit this one.
inline attention_batch declared_for(std::string_view site, const attention_batch& batch,
                                    const sample& taken, gap_notes& gaps) {
  if (!matches(batch.sites, site)) {
    return {};
  }
  const auto fits = [&](std::int64_t keys) {
    return keys >= 0 && std::cmp_less_equal(keys, taken.size.length);
  };
  if ((batch.lengths.empty() || batch.lengths.size() == taken.size.batch) &&
      std::ranges::all_of(batch.lengths, fits) && fits(batch.first_query.value_or(0))) {
    return batch;
  }
  gaps.add("What was declared does not fit the batch's entries and keys, and was not used", site);
  return {};
}

inline void note_gaps(const tensor_event& event, const sample& taken, std::size_t heads_given,
                      gap_notes& gaps) {
  const auto note = [&](bool applies, std::string_view what) {
    if (applies) {
      gaps.add(what, event.site.name);
    }
  };
  note(std::ranges::any_of(taken.weights, [](double weight) { return !is_finite(weight); }),
       "Rows with non-finite weights were not checked");
  note(event.layout.shape.size() == 3 && heads_given != 0 && taken.size.heads != heads_given,
       "`heads` does not divide the first axis, and was not used");
  note(taken.heads < taken.size.heads, "Heads past max_heads_to_analyze were not read");
  note(taken.rows.size() < taken.size.batch * taken.size.rows,
       "Only some rows were read, others in each probe (see max_rows)");
  note(taken.recomputed,
       "Weights were recomputed from a fused op's inputs, so its kernel was not checked");
  note(!taken.recomputed && std::ranges::count(taken.max_logits, std::optional<double>()) ==
                                std::ssize(taken.max_logits),
       "The logits were overwritten or not shown, so their growth was not checked");
}

/// Names the setting that kept the whole run's heads, or their masks, from being checked.
inline void note_missing_settings(attention_result& out, bool enabled, bool found_sites) {
  const auto has_mask = [](const attention_head& head) { return head.leaked_mass.has_value(); };
  const auto has_rows = [](const attention_head& head) { return head.rows != 0; };
  if (!enabled) {
    out.notes.emplace_back("enable_layer_analysis is off, or max_heads_to_analyze is 0.");
  } else if (!found_sites) {
    out.notes.emplace_back("No sampled activation fits `weights`, or was made by an attention's "
                           "softmax. Give `weights` a pattern that fits their sites.");
  } else if (std::ranges::any_of(out.heads, has_rows) &&
             std::ranges::none_of(out.heads, has_mask)) {
    out.notes.emplace_back("No mask was checked: give `causal` a pattern that fits these sites, "
                           "or `declare` the lengths.");
  }
}

} // namespace tensorvigil::detail::attention
