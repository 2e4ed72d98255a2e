#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_lines.hpp>
#include <tensorvigil/io/line_reader.hpp>
#include <tensorvigil/io/trace/listener.hpp>
#include <tensorvigil/io/trace/parser.hpp>
#include <tensorvigil/io/trace/segments.hpp>

namespace tensorvigil {

namespace detail {

/// Reads the segments of traces, in order, for a listener. Its memory does not grow with them.
class trace_reader {
public:
  explicit trace_reader(trace_listener& listener) noexcept
      : listener_(listener), parser_(listener) {}

  /// Reads what a segment has. If it is `growing`, call this again for more.
  [[nodiscard]] std::optional<failure> read(line_reader& lines, bool growing = false) {
    paused_ = false;
    std::optional<failure> failed = detail::read_json_lines(
        lines, growing, [&](std::string_view line) { return parser_.read(line, lines); },
        [&](const failure& warning) { listener_.on_warning(warning); }, paused_);
    if (!failed && !growing && lines.lines_given() == 0) {
      failed = {.file = lines.path(), .reason = "is empty."};
    }
    return failed;
  }

  /// For the listener: `read` returns after this line, and can be called again.
  void pause() noexcept {
    paused_ = true;
  }

  /// Whether the latest run has come to its end, as opposed to running or having been killed.
  [[nodiscard]] bool ended() const noexcept {
    return parser_.ended();
  }

  /// Ends the requests that are still open.
  void finish() {
    parser_.finish();
  }

private:
  trace_listener& listener_;
  detail::tracing::parser parser_;
  bool paused_ = false;
};

} // namespace detail

/// Reads a trace with all the segments beside it. What came before a failure has been heard.
[[nodiscard]] inline std::optional<failure> read_trace(const std::string& path,
                                                       trace_listener& listener) {
  detail::trace_reader reader(listener);
  for (const detail::trace_segment& segment : detail::trace_segments({path})) {
    detail::line_reader lines(segment.path);
    if (const std::optional<failure> excuse = segment.excuse()) {
      listener.on_warning(*excuse);
    } else if (std::optional<failure> failed = reader.read(lines)) {
      return failed;
    }
  }
  reader.finish();
  return std::nullopt;
}

} // namespace tensorvigil
