#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/act/parts/analysis.hpp>
#include <tensorvigil/act/parts/expression.hpp>
#include <tensorvigil/act/parts/measure.hpp>
#include <tensorvigil/act/prompt/journal.hpp>
#include <tensorvigil/act/prompt/slice.hpp>
#include <tensorvigil/act/prompt/value_table.hpp>
#include <tensorvigil/act/prompt/words.hpp>
#include <tensorvigil/act/save_tensor.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail {

/// The prompt's commands about tensors, at one stop. Each gives its reply.
///
/// A target is `[ROLE] [NAME] [[SLICE]]`. Only the tensor at hand has values; of the others, the
/// journal has what was measured.
class inspector {
public:
  inspector(const finding& here, incident& now, const journal& seen, measurer scan)
      : here_(here), now_(now), seen_(seen), scan_(scan), blur_(now.limits().statistics_only),
        last_(seen.find(here.site, here.role).value_or(sighting{})) {}

  [[nodiscard]] std::string inspect(std::string_view target) const {
    return with(
        target,
        [&](std::string_view name, const tensor_data& tensor) {
          const statistics stats = scan_(tensor, needs_of_figures);
          return tensor_analysis(name, tensor, subject_of(stats, tensor));
        },
        [&](const sighting& past) {
          return text({"At step ", past.step, ", ", name_of(past.role), " ",
                       headline(past.name, past.layout), figure_lines(subject_of(past))});
        });
  }

  [[nodiscard]] std::string print(std::string_view target) const {
    const auto show = [&](std::string_view name, const tensor_data& tensor) {
      return blur_ ? "Error: statistics_only is set, so no value is shown."
                   : headline(name, tensor.layout()) + value_table(tensor);
    };
    return with(target, show, gone);
  }

  [[nodiscard]] std::string evaluate(std::string_view arguments) const {
    const halves parts = split_at_word(arguments, "of");
    if (!parts.found && arguments.ends_with(']')) {
      return print(arguments);
    }
    const expression formula(parts.before, needs_of_figures);
    if (!formula.problem().empty()) {
      return text({"Error in the expression: ", formula.problem(), "."});
    }
    return with(
        parts.after,
        [&](std::string_view /*name*/, const tensor_data& tensor) {
          const statistics stats = scan_(tensor, needs_of_figures);
          return result(formula, subject_of(stats, tensor));
        },
        [&](const sighting& past) { return result(formula, subject_of(past)); });
  }

  [[nodiscard]] std::string save(std::string_view arguments, act::save_tensor::state& saver) const {
    const halves parts = split_at_word(arguments, "to");
    if (parts.found && parts.after.empty()) {
      return "Error: write \"save [TARGET] [to PATH]\".";
    }
    const auto write = [&](std::string_view name, const tensor_data& tensor) {
      finding named = here_;
      named.site = name;
      const std::string problem = saver.save(tensor, parts.after, named, now_);
      return problem.empty() ? text({"Wrote ", quoted{saver.last_path()}, "."})
                             : text({"Error: nothing was saved: ", problem, "."});
    };
    return with(parts.before, write, gone);
  }

  [[nodiscard]] std::string list(std::string_view pattern) const {
    constexpr std::size_t max_lines = 50;
    std::string out = "Tensors, as last probed:";
    std::size_t count = 0;
    for (const sighting& each : seen_.all()) {
      if ((pattern.empty() || matches(pattern, each.name)) && ++count <= max_lines) {
        const bool at_hand =
            now_.tensor() != nullptr && each.name == here_.site && each.role == here_.role;
        const std::uint64_t bad = each.stats.non_finite.total();
        append(out, {at_hand ? "\n> " : "\n  ", name_of(each.role), " ", quoted{each.name}, " ",
                     name_of(each.layout.type), " ", each.layout.shape, ", step ", each.step,
                     bad == 0 ? "" : text({", ", bad, " non-finite"})});
      }
    }
    if (count > max_lines) {
      append(out, {"\n  and ", count - max_lines, " more; \"list PATTERN\" narrows them down."});
    }
    return count == 0 ? "No tensors." : out;
  }

  /// Judges a breakpoint's condition. The tensor is measured once for all of them.
  [[nodiscard]] bool holds(const expression& condition) {
    if (!whole_) {
      whole_ = scan_(*now_.tensor(), needs_of_figures);
    }
    return condition.holds(subject_of(*whole_, *now_.tensor()));
  }

private:
  static std::string gone(const sighting& past) {
    return text({"Error: the values of ", quoted{past.name},
                 " are gone. Set a breakpoint on it to see the next ones."});
  }

  static std::string result(const expression& formula, const subject& source) {
    const auto value = formula.value(source);
    if (!value) {
      return "undefined: a figure was not measured, is withheld, or has no finite value";
    }
    if (formula.is_condition()) {
      return *value != 0 ? "true" : "false";
    }
    return figure_text(*value, 7);
  }

  [[nodiscard]] subject subject_of(const statistics& stats, const tensor_data& tensor) const {
    return {stats, tensor.layout().shape.size(), here_.step, last_.learning_rate, last_.loss_scale,
            blur_};
  }

  [[nodiscard]] subject subject_of(const sighting& past) const {
    return {past.stats,         past.layout.shape.size(), past.step,
            past.learning_rate, past.loss_scale,          blur_};
  }

  /// Finds a target, and gives the reply of `present(name, tensor)` or of `past(sighting)`.
  template <class Present, class Past>
  [[nodiscard]] std::string with(std::string_view target, const Present& present,
                                 const Past& past) const {
    std::optional<role> which;
    const halves words = split_at_any(target, " \t");
    for (const role each : {role::activation, role::gradient, role::parameter}) {
      if (words.found && words.before == name_of(each)) {
        which = each;
        target = words.after;
      }
    }
    // A name may itself end in brackets.
    const bool sliced = target.ends_with(']') && target != here_.site && !seen_.find(target, which);
    const halves parts = split_at(target, sliced ? target.rfind('[') : std::string_view::npos, 1);
    const std::string_view name = parts.before.empty() ? here_.site : parts.before;

    if (name != here_.site || which.value_or(here_.role) != here_.role || !now_.tensor()) {
      const auto earlier = seen_.find(name, parts.before.empty() ? here_.role : which);
      if (!earlier) {
        return text({"Error: ", quoted{name}, " is no tensor; \"list\" shows them."});
      }
      return parts.found ? gone(*earlier) : past(*earlier);
    }
    if (!parts.found) {
      return present(name, *now_.tensor());
    }
    if (blur_) { // the statistics of chosen slices would add up to the values
      return "Error: statistics_only is set, so there are no slices.";
    }
    const slice part(*now_.tensor(), parts.after.substr(0, parts.after.size() - 1));
    if (!part.problem().empty()) {
      return text({"Error in the slice: ", part.problem(), "."});
    }
    const view values = part.values();
    return present(text({name, "[", parts.after}), tensor_data(values));
  }

  const finding& here_;
  incident& now_;
  const journal& seen_;
  measurer scan_;
  bool blur_;
  sighting last_;
  std::optional<statistics> whole_;
};

} // namespace tensorvigil::detail
