#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/trace/format.hpp>
#include <tensorvigil/os/descriptor.hpp>
#include <tensorvigil/os/path.hpp>

namespace tensorvigil::detail::tracing {

/// The files of one run. It writes whole lines, to no file that held anything before, and deletes
/// only its own.
class segment_files {
public:
  /// The host may change its directory later.
  explicit segment_files(std::string_view path)
      : base_(path.empty() ? std::string() : join_path(working_directory(), path)) {}

  /// Gives how many of the bytes are now in the file. If that is not all, `last_failure` says why.
  std::size_t append(std::string_view lines) {
    if (!file_.is_open() && !open_next()) {
      return 0;
    }
    errno = 0;
    const std::size_t written = file_.write(lines);
    const std::size_t whole = lines.substr(0, written).rfind('\n') + 1;
    if (written != lines.size()) {
      failed_ = {.file = segments_.back().path, .reason = system_reason("cannot be written: ")};
    }
    segments_.back().bytes += whole;
    if (whole != written && !file_.truncate(segments_.back().bytes)) {
      file_ = {}; // the cut line stays its last
    }
    return whole;
  }

  /// The next lines begin a new file. The first segment shows how the run began, so it is the ones
  /// after it that go, until no more than `bytes` are left.
  void rotate(std::uint64_t bytes) {
    file_ = {};
    std::uint64_t total = 0;
    for (const segment& each : segments_) {
      total += each.bytes;
    }
    while (total > bytes && segments_.size() > 1) {
      std::remove(segments_[1].path.c_str());
      total -= segments_[1].bytes;
      segments_.erase(segments_.begin() + 1);
    }
  }

  /// Lets go of every file, as a forked process must of its parent's.
  void disown() {
    file_ = {};
    segments_.clear();
  }

  /// Of the file that is being written.
  [[nodiscard]] std::uint64_t bytes() const noexcept {
    return file_.is_open() ? segments_.back().bytes : 0;
  }
  /// A device takes no room, and has no neighbours.
  [[nodiscard]] bool rotates() const noexcept {
    return regular_;
  }
  [[nodiscard]] std::string_view latest_path() const noexcept {
    return segments_.empty() ? std::string_view() : segments_.back().path;
  }
  [[nodiscard]] const failure& last_failure() const noexcept {
    return failed_;
  }

private:
  struct segment {
    std::string path;
    std::uint64_t bytes = 0;
  };

  bool open_next() {
    const std::size_t folder = file_name_start(base_);
    if (const std::error_code error =
            folder > 1 ? make_directories(base_.substr(0, folder - 1)) : std::error_code()) {
      failed_ = {.file = base_, .reason = "cannot be written: " + error.message() + "."};
      return false;
    }
    for (;; ++number_) {
      const std::string path = segment_path(base_, number_);
      file_ = descriptor::claim(path);
      if (file_.is_open()) {
        regular_ = file_.is_regular();
        segments_.push_back({path});
        return true;
      }
      if (errno != EEXIST) {
        failed_ = {.file = path, .reason = system_reason("cannot be written: ")};
        return false;
      }
    }
  }

  std::string base_;
  std::uint64_t number_ = 1;
  descriptor file_;
  bool regular_ = false;
  std::deque<segment> segments_;
  failure failed_;
};

} // namespace tensorvigil::detail::tracing
