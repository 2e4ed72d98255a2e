#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/json_text.hpp>
#include <tensorvigil/os/descriptor.hpp>

namespace tensorvigil::detail {

/// The lines of a text file that may still be growing, as UTF-8, without their ends and without
/// the blank ones. It holds little more than one line.
class line_reader {
public:
  static constexpr std::size_t max_line_bytes = std::size_t{128} << 20U;

  /// Is told `bytes_read()` after each block, if it is set.
  std::function<void(std::uint64_t)> on_progress;

  /// "-" is standard input.
  explicit line_reader(std::string path, std::size_t block_bytes = std::size_t{64} << 10U)
      : path_(std::move(path)), block_bytes_(std::max<std::size_t>(block_bytes, 64)) {
    file_ =
        path_ == "-" ? detail::descriptor::standard_input() : detail::descriptor::to_read(path_);
    if (!file_.is_open()) {
      fail(detail::system_reason("cannot be read: "));
    }
  }

  /// Lasts until the next call. Empty at a fault, and at the end. If the file is `growing`, a line
  /// that has no end yet is left for a later call.
  std::optional<std::string_view> next(bool growing = false) {
    while (!failed_) {
      const std::size_t end = find_end();
      if (end == std::string::npos && fill()) {
        continue;
      }
      if (failed_ || (end == std::string::npos && (growing || start_ == text_.size()))) {
        break;
      }
      const std::size_t stop = std::min(end, text_.size());
      const std::string_view line = trimmed(std::string_view(text_).substr(start_, stop - start_));
      line_start_ = std::exchange(start_, std::min(stop + 1, text_.size()));
      searched_ = start_;
      ++number_;
      if (!line.empty()) {
        ++given_;
        return line;
      }
    }
    return std::nullopt;
  }

  /// Has the latest line given again.
  void put_back() noexcept {
    searched_ = start_ = line_start_;
    --number_;
    --given_;
  }

  /// All that has not been given, as one text. That must be within the limit of a line.
  std::string_view rest() {
    while (!failed_ && fill()) {
    }
    const std::string_view all = trimmed(std::string_view(text_).substr(start_));
    searched_ = start_ = text_.size();
    return all;
  }

  [[nodiscard]] const std::string& path() const noexcept {
    return path_;
  }
  /// Of the latest line, from 1.
  [[nodiscard]] std::uint64_t number() const noexcept {
    return number_;
  }
  [[nodiscard]] std::uint64_t lines_given() const noexcept {
    return given_;
  }
  [[nodiscard]] std::uint64_t bytes_read() const noexcept {
    return bytes_read_;
  }
  [[nodiscard]] const std::optional<failure>& failed() const noexcept {
    return failed_;
  }

  [[nodiscard]] failure at_line(std::string reason) const {
    return {path_, detail::text({"line ", number_}), std::move(reason)};
  }

private:
  enum class encoding : std::uint8_t { unknown, utf8, utf16_little, utf16_big };

  /// A byte-order mark may begin any line of files that were joined, and a crash leaves zeros.
  static std::string_view trimmed(std::string_view line) noexcept {
    line.remove_prefix(line.starts_with("\xef\xbb\xbf") ? 3 : 0);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    while (!line.empty() && static_cast<unsigned char>(line.back()) <= ' ') {
      line.remove_suffix(1);
    }
    return line;
  }

  std::size_t find_end() noexcept {
    const std::size_t end = text_.find(line_end_, searched_);
    searched_ = std::min(end, text_.size());
    return end;
  }

  /// False if there is no more for now.
  bool fill() {
    if (text_.size() - start_ > max_line_bytes) {
      ++number_;
      failed_ = at_line(detail::text(
          {"a line or a document is longer than the limit of ", max_line_bytes >> 20U, " MiB."}));
      return false;
    }
    text_.erase(0, start_);
    searched_ -= std::exchange(start_, 0);

    const std::size_t kept = raw_.size();
    raw_.resize(kept + block_bytes_);
    const std::optional<std::size_t> got = file_.read(raw_.data() + kept, block_bytes_);
    raw_.resize(kept + got.value_or(0));
    bytes_read_ += got.value_or(0);
    if (on_progress) {
      on_progress(bytes_read_);
    }
    if (!got) {
      fail(detail::system_reason("cannot be read: "));
    } else if (*got != 0) {
      decode();
    }
    return got.value_or(0) != 0;
  }

  void decode() {
    const bool first = encoding_ == encoding::unknown;
    encoding_ = first ? encoding_of(raw_) : encoding_;
    std::size_t used = raw_.size();
    if (encoding_ == encoding::utf8) {
      text_ += raw_;
    } else {
      const bool big = encoding_ == encoding::utf16_big;
      used -= used % 2;
      const bool half_pair = used != 0 && (raw_[used - (big ? 2 : 1)] & 0xfc) == 0xd8;
      used -= half_pair ? 2 : 0;
      const auto decoded = detail::from_utf16(std::string_view(raw_).substr(0, used), big);
      text_ += decoded.value_or("");
      if (!decoded) {
        fail("is not text in UTF-8 or UTF-16.");
      }
    }
    raw_.erase(0, used);
    if (first && text_.find('\n') == std::string::npos && text_.find('\r') < text_.size() - 1) {
      line_end_ = '\r';
    }
  }

  /// JSON begins with an ASCII character, so without a mark a zero byte gives UTF-16 away.
  static encoding encoding_of(std::string_view start) noexcept {
    if (start.starts_with("\xfe\xff") || start.starts_with('\0')) {
      return encoding::utf16_big;
    }
    const bool little = start.starts_with("\xff\xfe") || (start.size() > 1 && start[1] == 0);
    return little ? encoding::utf16_little : encoding::utf8;
  }

  void fail(std::string reason) {
    failed_ = {.file = path_, .reason = std::move(reason)};
  }

  std::string path_;
  std::size_t block_bytes_;
  detail::descriptor file_;
  encoding encoding_ = encoding::unknown;
  char line_end_ = '\n';
  std::string raw_; // read, and not yet decoded
  std::string text_;
  std::size_t line_start_ = 0;
  std::size_t start_ = 0;    // of what has not been given
  std::size_t searched_ = 0; // for a line's end
  std::uint64_t number_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t given_ = 0;
  std::optional<failure> failed_;
};

} // namespace tensorvigil::detail
