#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include <tensorvigil/io/json_cursor.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/trace/decode.hpp>
#include <tensorvigil/io/trace/decode_analysis.hpp>
#include <tensorvigil/io/trace/listener.hpp>

namespace tensorvigil::detail::tracing {

/// What holds from one line of a trace to the next: the run, its open requests and its time. It
/// tells the listener where those begin, end or have a gap.
class run_tracker {
public:
  static constexpr std::size_t max_open_requests = 65'536;

  explicit run_tracker(trace_listener& listener) noexcept : listener_(listener) {}

  [[nodiscard]] bool begun() const noexcept {
    return begun_;
  }
  [[nodiscard]] bool ended() const noexcept {
    return ended_;
  }

  /// In nanoseconds since 1970.
  [[nodiscard]] std::uint64_t time_of(const position& at) const noexcept {
    return header_.began * 1000 + at.time.value_or(time_);
  }

  void begin_segment(trace_header next, const line_reader& source) {
    const bool same_run = begun_ && header_.run == next.run && header_.segment < next.segment;
    const std::uint64_t due = same_run ? header_.segment + 1 : 1;
    if (!same_run) {
      finish();
      runs_.clear();
      time_ = lost_ = analysis_id_ = 0;
      ended_ = false;
      listener_.on_run(next);
    }
    if (next.segment > due) {
      gap(source, text({next.segment - due, next.segment - due == 1 ? " segment" : " segments",
                        " before this one had been rotated away, or not given."}));
    }
    header_ = std::move(next);
    begun_ = true;
  }

  /// `lines` counts all that the run has lost so far.
  void lose(std::uint64_t lines, const line_reader& source) {
    if (lines > lost_) {
      gap(source, text({lines - lost_, " lines before this one could not be written."}));
      lost_ = lines;
    }
  }

  void introduce(run_state run, json_cursor& json) {
    if (runs_.size() > max_open_requests) {
      json.refuse({"more than ", max_open_requests, " requests are open at once."});
    } else {
      const std::uint64_t request = run.request;
      runs_[request] = std::move(run);
    }
  }

  /// The state of a line's run or request, as of that line. Null if it was never introduced.
  run_state* advance(const position& at, json_cursor& json) {
    if (at.request != 0 && !runs_.contains(at.request)) {
      json.refuse({"request ", at.request, " has no context line before this."});
      return nullptr;
    }
    time_ = at.time.value_or(time_);
    run_state& run = runs_[at.request];
    place(run, at);
    return &run;
  }

  /// A segment states earlier analyses again, whose requests may be long over.
  void tell(const analysis_line& line, const position& at) {
    if (line.id <= analysis_id_) {
      return;
    }
    analysis_id_ = line.id;
    time_ = std::max(time_, at.time.value_or(0));
    const bool over = line.scope && !runs_.contains(at.request);
    run_state run =
        over ? run_state{.scope = line.scope, .request = at.request} : runs_[at.request];
    place(run, at);
    listener_.on_analysis({run, line.result, line.rows_left_out, line.findings_left_out});
    if (over) {
      listener_.on_end({run, {}});
    }
  }

  void end(const run_state& run) {
    const std::uint64_t request = run.request;
    if (request == 0) {
      finish();
      ended_ = true;
    }
    listener_.on_end({run, {}});
    if (request != 0) {
      runs_.erase(request);
    }
  }

  /// Ends the requests that are open.
  void finish() {
    for (auto open = runs_.upper_bound(0); open != runs_.end(); open = runs_.erase(open)) {
      listener_.on_end({open->second, {}});
    }
  }

private:
  void place(run_state& run, const position& at) const noexcept {
    run.step = at.step;
    run.phase = at.phase;
    run.clipped = at.clipped;
    run.sampled = at.sampled;
    run.statistics_only = header_.statistics_only;
    run.recorded_at = time_of(at);
  }

  void gap(const line_reader& source, std::string what) {
    finish();
    listener_.on_gap(source.at_line(std::move(what)));
  }

  trace_listener& listener_;
  trace_header header_;
  std::map<std::uint64_t, run_state> runs_; // by request
  std::uint64_t time_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t analysis_id_ = 0; // the latest
  bool begun_ = false;
  bool ended_ = false;
};

} // namespace tensorvigil::detail::tracing
