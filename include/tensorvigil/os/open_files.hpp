#pragma once

#if !defined(_WIN32)
#include <algorithm>

#include <sys/resource.h>
#endif

namespace tensorvigil::detail {

/// The usual soft limit is 1,024 files. If this fails, so does the opening of one, with its reason.
/// It is for a program's own use: the library leaves a host's limits alone.
inline void allow_open_files() noexcept {
#if !defined(_WIN32)
  if (::rlimit files = {}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, rlim_t{1} << 20U));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
#endif
}

} // namespace tensorvigil::detail
