#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <tensorvigil/analyze/diff/wording.hpp>

#include "console.hpp"
#include "diff/comparison.hpp"

namespace tensorvigil::tool {
namespace {

using detail::append;
using detail::text;
namespace words = detail::diffing;

constexpr std::size_t most_lines = 8;

std::string line(const std::string& content, const char* indent = "") {
  return content.empty() ? "" : text({indent, printable(content), "\n"});
}

std::string column(std::string cell) {
  constexpr std::size_t width = 12;
  return cell.append(width - std::min(width - 1, cell.size()), ' ');
}

std::string column(std::optional<double> figure) {
  return column(figure ? text({detail::about(*figure)}) : "-");
}

std::string table(const std::vector<tensor_comparison>& pairs, std::size_t first, std::size_t end) {
  std::string out =
      styled(style::bold, "  error       limit       rel. L2     max error   tensor") + "\n";
  for (std::size_t index = first; index < end; ++index) {
    const tensor_comparison& pair = pairs[index];
    const std::string row =
        text({pair.departs ? "> " : "  ", column(pair.error), column(pair.limit),
              column(pair.relative_l2), column(pair.max_error), printable(pair.name),
              pair.run_name == pair.name ? "" : " = " + printable(pair.run_name),
              pair.role.value_or(role::activation) == role::activation
                  ? ""
                  : text({", ", name_of(*pair.role)}),
              pair.step.value_or(0) == 0 ? "" : text({", step ", *pair.step})});
    append(out, {pair.departs ? styled(style::red, row) : row, "\n"});
  }
  return out;
}

std::string tensors_text(const diff_result& result, bool all) {
  const std::vector<tensor_comparison>& pairs = result.tensors;
  const std::string headline = printable(words::headline_of(result));
  if (!result.first_divergence) {
    return text({styled(style::green, headline), "\n",
                 all ? text({"\n", table(pairs, 0, pairs.size()), "\n"}) : ""});
  }
  const auto place = static_cast<std::size_t>(
      std::ranges::find(pairs, true, &tensor_comparison::departs) - pairs.begin());
  const auto later = std::ranges::count(pairs, true, &tensor_comparison::departs) - 1;
  constexpr const char* orders[] = {"the run's order", "the reference's order",
                                    "the mapping's order", "the order of their names"};
  return text({styled(style::red, headline), "\n",
               line(words::figures_text(*result.first_divergence), "  "),
               line(result.first_divergence->how.advice, "  Next: "), "\n",
               all ? table(pairs, 0, pairs.size())
                   : table(pairs, place - std::min<std::size_t>(place, 4),
                           std::min(place + 3, pairs.size())),
               "\nIt is number ", place + 1, " of ", pairs.size(), " in ",
               orders[static_cast<int>(result.order)], ". Of those after it, ",
               later == 0 ? "none" : text({later}), later <= 1 ? " departs.\n" : " depart.\n"});
}

std::string timings_text(const std::vector<timing_comparison>& timings, std::size_t most) {
  if (timings.empty()) {
    return {};
  }
  const auto changed =
      static_cast<std::size_t>(std::ranges::count(timings, true, &timing_comparison::changed));
  const auto tested = std::ranges::count_if(
      timings, [](const timing_comparison& each) { return each.p_value.has_value(); });
  std::string out = text({"Timings: ", timings.size(), " compared, ", tested,
                          " of them by Welch's test; ", changed, " changed.\n"});
  for (std::size_t index = 0; index < std::min(changed, most); ++index) {
    const timing_comparison& each = timings[index];
    out += line(text({each.is_step ? "A step" : text({detail::quoted{each.name}}), " ",
                      words::timing_text(each)}),
                each.regression ? "  Regression: " : "  ");
  }
  return out;
}

} // namespace

std::string diff_text(const diff_result& result, bool all) {
  const std::size_t most = all ? std::string::npos : most_lines;
  std::string out =
      text({tensors_text(result, all), line(words::floor_text(result)),
            line(words::unmatched_text(result.unmatched_reference, "reference", most)),
            line(words::unmatched_text(result.unmatched_run, "run", most)),
            timings_text(result.timings, most)});
  for (const diff_result::changed_fact& fact : result.changed_facts) {
    out += line(words::fact_text(fact));
  }
  for (const std::string& note : result.notes) {
    out += line(note, "Note: ");
  }
  return out;
}

} // namespace tensorvigil::tool
