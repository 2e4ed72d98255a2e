#pragma once

// Opt-in: link tensorvigil::stacktrace, which selects a Boost.Stacktrace backend that reads lines.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <boost/stacktrace/frame.hpp>
#include <boost/stacktrace/stacktrace.hpp>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

namespace detail {

/// A function's qualified name without its result, template arguments and parameters, any of which
/// may mention the library though the function is the user's.
inline std::string bare_name(std::string_view signature) {
  std::string name;
  int depth = 0;
  for (const char character : signature) {
    if (character == '<' || character == '>') {
      depth += character == '<' ? 1 : -1;
    } else if (depth == 0 && character == '(' && !name.empty() && name.back() != ':') {
      break;
    } else if (depth == 0 && character == ' ') {
      name.clear();
    } else if (depth == 0) {
      name += character;
    }
  }
  return name;
}

/// Both are asked: without debug information there is no file, and with it a function that is local
/// to one file may have no qualified name.
inline bool is_library_frame(std::string_view function, std::string_view file) {
  constexpr std::string_view self = __FILE__;
  constexpr std::string_view folder = self.substr(0, self.rfind("act"));
  const std::string name = bare_name(function);
  return name.starts_with("tensorvigil::") || name.starts_with("boost::stacktrace::") ||
         (!folder.empty() && file.find(folder) != std::string_view::npos);
}

struct call_stack {
  std::vector<std::string> frames; ///< innermost first
  bool cut = false;
  bool has_lines = false; ///< the innermost has one
};

/// The calling thread's stack without the library's frames.
TENSORVIGIL_COLD inline call_stack callers(std::size_t max_frames) {
  call_stack stack;
  for (const boost::stacktrace::frame& frame : boost::stacktrace::stacktrace()) {
    const std::string function = frame.name();
    const std::string file = frame.source_file();
    if (frame.empty() || is_library_frame(function, file)) {
      continue;
    }
    if (stack.frames.size() == max_frames) {
      stack.cut = true;
      break;
    }
    std::string& call = stack.frames.emplace_back(function.empty() ? to_string(frame) : function);
    if (const std::size_t line = frame.source_line(); line != 0) {
      append(call, {" at ", file, ":", line});
      stack.has_lines = stack.has_lines || stack.frames.size() == 1;
    }
  }
  return stack;
}

} // namespace detail

/// The calling thread's stack without the library's frames, innermost first and one to a line.
TENSORVIGIL_COLD inline std::string stack_trace(std::size_t max_frames) {
  const detail::call_stack stack = detail::callers(max_frames);
  std::string out = "Stack trace:";
  for (std::size_t i = 0; i < stack.frames.size(); ++i) {
    detail::append(out, {"\n  #", i, " ", stack.frames[i]});
  }
  out += stack.cut ? "\n  ..." : "";
  return stack.has_lines
             ? out
             : out + "\n  For files and lines, use -g and link tensorvigil::stacktrace.";
}

namespace act {

/// Logs the finding, and the calls that led to its probe: function, file and line.
struct capture_stack_trace {
  static constexpr auto kind = policy_kind::action;

  std::size_t max_frames = 32;

  [[nodiscard]] constexpr std::string_view problem() const noexcept {
    return max_frames == 0 ? "capture_stack_trace: max_frames must be at least 1." : "";
  }

  TENSORVIGIL_COLD void on_finding(const finding& found, incident& now) const {
    now.announce();
    now.log(found.severity, stack_trace(max_frames));
  }
};

} // namespace act

} // namespace tensorvigil
