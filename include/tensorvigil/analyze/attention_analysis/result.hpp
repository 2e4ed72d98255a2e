#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/analyze/cell_of.hpp>
#include <tensorvigil/core/analysis.hpp>
#include <tensorvigil/core/privacy.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

enum class attention_fault : std::uint8_t {
  row_sum,
  mask_leak,
  masked_row,
  collapse,
  logit_growth
};

/// The kind of its findings.
constexpr std::string_view name_of(attention_fault fault) noexcept {
  constexpr const char* names[] = {"attention_row_sum", "attention_mask_leak",
                                   "attention_masked_row", "attention_collapse",
                                   "attention_logit_growth"};
  return names[static_cast<int>(fault)];
}

/// Where more than half of a head's weight goes. None of these is a fault.
enum class head_pattern : std::uint8_t { mixed, sink, self, previous_token, next_token, uniform };

constexpr std::string_view name_of(head_pattern pattern) noexcept {
  constexpr const char* names[] = {"mixed",          "sink",       "self",
                                   "previous_token", "next_token", "uniform"};
  return names[static_cast<int>(pattern)];
}

/// One head, over all the rows that were read. The means leave out rows that see only one key.
struct attention_head {
  std::string site = {};
  std::size_t head = 0;
  std::uint64_t rows = 0;
  std::uint64_t masked_rows = 0;             ///< which see no key at all
  std::optional<attention_fault> fault = {}; ///< the first
  std::optional<double> row_sum_error = {};  ///< the largest; empty if the rows were recomputed
  std::optional<double> leaked_mass = {};    ///< the largest in a row; empty if no mask is known
  std::optional<double> entropy = {};        ///< 0 for one key, 1 for all visible keys alike
  std::optional<double> first_key_mass = {};
  std::optional<double> distance = {}; ///< from query to key, by weight
  std::optional<double> keys = {};     ///< in a row, with a weight of `attention_threshold` or more
  std::optional<double> max_logit = {};
  std::optional<head_pattern> pattern = {};
  std::optional<std::size_t> nearest_head = {}; ///< in this layer
  std::optional<double> divergence = {};        ///< Jensen-Shannon, from that head, in bits
  /// The weight at the distances 0, 1, 2 to 3, 4 to 7 and so on, up to 64 or more.
  std::optional<std::array<double, 8>> profile = {};

  /// Heads that are idle, on a sink or on all keys alike, resemble each other and are no copies.
  [[nodiscard]] bool redundant() const noexcept {
    return divergence && *divergence < 0.01 && first_key_mass < 0.5 && entropy < 0.95;
  }
};

/// A layer's output, in the probe that held its largest magnitude.
struct residual_peak {
  std::string site = {};
  double abs_max = 0;
  double median = 0; ///< of the magnitudes
  axes index = {};

  /// As trained transformers have them, on a few tokens and channels.
  [[nodiscard]] bool massive() const noexcept {
    return abs_max > 100 && abs_max >= 1000 * median;
  }
};

struct attention_result {
  std::size_t layers = 0;
  std::vector<attention_head> heads = {}; ///< in the order of the run
  std::vector<residual_peak> residuals = {};
  std::vector<std::string> notes = {}; ///< what could not be checked

  /// Null if it was not seen.
  [[nodiscard]] const attention_head* find(std::string_view site, std::size_t head) const noexcept {
    const auto found = std::ranges::find_if(
        heads, [&](const attention_head& each) { return each.site == site && each.head == head; });
    return found != heads.end() ? &*found : nullptr;
  }

  /// It has no findings, as they were raised while the model ran.
  [[nodiscard]] analysis to_analysis() const {
    using detail::cell_of;
    analysis out{.kind = "attention_analysis",
                 .headline = headline(),
                 .notes = notes,
                 .columns = {"site", "head", "fault", "pattern", "entropy", "first_key_mass",
                             "leaked_mass", "max_logit", "row_sum_error", "distance", "profile",
                             "keys", "nearest_head", "divergence", "rows", "masked_rows", "abs_max",
                             "median"}};
    describe_residuals(out.notes);
    out.rows.reserve(heads.size() + residuals.size());
    const auto add_heads = [&](bool faulty) {
      for (const attention_head& each : heads) {
        if (each.fault.has_value() == faulty) {
          out.rows.push_back({each.site,
                              cell_of(each.head),
                              cell_of(each.fault),
                              cell_of(each.pattern),
                              cell_of(each.entropy),
                              cell_of(each.first_key_mass),
                              cell_of(each.leaked_mass),
                              cell_of(each.max_logit),
                              cell_of(each.row_sum_error),
                              cell_of(each.distance),
                              picture_of(each),
                              cell_of(each.keys),
                              cell_of(each.nearest_head),
                              cell_of(each.divergence),
                              cell_of(each.rows),
                              cell_of(each.masked_rows),
                              {},
                              {}});
        }
      }
    };
    add_heads(true);
    add_heads(false);
    for (const residual_peak& each : residuals) {
      std::vector<analysis::cell>& row = out.rows.emplace_back(out.columns.size() - 2);
      row[0] = each.site;
      row[3] = each.massive() ? analysis::cell("massive") : analysis::cell();
      row.insert(row.end(), {each.abs_max, each.median});
    }
    return out;
  }

private:
  static analysis::cell picture_of(const attention_head& head) {
    if (!head.profile) {
      return {};
    }
    std::string picture;
    for (const double mass : *head.profile) {
      picture += "_.:-=+*#%@"[static_cast<std::size_t>(std::clamp(10 * mass, 0.0, 9.0))];
    }
    return picture;
  }

  [[nodiscard]] std::string headline() const {
    if (heads.empty()) {
      return "No attention weights were read, so no head was checked.";
    }
    const auto faulty = [](const attention_head& each) { return each.fault.has_value(); };
    std::string out = detail::text(
        {"Heads read: ", heads.size(), ", in ", layers, layers == 1 ? " layer. " : " layers. "});
    if (const auto first = std::ranges::find_if(heads, faulty); first != heads.end()) {
      detail::append(out, {"At fault: ", std::ranges::count_if(heads, faulty), ", first head ",
                           first->head, " of ", detail::quoted{first->site}, " (",
                           name_of(first->fault.value_or(attention_fault{})), ")."});
    } else {
      out += "None is at fault.";
    }
    if (const auto sinks = std::ranges::count(heads, std::optional(head_pattern::sink),
                                              &attention_head::pattern)) {
      detail::append(out, {" Parked on the first key, which is normal: ", sinks, "."});
    }
    if (const auto copies = std::ranges::count_if(heads, &attention_head::redundant)) {
      detail::append(out, {" Nearly the same as another head: ", copies, "."});
    }
    return out;
  }

  void describe_residuals(std::vector<std::string>& out) const {
    const auto first = std::ranges::find_if(residuals, &residual_peak::massive);
    if (first == residuals.end()) {
      return;
    }
    const auto top = std::ranges::max_element(
        residuals, {}, [](const residual_peak& each) { return each.massive() ? each.abs_max : 0; });
    out.push_back(
        detail::text({"Massive activations, which trained transformers have, are in ",
                      std::ranges::count_if(residuals, &residual_peak::massive), " of ",
                      residuals.size(), " layers' outputs, from ", detail::quoted{first->site},
                      " on. The largest is ", top->abs_max, " at ", top->index, " of ",
                      detail::quoted{top->site}, ", where the median is ", top->median, "."}));
  }
};

namespace detail::attention {

/// As `limits::statistics_only` may show it.
inline void blur(attention_result& out) noexcept {
  for (attention_head& head : out.heads) {
    for (std::optional<double>* const figure :
         {&head.row_sum_error, &head.leaked_mass, &head.entropy, &head.first_key_mass,
          &head.distance, &head.max_logit}) {
      *figure = blurred(*figure, 4);
    }
    for (std::size_t i = 0; head.profile && i < head.profile->size(); ++i) {
      (*head.profile)[i] = blurred((*head.profile)[i], 4).value_or(0);
    }
  }
  for (residual_peak& peak : out.residuals) {
    peak.abs_max = blurred(peak.abs_max, 4).value_or(0);
    peak.median = blurred(peak.median, 4).value_or(0);
  }
}

} // namespace detail::attention

} // namespace tensorvigil
