#pragma once

#include <cstdint>
#include <optional>

#if defined(__linux__)
#include <algorithm>
#include <cerrno>
#include <charconv>
#include <system_error>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>
#endif

namespace tensorvigil::detail {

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
  /// It has the time on a CPU, the time on a run queue, and the number of time slices.
  static std::optional<std::uint64_t> read_file() noexcept {
    const int file = ::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
      return std::nullopt;
    }
    char line[80];
    char* const end = line + std::max<::ssize_t>(::read(file, line, sizeof(line)), 0);
    ::close(file);
    const char* const gap = std::find(line, end, ' ');
    std::uint64_t delay = 0;
    const bool sound = gap != end && std::from_chars(gap + 1, end, delay).ec == std::errc{};
    return sound ? std::optional(delay) : std::nullopt;
  }

  long switches_ = -1;
#endif
  std::optional<std::uint64_t> delay_;
};

} // namespace tensorvigil::detail
