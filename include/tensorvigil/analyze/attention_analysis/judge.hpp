#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/attention_analysis/head_tally.hpp>
#include <tensorvigil/core/event.hpp>

namespace tensorvigil::detail::attention {

struct thresholds {
  double collapsed_entropy;
  double logit_limit;
  bool judges_heads;
};

struct charge {
  attention_fault fault;
  finding found;
};

/// Gives the first fault of one head in one probe. Those that would cause the others come first.
class judge {
public:
  judge(const tensor_event& event, const sample& taken, const reading& seen, std::size_t head)
      : event_(event), taken_(taken), head_(head),
        rows_(std::span(seen.lines).subspan(taken.line(head, 0), taken.rows.size())) {}

  /// `layer` is the window of all the heads, if this probe has filled it.
  [[nodiscard]] std::optional<charge>
  operator()(head_tally& tally, const std::optional<entropy_window::figures>& layer,
             const thresholds& most) const {
    const auto worst = [&](double row_figures::* figure) {
      const auto of = [&](const row_figures& row) {
        return row.usable && !row.blind ? row.*figure : 0;
      };
      const auto found = std::ranges::max_element(rows_, {}, of);
      return std::pair(&*found, of(*found));
    };
    const std::optional<entropy_window::figures> window = tally.content.take();
    if (const auto [row, error] = worst(&row_figures::sum_error); error > taken_.tolerance) {
      return row_sum(*row);
    }
    if (const auto [row, mass] = worst(&row_figures::leaked); mass > max_leak) {
      return leak(*row);
    }
    std::optional<double> logit;
    for (const row_figures& row : rows_) {
      if (row.usable && row.blind && row.meant.padded && row.meant.begin != row.meant.end &&
          (row.meant.causal || taken_.size.rows == taken_.size.length)) {
        return masked(row);
      }
      raise_to(logit, row.usable ? row.max_logit : std::nullopt);
    }
    if (most.judges_heads && layer && layer->entropy < most.collapsed_entropy) {
      return collapse(*layer, true, logit);
    }
    if (most.judges_heads && window && window->entropy < most.collapsed_entropy) {
      return collapse(*window, false, logit);
    }
    // Some trained models have huge logits from the start, which a bias adds to a whole row.
    if (most.judges_heads && logit && tally.early_logit && *logit > most.logit_limit &&
        *logit > 4 * std::abs(*tally.early_logit)) {
      return growth(*logit, *tally.early_logit, tally.early_step);
    }
    return std::nullopt;
  }

private:
  /// A masked weight is exactly 0, so this only has to be above the rounding of a soft mask.
  static constexpr double max_leak = 1e-4;

  [[nodiscard]] double shown(double figure) const noexcept {
    return event_.shown(figure).value_or(0);
  }

  [[nodiscard]] charge open(attention_fault fault, severity level, std::string_view message,
                            std::string_view advice) const {
    charge out{fault,
               {.kind = std::string(name_of(fault)),
                .severity = level,
                .site = std::string(event_.site.name),
                .message = text({"in head ", head_, " ", message}),
                .advice = std::string(advice)}};
    out.found.add_evidence("head", static_cast<double>(head_));
    return out;
  }

  [[nodiscard]] charge open_at(const row_figures& row, attention_fault fault,
                               std::string_view message, std::string_view advice) const {
    const query_row& at = taken_.rows[static_cast<std::size_t>(&row - rows_.data())];
    charge out =
        open(fault, severity::high,
             text({"gives query ", at.query, " of batch entry ", at.entry, " ", message}), advice);
    out.found.add_evidence("batch_entry", static_cast<double>(at.entry));
    out.found.add_evidence("query", static_cast<double>(at.query));
    return out;
  }

  [[nodiscard]] charge row_sum(const row_figures& row) const {
    charge out =
        open_at(row, attention_fault::row_sum,
                text({"weights that sum to ", shown(row.sum), ", not to 1."}),
                "Check that the softmax runs over the keys, and that the mask comes before "
                "it. If dropout follows it, probe the weights before that.");
    out.found.add_evidence("row_sum", shown(row.sum));
    return out;
  }

  [[nodiscard]] charge leak(const row_figures& row) const {
    constexpr const char* places[] = {"that the op's own mask hides", "that are padding",
                                      "that come after it"};
    constexpr const char* advice[] = {
        "The mask is right, but was not applied: check the kernel's indices and strides into it.",
        "Pass the padding mask to this layer, and check its sense and the side that it pads.",
        "Pass a causal mask to this layer, and check its diagonal against the cache's length."};
    const auto which = static_cast<std::size_t>(row.passed);
    charge out = open_at(row, attention_fault::mask_leak,
                         text({"a weight of ", shown(row.leaked), " on keys ", places[which],
                               ", most of it on key ", row.leaked_to, "."}),
                         advice[which]);
    out.found.add_evidence("key", static_cast<double>(row.leaked_to));
    out.found.add_evidence("leaked_mass", shown(row.leaked));
    return out;
  }

  [[nodiscard]] charge masked(const row_figures& row) const {
    return open_at(row, attention_fault::masked_row, "no key at all, though it is no padding.",
                   "Check the sense of the mask, and that it leaves each query its own key.");
  }

  [[nodiscard]] charge collapse(const entropy_window::figures& window, bool whole_layer,
                                std::optional<double> logit) const {
    const char* const which =
        whole_layer ? " rows of all this layer's heads"
                    : " rows that choose a key by content, and not a sink or a neighbour,";
    charge out = open(
        attention_fault::collapse, severity::medium,
        text({"has collapsed: ", window.rows, which, " have an entropy of ",
              about(shown(window.entropy)), " on a scale of 0 to 1.",
              logit ? text({" Its logits reach ", shown(*logit), "."}) : ""}),
        "Check the scale of its queries and keys, and the factor 1/sqrt(head size). In training, "
        "normalise them, or lower the learning rate.");
    out.found.add_evidence("entropy", shown(window.entropy));
    out.found.add_evidence("rows", static_cast<double>(window.rows));
    if (logit) {
      out.found.add_evidence("max_logit", shown(*logit));
    }
    return out;
  }

  [[nodiscard]] charge growth(double logit, double early, std::uint64_t step) const {
    charge out =
        open(attention_fault::logit_growth, severity::medium,
             text({"has logits of up to ", shown(logit), ", which were at most ", shown(early),
                   " until step ", step, "."}),
             "Normalise the queries and keys, cap the logits, or lower the learning rate.");
    out.found.add_evidence("max_logit", shown(logit));
    out.found.add_evidence("early_max_logit", shown(early));
    return out;
  }

  const tensor_event& event_;
  const sample& taken_;
  std::size_t head_;
  std::span<const row_figures> rows_;
};

} // namespace tensorvigil::detail::attention
