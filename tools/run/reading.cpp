#include "run/reading.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include <tensorvigil/analyze/audit_trace.hpp>

#include "console.hpp"
#include "run/analyses.hpp"
#include "run/census.hpp"
#include "run/event_rows.hpp"
#include "run/fan_out.hpp"
#include "run/findings.hpp"
#include "run/foreign_trace.hpp"
#include "run/inputs.hpp"
#include "run/ranks.hpp"
#include "run/record_fan_out.hpp"

namespace tensorvigil::tool {
namespace {

void require(const std::optional<failure>& failed) {
  if (failed) {
    throw refusal(*failed);
  }
}

/// 0 if it cannot be told.
std::uint64_t bytes_in(const std::vector<detail::trace_segment>& segments) {
  std::uint64_t total = 0;
  for (const detail::trace_segment& segment : segments) {
    std::error_code error;
    total += std::filesystem::file_size(segment.path, error);
    if (error) {
      return 0;
    }
  }
  return total;
}

} // namespace

struct reading::parts {
  parts(trace_options given, const std::optional<debug_config>& config, audience others)
      : options(std::move(given)), findings(config),
        auditor({options.analysis_id.value_or(""), options.build_id.value_or("")}),
        foreign(counts, others.rows), configured(config.has_value()) {
    records.sinks = {&auditor, others.records};
    events.listeners = {&counts, &findings, &analyses, &maker, others.events};
    if (others.rows != nullptr) {
      events.listeners.push_back(&rows.emplace(*others.rows));
    }
    std::erase(records.sinks, nullptr);
    std::erase(events.listeners, nullptr);
  }

  /// A path may come back with another run in it, after a rotation has freed it.
  std::vector<detail::trace_segment> unread() {
    std::vector<detail::trace_segment> fresh = find_segments(options);
    std::erase_if(fresh, [&](const detail::trace_segment& each) {
      const bool wanted =
          !options.only_run || (each.header && each.header->run == options.only_run);
      return !wanted || !seen.emplace(each.header ? each.header->run : each.path,
                                      each.header ? each.header->segment : 0)
                             .second;
    });
    return fresh;
  }

  void read(const detail::trace_segment& segment, bool alone, bool growing, progress& meter) {
    detail::line_reader opened(segment.path);
    if (const auto excuse = opened.failed() || !segment.header ? segment.excuse() : std::nullopt) {
      counts.on_warning(*excuse);
      return;
    }
    done += lines ? lines->bytes_read() : 0;
    lines.emplace(std::move(opened));
    lines->on_progress = [this, &meter](std::uint64_t bytes) { meter.reached(done + bytes); };
    files.push_back(segment.path);
    const detail::trace_kind_result found = detail::kind_of_trace(*lines);
    require(found.error);
    if (found.kind == detail::trace_kind::candle_graph) {
      read_foreign(alone);
    } else {
      require(reader.read(*lines, growing));
    }
    lines->on_progress = nullptr;
    run_files.resize(counts.runs(), segment.path);
  }

  void read_foreign(bool allowed) {
    std::vector<failure> warnings;
    records.sinks.push_back(&foreign);
    require(detail::read_candle_graph(*lines, records, warnings));
    if (!allowed || configured) {
      throw refusal({.file = lines->path(),
                     .reason = "is a candle-graph trace. Give it alone, and without --config."});
    }
    for (const failure& warning : warnings) {
      counts.on_warning(warning);
    }
    is_foreign = true;
  }

  trace_options options;
  census counts;
  finding_merger findings;
  analysis_keeper analyses;
  detail::auditing::auditor auditor;
  foreign_trace foreign;
  bool configured;
  bool is_foreign = false;
  record_fan_out records;
  detail::auditing::record_maker maker{records};
  std::optional<event_rows> rows;
  fan_out events;
  detail::trace_reader reader{events};

  std::vector<std::string> files;
  std::vector<std::string> run_files;
  std::set<std::pair<std::string, std::uint64_t>> seen;
  std::optional<detail::line_reader> lines;
  std::uint64_t done = 0; // bytes, in the files before this one
};

reading::reading(const trace_options& options, const std::optional<debug_config>& config,
                 audience others)
    : parts_(std::make_unique<parts>(options, config, others)) {}

reading::~reading() = default;

void reading::advance(bool growing) {
  parts& self = *parts_;
  // Looking first and reading second loses nothing: a file is whole before the next one begins.
  const std::vector<detail::trace_segment> segments = self.unread();
  progress meter("Reading", bytes_in(segments));
  if (self.lines) {
    require(self.reader.read(*self.lines, growing && segments.empty()));
  }
  for (const detail::trace_segment& segment : segments) {
    self.read(segment, segments.size() == 1, growing && &segment == &segments.back(), meter);
  }
  if (!growing) {
    self.reader.finish();
  }
}

bool reading::ended() const noexcept {
  return parts_->reader.ended();
}

assessment reading::verdict() const {
  assessment out;
  out.files = parts_->files;
  out.run_files = parts_->run_files;
  out.audit = parts_->auditor.audit();
  parts_->counts.report(out);
  parts_->findings.report(out);
  parts_->analyses.report(out);
  for (const placed_finding& each : out.findings) {
    parts_->auditor.recall(each.found);
  }
  out.runtime = parts_->auditor.summary();
  if (parts_->is_foreign) {
    parts_->foreign.report(parts_->auditor, out);
  }
  report_identity(out);

  const auto unchecked = [&](const char* key, const auto& expected, const auto& given) {
    if (expected && !given) {
      out.caveats.push_back(detail::text({"The trace gives no ", key, " to compare."}));
    }
  };
  unchecked("analysis_id", parts_->options.analysis_id, parts_->auditor.run().analysis_id);
  unchecked("build_id", parts_->options.build_id, parts_->auditor.run().build_id);
  if (out.audit.unaudited != 0) {
    out.caveats.push_back(detail::text(
        {out.audit.unaudited, " records have names past the limit, and were not audited."}));
  }
  return out;
}

assessment assess(const trace_options& options, row_sink& rows) {
  const std::optional<debug_config> config = load_settings(options);
  reading traces(options, config, {.rows = &rows});
  traces.advance(false);
  assessment verdict = traces.verdict();
  join_ranks(verdict, config);
  return verdict;
}

const placed_finding* assessment::first_cause() const noexcept {
  for (const severity least : {severity::high, severity::medium}) {
    const auto first = std::ranges::find_if(
        findings, [&](const placed_finding& each) { return each.found.severity >= least; });
    if (first != findings.end()) {
      return &*first;
    }
  }
  return nullptr;
}

bool assessment::serious() const noexcept {
  const placed_finding* const first = first_cause();
  return first != nullptr && first->found.severity >= severity::high;
}

} // namespace tensorvigil::tool
