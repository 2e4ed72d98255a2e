#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

// What the command writes for people. Results go to standard output, and the rest to standard
// error.
namespace tensorvigil::tool {

enum class style : std::uint8_t { bold, faint, red, yellow, green };

/// Text in a style, if standard output is a terminal and NO_COLOR is not set.
std::string styled(style look, std::string_view text);

/// A user's text with what could drive a terminal or forge a line written as `\xNN`.
std::string printable(std::string_view text);

/// Throws a refusal if standard output cannot be written.
void print(std::string_view text);

void warn(std::string_view message);

/// One line on standard error, if that is a terminal. Any other output erases it.
void show_status(std::string_view line);

/// Shows a status if the work lasts, and erases it at the end.
class progress {
public:
  /// `total` is in bytes, and 0 if it is not known.
  progress(std::string activity, std::uint64_t total);
  progress(const progress&) = delete;
  progress& operator=(const progress&) = delete;
  ~progress();

  /// For one thread at a time.
  void reached(std::uint64_t bytes);

private:
  std::string activity_;
  std::uint64_t total_;
  std::chrono::steady_clock::time_point next_;
};

} // namespace tensorvigil::tool
