#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <system_error>

#if defined(__linux__)
#include <cerrno>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace tensorvigil::detail {

/// Linux's schedstat has the time on a CPU, the time on a run queue, and the number of time slices.
/// A kernel that is not counting gives zeros for all three.
inline std::optional<std::uint64_t> delay_in_schedstat(std::string_view line) noexcept {
  const std::size_t gap = line.find(' ');
  if (gap == std::string_view::npos || line == "0 0 0\n") {
    return std::nullopt;
  }
  std::uint64_t delay = 0;
  const auto got = std::from_chars(line.data() + gap + 1, line.data() + line.size(), delay);
  return got.ec == std::errc{} ? std::optional(delay) : std::nullopt;
}

/// How long the calling thread has stood ready while others had the CPU. No statistic of times can
/// tell that from a slow op: a long op loses the CPU in every call, and a short one hardly ever.
class run_delay {
public:
  /// In nanoseconds since the thread began. Empty if the system does not say.
  std::optional<std::uint64_t> read() noexcept {
#if defined(__linux__)
    // The file takes microseconds to read, and changes only at a context switch.
    ::rusage usage = {};
    if (::getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_nvcsw + usage.ru_nivcsw != switches_) {
      switches_ = usage.ru_nvcsw + usage.ru_nivcsw;
      const int hosts_error = errno;
      delay_ = read_file();
      errno = hosts_error;
    }
#endif
    return delay_;
  }

private:
#if defined(__linux__)
  static std::optional<std::uint64_t> read_file() noexcept {
    const int file = ::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
      return std::nullopt;
    }
    char line[80];
    const ::ssize_t size = ::read(file, line, sizeof(line));
    ::close(file);
    return delay_in_schedstat({line, size > 0 ? static_cast<std::size_t>(size) : 0});
  }

  long switches_ = -1;
#endif
  std::optional<std::uint64_t> delay_;
};

} // namespace tensorvigil::detail
