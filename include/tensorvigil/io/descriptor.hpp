#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// The POSIX calls behind traces. What fails leaves its cause in `errno`.
namespace tensorvigil::detail {

/// An open file, with no buffer of its own.
class descriptor {
public:
  descriptor() noexcept = default;
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~descriptor() {
    if (is_open()) {
      const int cause = errno;
      ::close(number_);
      errno = cause;
    }
  }

  static descriptor to_read(const std::string& path) noexcept {
    return descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }

  static descriptor standard_input() noexcept {
    return descriptor(::dup(STDIN_FILENO));
  }

  /// Opens a file that is new or empty and that no other writer has, or else fails with EEXIST. A
  /// device will do too. A pipe will not, as its reader could block the host or end it.
  static descriptor claim(const std::string& path) noexcept {
    struct stat found = {};
    if (::stat(path.c_str(), &found) == 0 && (found.st_size != 0 || S_ISFIFO(found.st_mode))) {
      const int other = S_ISDIR(found.st_mode) ? EISDIR : ESPIPE;
      errno = S_ISREG(found.st_mode) ? EEXIST : other;
      return {};
    }
    descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (file.is_open() && file.is_regular()) {
      const bool taken = ::flock(file.number_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
      if (taken || ::lseek(file.number_, 0, SEEK_END) != 0) {
        errno = EEXIST;
        return {};
      }
    }
    return file;
  }

  [[nodiscard]] bool is_open() const noexcept {
    return number_ >= 0;
  }

  /// Whether a process that is alive has claimed this file, as far as its file system tells.
  [[nodiscard]] bool is_claimed() const noexcept {
    return is_open() && ::flock(number_, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  }

  [[nodiscard]] bool is_regular() const noexcept {
    struct stat found = {};
    return ::fstat(number_, &found) == 0 && S_ISREG(found.st_mode);
  }

  /// What is there to be read, up to `size`. 0 is the end, for now.
  std::optional<std::size_t> read(char* into, std::size_t size) const noexcept {
    ::ssize_t got = -1;
    for (errno = EINTR; got < 0 && errno == EINTR;) {
      got = ::read(number_, into, size);
    }
    return got < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(got));
  }

  /// Gives how many of the bytes were written.
  [[nodiscard]] std::size_t write(std::string_view bytes) const noexcept {
    std::size_t done = 0;
    while (done < bytes.size()) {
      const ::ssize_t put = ::write(number_, &bytes[done], bytes.size() - done);
      if (put == 0 || (put < 0 && errno != EINTR)) {
        break;
      }
      done += put < 0 ? 0 : static_cast<std::size_t>(put);
    }
    return done;
  }

  [[nodiscard]] bool truncate(std::uint64_t size) const noexcept {
    return ::ftruncate(number_, static_cast<::off_t>(size)) == 0;
  }

private:
  explicit descriptor(int number) noexcept : number_(number) {}

  int number_ = -1;
};

inline std::uint64_t process_id() noexcept {
  return static_cast<std::uint64_t>(::getpid());
}

/// Empty if it cannot be told.
inline std::string working_directory() {
  char path[4096];
  return ::getcwd(path, sizeof(path)) != nullptr ? path : "";
}

} // namespace tensorvigil::detail
