#pragma once

#include <cerrno>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/os/terminal.hpp>

namespace tensorvigil::detail {

/// Where a dialogue takes place: the given files, or else standard input and standard error.
class console {
public:
  console(std::FILE* input, std::FILE* output) noexcept
      : input_(input != nullptr ? input : stdin), output_(output != nullptr ? output : stderr),
        input_given_(input != nullptr), output_given_(output != nullptr) {}

  /// Why a read might wait for ever; empty if someone can answer.
  [[nodiscard]] std::string_view obstacle() const noexcept {
    if (input_given_) {
      return {};
    }
    if (!is_terminal(input_)) {
      return "standard input is not a terminal";
    }
    if (!output_given_ && !is_terminal(output_)) {
      return "standard error is not a terminal, so nobody would see it";
    }
    return in_foreground(input_) ? "" : "this is a background job";
  }

  void write(std::string_view text) const noexcept {
    std::fwrite(text.data(), 1, text.size(), output_);
    std::fflush(output_);
  }

  /// Empty at the end of input.
  [[nodiscard]] std::optional<std::string> read_line() const {
    std::string line;
    for (int next = read(); next != '\n'; next = read()) {
      if (next == EOF) {
        return line.empty() ? std::nullopt : std::optional{line};
      }
      line += static_cast<char>(next);
    }
    return line;
  }

private:
  /// A profiler's signal is no end of input, and the host's own reads must not inherit one.
  [[nodiscard]] int read() const noexcept {
    while (true) {
      errno = 0;
      const int next = std::fgetc(input_);
      if (next != EOF) {
        return next;
      }
      const bool interrupted = std::ferror(input_) != 0 && errno == EINTR;
      std::clearerr(input_);
      if (!interrupted) {
        return EOF;
      }
    }
  }

  std::FILE* input_;
  std::FILE* output_;
  bool input_given_;
  bool output_given_;
};

} // namespace tensorvigil::detail
