#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/core/event.hpp>
#include <tensorvigil/io/json_builder.hpp>
#include <tensorvigil/io/trace/encode.hpp>
#include <tensorvigil/io/trace/encode_analysis.hpp>
#include <tensorvigil/io/trace/kept_lines.hpp>
#include <tensorvigil/io/trace/segment_files.hpp>
#include <tensorvigil/os/clock.hpp>
#include <tensorvigil/os/process.hpp>

namespace tensorvigil::detail::tracing {

/// Buffers lines, and sees to it that each segment can be read without those before it: after a
/// rotation or a failed write, it states the facts, findings, analyses and contexts again.
class writer {
public:
  /// Below this, a segment could not hold a header and a few findings.
  static constexpr std::uint64_t min_bytes = std::uint64_t{64} << 10U;

  writer(std::string_view path, std::uint64_t max_bytes)
      : files_(path), max_bytes_(max_bytes), segment_bytes_(max_bytes / 8) {}

  void begin(trace_header header) {
    header_ = std::move(header);
    header_.began = wall_clock() / 1000;
    start_ = steady_clock();
    name_run();
    restate();
    flush();
  }

  /// A reading of the steady clock, as a line's `time`.
  [[nodiscard]] std::uint64_t time_of(std::uint64_t steady) const noexcept {
    return steady - std::min(steady, start_);
  }

  /// `fill(json)` adds the keys. Gives the line, until the next call; or nothing, if it is lost.
  std::string_view add(std::string_view kind, const run_state& run, const auto& fill) {
    make_room();
    if (!contexts_.contains(run.request)) {
      contexts_.insert(run.request);
      line("context", [&](json_builder& json) { encode_context(json, run); });
    }
    const std::size_t start = buffer_.size();
    line(kind, fill);
    if (buffer_.size() - start > segment_bytes_ / 2) [[unlikely]] {
      buffer_.resize(start);
      lose(1, "A line is over a sixteenth of max_bytes, and is left out of the trace.");
    }
    return std::string_view(buffer_).substr(start);
  }

  void forget(const run_state& run) {
    contexts_.erase(run.request);
  }

  void add(const fact_event& fact) {
    const bool between_steps = between_steps_; // a fact begins no step
    make_room();
    between_steps_ = between_steps;
    const std::size_t start = buffer_.size();
    line("fact",
         [&](json_builder& json) { json.field("key", fact.key).field("value", fact.value); });
    facts_[std::string(fact.key)] = buffer_.substr(start);
  }

  /// A finding that was added before is written again only if it has changed, and keeps its time.
  void add(const finding& found) {
    make_room();
    const kept_lines::entry* const known = findings_.find(found.id);
    kept_lines::entry kept{found.id, found.severity, text({found.echoes, " ", found.bundle}),
                           known != nullptr ? known->time : time_of(steady_clock())};
    if (found.id <= inherited_id_ || (known != nullptr && known->tag == kept.tag)) {
      return;
    }
    const auto spelt = [&](const std::vector<history_entry>& history) {
      return spell("finding", [&](json_builder& json) {
        encode(json, found);
        encode(json, history);
        json.field("time", kept.time);
      });
    };
    kept.line = spelt(found.history);
    if (kept.line.size() > findings_.max_bytes() / 4) { // it would crowd out other findings
      kept.line = spelt({});
    }
    buffer_ += kept.line;
    findings_.keep(std::move(kept));
    latest_id_ = std::max(latest_id_, found.id);
  }

  /// Later segments state it again, until one of its kind follows; or for good, if it has findings.
  void add(const analysis_event& event) {
    kept_lines::entry kept{++analysis_id_, severity::info, event.result.kind,
                           time_of(steady_clock())};
    for (const finding& found : event.result.findings) {
      kept.level = std::max({kept.level, found.severity, severity::low});
    }
    kept.line = add("analysis", event.run, [&](json_builder& json) {
      encode_position(json.field("id", kept.id), event.run, true);
      encode(json, event, std::min(segment_bytes_ / 4, max_kept_bytes));
      json.field("time", kept.time);
    });
    analyses_.drop_if([&](const kept_lines::entry& each) {
      return each.tag == kept.tag && each.level == severity::info;
    });
    if (!kept.line.empty() && kept.line.size() <= analyses_.max_bytes()) {
      analyses_.keep(std::move(kept));
    }
  }

  /// For the end of a step or of a request, where a write holds up no tensor.
  void flush_if_due(std::uint64_t now) {
    const bool had_lines = !std::exchange(between_steps_, true);
    if (buffer_.size() >= usual_buffer_bytes || now - flushed_at_ >= flush_interval ||
        (had_lines && forked())) {
      flush();
    }
  }

  void flush() {
    flushed_at_ = steady_clock();
    if (forked()) [[unlikely]] {
      leave_parent(static_cast<std::uint64_t>(std::ranges::count(buffer_, '\n')));
    }
    flushed_id_ = latest_id_;
    flushed_analysis_id_ = analysis_id_;
    const bool had_header = files_.bytes() != 0;
    const std::size_t written = buffer_.empty() ? 0 : files_.append(buffer_);
    if (written == buffer_.size()) [[likely]] {
      buffer_.clear();
      restated_bytes_ = 0;
      return;
    }
    const auto unwritten = std::string_view(buffer_).substr(std::max(written, restated_bytes_));
    lose(static_cast<std::uint64_t>(std::ranges::count(unwritten, '\n')),
         "The trace " + files_.last_failure().message());
    header_.segment += (had_header || written != 0) && files_.bytes() == 0 ? 1U : 0U;
    restate();
  }

  [[nodiscard]] bool forked() const noexcept {
    return process_id() != process_;
  }
  [[nodiscard]] std::uint64_t lines_lost() const noexcept {
    return lost_;
  }
  [[nodiscard]] std::string_view path() const noexcept {
    return files_.latest_path();
  }
  std::string take_notice() noexcept {
    return std::exchange(notice_, {});
  }

private:
  static constexpr std::uint64_t flush_interval = 100'000'000;
  static constexpr std::size_t usual_buffer_bytes = std::size_t{256} << 10U;
  static constexpr std::size_t max_buffer_bytes = std::size_t{8} << 20U;
  static constexpr std::uint64_t max_kept_bytes = std::uint64_t{1} << 20U;

  static std::string spell(std::string_view kind, const auto& fill) {
    std::string out;
    append_line(out, kind, fill);
    return out;
  }

  void line(std::string_view kind, const auto& fill) {
    append_line(buffer_, kind, fill);
  }

  static void append_line(std::string& out, std::string_view kind, const auto& fill) {
    json_builder json(out);
    json.open('{').field("kind", kind);
    fill(json);
    json.close('}');
    out += '\n';
  }

  void make_room() {
    // Asking is a system call, so it is done only where a program is likely to have forked.
    if (std::exchange(between_steps_, false) && forked()) [[unlikely]] {
      leave_parent(0);
    }
    const auto full = [&] {
      return files_.rotates() && files_.bytes() + buffer_.size() >= segment_bytes_;
    };
    if (buffer_.size() >= max_buffer_bytes || full()) [[unlikely]] {
      flush();
      if (full()) {
        files_.rotate(max_bytes_ - 2 * segment_bytes_);
        ++header_.segment;
        restate();
      }
    }
  }

  void restate() {
    buffer_.clear();
    contexts_.clear();
    if (files_.bytes() == 0) {
      line("header", [&](json_builder& json) { encode(json, header_); });
    }
    if (lost_ != 0) {
      line("lost", [&](json_builder& json) { json.field("lines", lost_); });
    }
    findings_.append_to(buffer_);
    for (const auto& [key, fact] : facts_) {
      buffer_ += buffer_.size() + fact.size() <= segment_bytes_ / 2 ? fact : "";
    }
    analyses_.append_to(buffer_);
    restated_bytes_ = buffer_.size();
  }

  void lose(std::uint64_t lines, std::string_view why) {
    lost_ += lines;
    if (!std::exchange(noticed_, true)) {
      notice_ = text({why, " The run goes on, and lines that are lost are counted. This is not "
                           "logged again."});
    }
  }

  void name_run() {
    process_ = process_id();
    header_.run = text({wall_clock(), "-", process_});
    header_.segment = 1;
  }

  /// The parent will write its own lines and findings. `lost` of those in the buffer may be ours.
  void leave_parent(std::uint64_t lost) {
    files_.disown();
    lost_ = lost;
    inherited_id_ = flushed_id_;
    findings_.drop_if([&](const kept_lines::entry& each) { return each.id <= inherited_id_; });
    analyses_.drop_if([&](const kept_lines::entry& each) {
      return lost == 0 || each.id <= flushed_analysis_id_;
    });
    name_run();
    restate();
  }

  segment_files files_;
  std::uint64_t max_bytes_;
  std::uint64_t segment_bytes_;
  trace_header header_;
  std::uint64_t process_ = 0;
  std::uint64_t start_ = 0;

  std::string buffer_;
  std::size_t restated_bytes_ = 0; // at its start; to fail to write these loses nothing
  std::uint64_t flushed_at_ = 0;
  bool between_steps_ = true;

  std::set<std::uint64_t> contexts_; // the open requests that this segment has introduced
  std::map<std::string, std::string, std::less<>> facts_;
  kept_lines findings_{std::min(segment_bytes_ / 4, max_kept_bytes)};
  kept_lines analyses_{std::min(segment_bytes_ / 4, 4 * max_kept_bytes)};
  std::uint64_t analysis_id_ = 0;
  std::uint64_t flushed_analysis_id_ = 0;
  finding_id latest_id_ = 0;
  finding_id flushed_id_ = 0;
  finding_id inherited_id_ = 0; // the latest of the process that this one was forked from

  std::uint64_t lost_ = 0;
  bool noticed_ = false;
  std::string notice_;
};

} // namespace tensorvigil::detail::tracing
