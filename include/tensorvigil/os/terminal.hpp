#pragma once

#include <cstdio>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

namespace tensorvigil::detail {

inline bool is_terminal(std::FILE* file) noexcept {
#if defined(_WIN32)
  return ::_isatty(::_fileno(file)) != 0;
#else
  return ::isatty(::fileno(file)) != 0;
#endif
}

/// A background job that reads its terminal is suspended until someone notices.
inline bool in_foreground([[maybe_unused]] std::FILE* terminal) noexcept {
#if defined(_WIN32)
  return true;
#else
  return ::tcgetpgrp(::fileno(terminal)) == ::getpgrp();
#endif
}

} // namespace tensorvigil::detail
