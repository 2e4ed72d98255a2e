#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>

#include <fcntl.h>
#include <sys/stat.h>

#if defined(_WIN32)
#include <io.h>
#include <share.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

// One call of the system each. What fails gives a negative number, false or nothing, and leaves its
// cause in `errno`. No file is inherited by a program that the host starts.
namespace tensorvigil::detail::native {

enum class file_kind : std::uint8_t { regular, directory, pipe, other };

struct file_status {
  file_kind kind = file_kind::other;
  std::uint64_t size = 0;
  std::int64_t modified = 0;
};

template <class Stat>
file_status as_status(const Stat& found) noexcept {
  file_status status{file_kind::other, static_cast<std::uint64_t>(found.st_size), found.st_mtime};
  if (S_ISREG(found.st_mode)) {
    status.kind = file_kind::regular;
  } else if (S_ISDIR(found.st_mode)) {
    status.kind = file_kind::directory;
  } else if (S_ISFIFO(found.st_mode)) {
    status.kind = file_kind::pipe;
  }
  return status;
}

#if defined(_WIN32)

inline constexpr int private_bytes = _O_BINARY | _O_NOINHERIT;
inline constexpr int anyone_writes = _S_IREAD | _S_IWRITE;

/// The C runtime counts in an int.
inline unsigned portion(std::size_t size) noexcept {
  return static_cast<unsigned>(size < (1U << 30U) ? size : 1U << 30U);
}

inline std::optional<file_status> status(const char* path) noexcept {
  struct _stat64 found = {};
  return ::_stat64(path, &found) == 0 ? std::optional(as_status(found)) : std::nullopt;
}

inline std::optional<file_status> status(int file) noexcept {
  struct _stat64 found = {};
  return ::_fstat64(file, &found) == 0 ? std::optional(as_status(found)) : std::nullopt;
}

inline int open_to_read(const char* path, bool /*may_wait*/) noexcept {
  return ::_open(path, _O_RDONLY | private_bytes);
}

inline int open_standard_input() noexcept {
  const int file = ::_dup(0);
  return file >= 0 && ::_setmode(file, _O_BINARY) < 0 ? -1 : file;
}

inline bool has_writer(const char* path) noexcept {
  const int file = ::_sopen(path, _O_RDONLY | private_bytes, _SH_DENYWR);
  const bool refused = file < 0 && errno == EACCES;
  if (file >= 0) {
    ::_close(file);
  }
  return refused;
}

inline int open_as_sole_writer(const char* path) noexcept {
  const int flags = _O_WRONLY | _O_CREAT | _O_APPEND | private_bytes;
  const int file = ::_sopen(path, flags, _SH_DENYWR, anyone_writes);
  if (file < 0 && errno == EACCES) {
    errno = has_writer(path) ? EEXIST : EACCES;
  }
  return file;
}

/// msvcrt's fopen has no "x".
inline std::FILE* create_stream(const char* path) noexcept {
  const int file = ::_open(path, _O_WRONLY | _O_CREAT | _O_EXCL | private_bytes, anyone_writes);
  std::FILE* const stream = file < 0 ? nullptr : ::_fdopen(file, "wb");
  if (file >= 0 && stream == nullptr) {
    ::_close(file);
  }
  return stream;
}

inline void close(int file) noexcept {
  ::_close(file);
}

inline std::int64_t read(int file, void* into, std::size_t size) noexcept {
  return ::_read(file, into, portion(size));
}

inline std::int64_t read_at(int file, std::uint64_t offset, void* into, std::size_t size) noexcept {
  const bool there = ::_lseeki64(file, static_cast<std::int64_t>(offset), SEEK_SET) >= 0;
  return there ? read(file, into, size) : -1;
}

inline std::int64_t write(int file, const void* bytes, std::size_t size) noexcept {
  return ::_write(file, bytes, portion(size));
}

inline bool truncate(int file, std::uint64_t size) noexcept {
  return ::_chsize_s(file, static_cast<std::int64_t>(size)) == 0;
}

inline bool flush_to_disk(std::FILE* stream) noexcept {
  return std::fflush(stream) == 0 && ::_commit(::_fileno(stream)) == 0;
}

#else

inline std::optional<file_status> status(const char* path) noexcept {
  struct stat found = {};
  return ::stat(path, &found) == 0 ? std::optional(as_status(found)) : std::nullopt;
}

inline std::optional<file_status> status(int file) noexcept {
  struct stat found = {};
  return ::fstat(file, &found) == 0 ? std::optional(as_status(found)) : std::nullopt;
}

/// Opening a pipe waits for its writer, if it may.
inline int open_to_read(const char* path, bool may_wait) noexcept {
  return ::open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (may_wait ? 0 : O_NONBLOCK));
}

inline int open_standard_input() noexcept {
  return ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
}

/// Whether a process that is alive is its sole writer, as far as the file system tells.
inline bool has_writer(const char* path) noexcept {
  const int file = open_to_read(path, false);
  const bool refused = file >= 0 && ::flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (file >= 0) {
    ::close(file);
  }
  return refused;
}

/// To append. Fails with EEXIST if a regular file has such a writer already.
inline int open_as_sole_writer(const char* path) noexcept {
  const int file = ::open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  const bool regular = file >= 0 && status(file).value_or(file_status{}).kind == file_kind::regular;
  if (regular && ::flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    ::close(file);
    errno = EEXIST;
    return -1;
  }
  return file;
}

/// Fails with EEXIST if there is such a file.
inline std::FILE* create_stream(const char* path) noexcept {
  const int file = ::open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  std::FILE* const stream = file < 0 ? nullptr : ::fdopen(file, "wb");
  if (file >= 0 && stream == nullptr) {
    ::close(file);
  }
  return stream;
}

inline void close(int file) noexcept {
  ::close(file);
}

inline std::int64_t read(int file, void* into, std::size_t size) noexcept {
  return ::read(file, into, size);
}

inline std::int64_t read_at(int file, std::uint64_t offset, void* into, std::size_t size) noexcept {
  return ::pread(file, into, size, static_cast<::off_t>(offset));
}

inline std::int64_t write(int file, const void* bytes, std::size_t size) noexcept {
  return ::write(file, bytes, size);
}

inline bool truncate(int file, std::uint64_t size) noexcept {
  return ::ftruncate(file, static_cast<::off_t>(size)) == 0;
}

inline bool flush_to_disk(std::FILE* stream) noexcept {
  return std::fflush(stream) == 0 && ::fsync(::fileno(stream)) == 0;
}

#endif

} // namespace tensorvigil::detail::native
