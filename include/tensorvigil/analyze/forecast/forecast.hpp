#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/forecast/result.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// What a run says about narrower dtypes. It holds for the data that the run saw.
struct forecast_result {
  precision_plan plan = {};              ///< may be changed, as the run has measured for every plan
  std::vector<site_forecast> sites = {}; ///< in the order in which they first ran
  std::uint64_t untracked_probes = 0;    ///< beyond `limits::max_sites`

  /// Null if there is none.
  [[nodiscard]] const site_forecast* find(std::string_view name,
                                          role which = role::activation) const noexcept {
    const auto found = std::ranges::find_if(
        sites, [&](const site_forecast& each) { return each.name == name && each.role == which; });
    return found != sites.end() ? &*found : nullptr;
  }

  /// The names of the sites that have a part which does not fit the plan.
  [[nodiscard]] std::vector<std::string> keep_in_f32() const {
    std::vector<std::string> names;
    for (const site_forecast& each : sites) {
      if (each.obstacle(plan) != nullptr) {
        names.push_back(each.name);
      }
    }
    return names;
  }

  [[nodiscard]] analysis to_analysis() const;
};

namespace detail::forecasting {

inline std::string subject(const part_forecast& part) {
  constexpr const char* subjects[] = {"its output", "its input ", "the squares inside it",
                                      "the partial sums inside it"};
  return part.part == op_part::input ? text({subjects[1], quoted{part.input}})
                                     : subjects[static_cast<int>(part.part)];
}

inline std::string margin_of(const precision_plan& plan) {
  return plan.min_headroom > 0 ? text({" with ", plan.min_headroom, " bits to spare"}) : "";
}

inline finding risk_at(const site_forecast& site, const part_forecast& part,
                       const precision_plan& plan) {
  const dtype type = part.held_in(plan);
  const int exponent = part.scale_exponent(type, plan.min_headroom).value_or(0);
  const double headroom = part.headroom(type).value_or(0);
  finding found{.kind = "precision_risk", .site = site.name, .role = site.role};
  found.message =
      text({"would not fit ", name_of(type), margin_of(plan), ": ", subject(part), " would "});
  if (part.overflows(plan)) {
    append(found.message,
           {"reach ", part.abs_max, ", with ", about(headroom), " bits of headroom."});
  } else {
    append(found.message, {"have ", part.in(type).lost_rows, " rows flushed to 0."});
  }
  found.advice = "Keep it in f32.";
  if (part.overflows(plan) ? exponent < 0 : exponent > 0) {
    append(found.advice, {" Or scale ", subject(part), " by 2^", exponent, "."});
  }
  found.evidence = {{"abs_max", part.abs_max},
                    {"headroom_bits", headroom},
                    {"scale_exponent", static_cast<double>(exponent)}};
  return found;
}

/// The plan's own dtype comes first.
inline std::vector<dtype> shown_dtypes(const precision_plan& plan) {
  std::vector<dtype> types = {dtype::f16, dtype::bf16, dtype::f8_e4m3fn, dtype::f8_e5m2};
  std::erase(types, plan.storage);
  types.insert(types.begin(), plan.storage);
  return types;
}

inline std::vector<analysis::cell> row_of(const site_forecast& site, const part_forecast& part,
                                          const precision_plan& plan) {
  std::vector<analysis::cell> row = {
      site.role == role::activation ? site.name : text({site.name, " (", name_of(site.role), ")"}),
      site.op, text({name_of(part.part), part.input.empty() ? "" : " ", part.input}),
      site.obstacle(plan) != nullptr ? "yes" : "no", part.abs_max};
  const auto add = [&](auto figure) {
    row.push_back(figure ? analysis::cell(static_cast<double>(*figure)) : analysis::cell());
  };
  for (const dtype type : shown_dtypes(plan)) {
    add(part.headroom(type));
    add(part.overflow_share(type));
    add(part.flush_share(type));
    add(part.scale_exponent(type));
  }
  return row;
}

/// A row for each site's output, and for what hides inside one and does not fit. The ops to keep
/// come first, in their order, and then the others by headroom.
inline void tabulate(const forecast_result& seen, analysis& out) {
  out.columns = {"site", "op", "part", "keep_in_f32", "abs_max"};
  for (const dtype type : shown_dtypes(seen.plan)) {
    for (const char* figure : {"_headroom", "_overflow", "_flush", "_scale_exponent"}) {
      out.columns.push_back(text({name_of(type), figure}));
    }
  }
  std::vector<const site_forecast*> others;
  for (const site_forecast& site : seen.sites) {
    if (site.obstacle(seen.plan) == nullptr) {
      others.push_back(&site);
      continue;
    }
    for (const part_forecast& part : site.parts) {
      if (part.part == op_part::output || !part.fits(seen.plan)) {
        out.rows.push_back(row_of(site, part, seen.plan));
      }
    }
  }
  std::ranges::sort(others, {}, [](const site_forecast* site) {
    return std::pair(-site->output().abs_max, site);
  });
  for (const site_forecast* site : others) {
    out.rows.push_back(row_of(*site, site->output(), seen.plan));
  }
}

inline std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 4;
  std::string out;
  for (std::size_t i = 0; i < names.size() && i < most; ++i) {
    append(out, {i == 0 ? "" : ", ", quoted{names[i]}});
  }
  return names.size() > most ? text({out, " and ", names.size() - most, " more"}) : out;
}

/// No list of ops helps here, as the mask may be made and cast anywhere.
inline void warn_of_masks(const forecast_result& seen, analysis& out) {
  const auto first = std::ranges::find_if(seen.sites, [&](const site_forecast& site) {
    return -site.row_mask.value_or(0) >= ops::limits_of(seen.plan.storage).overflow;
  });
  if (first == seen.sites.end()) {
    return;
  }
  const double mask = first->row_mask.value_or(0);
  finding found{.kind = "precision_risk", .site = first->name, .role = first->role};
  found.message =
      text({"would give NaN in ", name_of(seen.plan.storage),
            ": it reads a row that is masked all over with ", mask, ", which does not fit."});
  found.advice = "Mask with a value that fits, or leave a place open in each row.";
  found.evidence = {{"mask", mask}};
  out.findings.push_back(std::move(found));
  append(out.headline, {" A row that is all mask would give NaN at ", quoted{first->name}, "."});
}

inline void add_notes(const forecast_result& seen, analysis& out) {
  const precision_plan narrow{seen.plan.storage, dtype::f16, seen.plan.min_headroom};
  std::vector<std::string> accumulating;
  std::vector<std::string> faulty;
  std::size_t opaque = 0;
  for (const site_forecast& site : seen.sites) {
    if (site.output().faulty != 0) {
      faulty.push_back(site.name);
    }
    if (site.obstacle(seen.plan) == nullptr && site.obstacle(narrow) != nullptr) {
      accumulating.push_back(site.name);
    }
    opaque += site.op.empty() && site.role == role::activation ? 1U : 0U;
  }
  if (!faulty.empty()) {
    out.notes.push_back(text({"This run had NaN or +Inf already, which the forecast leaves out: ",
                              some_of(faulty), "."}));
  }
  if (!accumulating.empty()) {
    out.notes.push_back(
        text({"With f16 accumulators, these would not fit either: ", some_of(accumulating), "."}));
  }
  if (opaque != 0) {
    out.notes.push_back(text(
        {"The ops of ", opaque, " sites are not known, so nothing inside them was looked at."}));
  }
  if (seen.untracked_probes != 0) {
    out.notes.push_back(
        text({seen.untracked_probes, " probes were beyond tv::limits::max_sites, and left out."}));
  }
  out.notes.emplace_back("Headroom is in bits. It holds for the data that this run saw, and is "
                         "about range alone: rounding errors are for diff to measure.");
}

} // namespace detail::forecasting

inline analysis forecast_result::to_analysis() const {
  analysis out{.kind = "precision_forecast"};
  if (!plan.problem().empty() || sites.empty()) {
    out.headline =
        sites.empty() ? "No floating tensor was seen, so there is no forecast." : plan.problem();
    return out;
  }
  const std::vector<std::string> kept = keep_in_f32();
  out.headline = detail::text({"In ", name_of(plan.storage), " with ", name_of(plan.accumulator),
                               " accumulators", plan.min_headroom > 0 ? "," : "",
                               detail::forecasting::margin_of(plan), ", "});
  if (kept.empty()) {
    detail::append(out.headline, {"all ", sites.size(), " sites fit."});
  } else {
    detail::append(out.headline, {"keep ", kept.size(), " of ", sites.size(),
                                  " sites in f32: ", detail::forecasting::some_of(kept), "."});
    const site_forecast& first = *std::ranges::find_if(
        sites, [&](const site_forecast& each) { return each.obstacle(plan) != nullptr; });
    out.findings.push_back(detail::forecasting::risk_at(first, *first.obstacle(plan), plan));
  }
  detail::forecasting::warn_of_masks(*this, out);
  detail::forecasting::add_notes(*this, out);
  detail::forecasting::tabulate(*this, out);
  return out;
}

} // namespace tensorvigil
