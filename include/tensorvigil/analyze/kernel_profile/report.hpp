#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/kernel_profile/wording.hpp>

// Turns the books into a `kernel_result`.
namespace tensorvigil::detail::kernels {

inline time_percentiles percentiles_of(const time_histogram& times) noexcept {
  return {times.count(),
          times.total() / 1e9,
          times.median() / 1e9,
          times.quantile(0.9) / 1e9,
          times.quantile(0.99) / 1e9,
          times.max() / 1e9};
}

inline op_timing timing_of(const row& timed, const rules& settings) {
  const timed_key& key = timed.key;
  op_timing out{key.name,    key.type,   key.shapes,
                timed.phase, key.device, percentiles_of(timed.times)};
  const auto per_second = [&](std::optional<double> work) {
    return work && out.seconds.p50 > 0 ? std::optional(*work / out.seconds.p50) : std::nullopt;
  };
  if (timed.work) {
    out.flops_per_second = per_second(timed.work->flops);
    out.bytes_per_second = per_second(timed.work->bytes);
    out.share_of_peak = per_second(timed.work->least_seconds(settings.peaks_of(key.device)));
  }
  if (timed.subnormals) {
    out.subnormal_share = timed.subnormals->share;
  }
  const std::optional<pace> now = timed.steady.overall();
  if (now && timed.steady.saved && timed.steady.saved->median > 0) {
    out.baseline_ratio = now->median / timed.steady.saved->median;
  }
  return out;
}

/// Ties keep the order of their names, as that of the rows depends on a hash table's.
inline void rank(std::vector<op_timing>& list, const std::map<std::string_view, double>& by_clock) {
  for (op_timing& each : list) {
    const auto whole = by_clock.find(each.device);
    each.share =
        whole != by_clock.end() && whole->second > 0 ? each.seconds.total / whole->second : 0;
  }
  std::ranges::sort(list, [](const op_timing& a, const op_timing& b) {
    return a.seconds.total != b.seconds.total ? a.seconds.total > b.seconds.total : a.name < b.name;
  });
}

inline void list_times(const recorder& books, kernel_result& out) {
  std::map<std::string_view, double> by_clock;
  std::map<std::pair<std::string_view, std::string_view>, time_histogram> by_type;
  for (const row& each : books.table.rows) {
    if (each.kind == row_kind::op || each.kind == row_kind::wait) {
      (each.kind == row_kind::op ? out.ops : out.waits).push_back(timing_of(each, books.settings));
      by_clock[each.key.device] += each.times.total() / 1e9;
    }
    if (each.kind == row_kind::op) {
      by_type[{each.key.type, each.key.device}].merge(each.times);
    }
  }
  for (const auto& [key, times] : by_type) {
    out.types.push_back({.name = std::string(key.first),
                         .type = std::string(key.first),
                         .device = std::string(key.second),
                         .seconds = percentiles_of(times)});
  }
  for (std::vector<op_timing>* const list : {&out.ops, &out.types, &out.waits}) {
    rank(*list, by_clock);
  }
}

inline void list_chains(const recorder& books, kernel_result& out) {
  std::multimap<double, const chain_total*> ranked;
  for (const auto& [hash, each] : books.chains) {
    ranked.emplace(-each.nanoseconds_saved(), &each);
  }
  for (const auto& [gain, each] : ranked) {
    const auto runs = static_cast<double>(each->times.count());
    if (out.fusion.size() < books.settings.config.max_optimization_suggestions) {
      out.fusion.push_back({each->ops, each->first, percentiles_of(each->times), each->moved / runs,
                            each->saved / runs});
    }
  }
}

inline void note_baseline(const recorder& books, std::vector<std::string>& notes) {
  std::size_t all = 0;
  std::size_t known = 0;
  std::size_t judged = 0;
  for (const row& each : books.table.rows) {
    ++all;
    known += each.steady.saved ? 1U : 0U;
    judged += each.steady.saved && each.steady.windows() > 3 ? 1U : 0U;
  }
  notes.push_back(!books.settings.config.enable_regression_detection
                      ? "enable_regression_detection is off, so the baseline raises nothing."
                      : text({"The baseline has ", known, " of this run's ", all,
                              " ops, waits, copies and kinds of step; ", judged,
                              " of those ran often enough to be judged."}));
}

inline void note_gaps(const recorder& books, std::vector<std::string>& notes) {
  const auto note_if = [&](const char* sentence, const auto& holds) {
    if (std::ranges::any_of(books.table.rows, [&](const row& each) {
          return each.kind == row_kind::op && holds(each);
        })) {
      notes.emplace_back(sentence);
    }
  };
  const auto lacks_peaks = [&](const row& op) {
    const machine_peaks& peaks = books.settings.peaks_of(op.key.device);
    return !peaks.bytes_per_second && !peaks.flops_per_second;
  };
  note_if("No peaks were given, so there is no share of them. State them, or call "
          "tv::measure_peaks().",
          [&](const row& op) { return op.key.device.empty() && lacks_peaks(op); });
  note_if("No device_peaks were given, so a device's ops have no share of them.",
          [&](const row& op) { return !op.key.device.empty() && lacks_peaks(op); });
  note_if("Some ops have no rates, as the shapes of their inputs and results are not all known.",
          [](const row& op) { return !op.work && !op.mixed; });
  note_if("There were more ops and shapes than max_ops. The rest are in \"(others)\", unjudged.",
          [](const row& op) { return op.mixed; });
  if (books.rounds < 4) {
    notes.push_back(text({"Findings need up to ", 4 * round_tally::length,
                          " timed steps, and there were ", books.steps.count(), "."}));
  }
  if (books.crowded_steps != 0) {
    notes.push_back(text({"In ", books.crowded_steps, " of ", books.steps.count(),
                          " steps the thread waited for a CPU. They count in the percentiles, but "
                          "not towards regressions or a baseline."}));
  }
  if (books.table.kinds_of_step() > few_kinds_of_step) {
    notes.emplace_back(
        "The steps' work varies widely. Only calls with the same shapes are compared, "
        "so an op that turns slow may go unnamed.");
  }
  if (books.blind_device_waits) {
    notes.emplace_back("Waits for a device were not judged where none of its ops was timed.");
  }
}

inline kernel_result report_of(const recorder& books) {
  kernel_result out{.steps = percentiles_of(books.steps),
                    .slow_steps = books.slow_steps.worst,
                    .slow_step_count = books.slow_steps.count};
  list_times(books, out);
  list_chains(books, out);
  if (!books.table.saved.empty()) {
    note_baseline(books, out.notes);
  }
  note_gaps(books, out.notes);
  return out;
}

inline baseline baseline_of(const time_table& table) {
  baseline out;
  for (const row& each : table.rows) {
    if (const std::optional<pace> took = each.steady.overall(); took && !each.mixed) {
      out[each.key] = *took;
    }
  }
  return out;
}

} // namespace tensorvigil::detail::kernels
