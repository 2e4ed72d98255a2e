#include "console.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <tensorvigil/os/terminal.hpp>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>

#include "refusal.hpp"

namespace tensorvigil::tool {
namespace {

using namespace std::chrono_literals;

bool progress_is_shown = false;

bool takes_escapes(std::FILE* stream) {
  const char* const kind = std::getenv("TERM");
  return detail::is_terminal(stream) && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool wants_colour() {
  const char* const refused = std::getenv("NO_COLOR");
  return takes_escapes(stdout) && (refused == nullptr || *refused == 0);
}

void erase_progress() {
  if (std::exchange(progress_is_shown, false)) {
    std::fputs("\r\x1b[K", stderr);
  }
}

} // namespace

std::string styled(style look, std::string_view text) {
  static const bool colour = wants_colour();
  constexpr const char* codes[] = {"1", "2", "1;31", "33", "32"};
  return colour ? detail::text({"\x1b[", codes[static_cast<int>(look)], "m", text, "\x1b[0m"})
                : std::string(text);
}

std::string printable(std::string_view text) {
  return detail::escaped(text, detail::controls::escape);
}

void print(std::string_view text) {
  erase_progress();
  errno = 0;
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw refusal(detail::system_reason("The output cannot be written: "));
  }
}

void warn(std::string_view message) {
  erase_progress();
  std::fprintf(stderr, "tensorvigil: warning: %s\n", printable(message).c_str());
}

void show_status(std::string_view line) {
  static const bool terminal = takes_escapes(stderr);
  if (terminal) {
    std::fputs(detail::text({"\r", line, "\x1b[K"}).c_str(), stderr);
    progress_is_shown = true;
  }
}

progress::progress(std::string activity, std::uint64_t total)
    : activity_(std::move(activity)), total_(total),
      next_(std::chrono::steady_clock::now() + 300ms) {}

progress::~progress() {
  erase_progress();
}

void progress::reached(std::uint64_t bytes) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) {
    return;
  }
  next_ = now + 100ms;
  std::string line = detail::text({activity_, ": ", bytes / 1'000'000, " MB"});
  if (total_ != 0) {
    detail::append(line, {", ", std::min(bytes, total_) * 100 / total_, "%"});
  }
  show_status(line);
}

} // namespace tensorvigil::tool
