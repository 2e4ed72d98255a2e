#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tensorvigil/io/failure.hpp>

// The readers' only POSIX calls. Files are read, not mapped: a checkpoint that is overwritten while
// it is mapped kills the process, and a copy that stays in the cache costs little.
namespace tensorvigil::detail {

/// A regular file as it was found. It holds no descriptor, so there may be any number of them.
struct found_file {
  std::string path = {};
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  friend bool operator==(const found_file&, const found_file&) = default;
};

/// Reads at any offset. After an error, every read fails.
class input_file {
public:
  explicit input_file(const std::string& path)
      // Without O_NONBLOCK, opening a FIFO waits for a writer.
      : descriptor_(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY)),
        found_{path} {
    struct stat status = {};
    if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) {
      fail(system_reason("cannot be read: "));
    } else if (!S_ISREG(status.st_mode)) {
      fail("is not a regular file. Save what a pipe or device gives to a file first.");
    } else {
      found_.size = static_cast<std::uint64_t>(status.st_size);
      found_.modified = status.st_mtime;
    }
  }

  explicit input_file(const found_file& earlier) : input_file(earlier.path) {
    if (!error_ && found_ != earlier) {
      fail(changed);
    }
  }

  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;

  ~input_file() {
    if (descriptor_ >= 0) {
      ::close(descriptor_);
    }
  }

  [[nodiscard]] const found_file& found() const noexcept {
    return found_;
  }
  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return error_;
  }

  /// Fills `out`, which the caller knows to lie within the file.
  bool read(std::uint64_t offset, std::span<std::byte> out) {
    while (!error_ && !out.empty()) {
      const auto got = ::pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
      if (got > 0) {
        offset += static_cast<std::uint64_t>(got);
        out = out.subspan(static_cast<std::size_t>(got));
      } else if (got == 0) {
        fail(changed);
      } else if (errno != EINTR) {
        fail(system_reason("cannot be read: "));
      }
    }
    return !error_;
  }

  /// Up to `limit` bytes; none after an error.
  std::string text_at(std::uint64_t offset, std::uint64_t limit) {
    std::string out(std::min(limit, found_.size - std::min(offset, found_.size)), '\0');
    return read(offset, std::as_writable_bytes(std::span(out))) ? out : std::string();
  }

private:
  static constexpr const char* changed = "changed while it was being read.";

  void fail(std::string reason) {
    error_ = {.file = found_.path, .reason = std::move(reason)};
  }

  int descriptor_;
  found_file found_;
  std::optional<failure> error_;
};

} // namespace tensorvigil::detail
