#pragma once

// Opt-in: link tensorvigil::stacktrace, which selects a Boost.Stacktrace backend that reads lines.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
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

struct call_place {
  std::string function = {};
  std::string file = {};
  std::size_t line = 0;
};

#if defined(BOOST_STACKTRACE_USE_ADDR2LINE) && defined(BOOST_STACKTRACE_DETAIL_ADDR_BASE_HPP)
/// Boost asks addr2line for the innermost of the inlined functions, which for the user's own frame
/// is the probe. It also looks for a shared library's frames in the program. So we ask ourselves.
inline call_place place_of(const boost::stacktrace::frame& frame) {
  namespace boost_detail = boost::stacktrace::detail;
  const boost_detail::location_from_symbol loaded(frame.address());
  std::string object = loaded.empty() ? "" : loaded.name();
  if (std::error_code ignored; object.find('/') == std::string::npos) {
    object = std::filesystem::read_symlink("/proc/self/exe", ignored).string();
  }
  // Only position-independent code is found by its offset.
  const auto address = reinterpret_cast<std::uintptr_t>(frame.address());
  for (const std::uintptr_t at :
       {address, address - boost_detail::get_own_proc_addr_base(frame.address())}) {
    const boost_detail::addr2line_pipe answer(
        "-Cfie", object.c_str(),
        boost_detail::to_hex_array(reinterpret_cast<const void*>(at)).data());
    // Each function has two lines, its name and FILE:LINE. The outermost is last.
    std::string function;
    std::string place;
    std::string line;
    for (int next = 0; answer && (next = std::fgetc(answer)) != EOF;) {
      if (next == '\n') {
        function = std::exchange(place, std::exchange(line, {}));
      } else {
        line += static_cast<char>(next);
      }
    }
    if (const std::size_t colon = place.rfind(':');
        colon != std::string::npos && function != "??") {
      return {function, place.substr(0, colon), std::strtoul(&place[colon + 1], nullptr, 10)};
    }
  }
  return {};
}
#else
inline call_place place_of(const boost::stacktrace::frame& frame) {
  return {frame.name(), frame.source_file(), frame.source_line()};
}
#endif

struct call_stack {
  std::vector<std::string> frames; ///< innermost first
  bool cut = false;
  bool has_lines = false; ///< the innermost has one
};

/// The calling thread's stack without the library's frames.
TENSORVIGIL_COLD inline call_stack callers(std::size_t max_frames) {
  call_stack stack;
  for (const boost::stacktrace::frame& frame : boost::stacktrace::stacktrace()) {
    const auto [function, file, line] = place_of(frame);
    if (frame.empty() || is_library_frame(function, file)) {
      continue;
    }
    if (stack.frames.size() == max_frames) {
      stack.cut = true;
      break;
    }
    std::string& call = stack.frames.emplace_back(function.empty() ? to_string(frame) : function);
    if (line != 0) {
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
