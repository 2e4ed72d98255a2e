#pragma once

#include <cerrno>
#include <cstddef>
#include <string>
#include <string_view>
#include <system_error>

#if defined(_WIN32)
#include <filesystem>
#else
#include <sys/stat.h>
#include <unistd.h>
#endif

// The little of <filesystem> that the actions need. That header would be a tenth of the time that
// the umbrella takes to compile.
namespace tensorvigil::detail {

/// Where the last part of a path begins: 0 if it has no folder.
inline std::size_t file_name_start(std::string_view path) noexcept {
#if defined(_WIN32)
  return path.find_last_of("/\\:") + 1;
#else
  return path.rfind('/') + 1;
#endif
}

/// Empty if it cannot be told.
inline std::string working_directory() {
#if defined(_WIN32)
  std::error_code unknown;
  return std::filesystem::current_path(unknown).string();
#else
  char path[4096];
  return ::getcwd(path, sizeof(path)) != nullptr ? path : "";
#endif
}

/// `path`, taken from `base` unless it is absolute.
inline std::string join_path(std::string_view base, std::string_view path) {
#if defined(_WIN32)
  return (std::filesystem::path(base) / path).string();
#else
  std::string out(path.starts_with('/') ? std::string_view() : base);
  out += out.empty() || out.ends_with('/') ? "" : "/";
  return out += path;
#endif
}

/// Makes a directory and those above it, where they are missing.
inline std::error_code make_directories(const std::string& path) {
  std::error_code error;
#if defined(_WIN32)
  std::filesystem::create_directories(path, error);
#else
  for (std::size_t end = 0; end != std::string::npos && !error;) {
    end = path.find('/', end + 1);
    const std::string part = path.substr(0, end);
    const int reason = ::mkdir(part.c_str(), 0777) == 0 || errno == EEXIST ? ENOTDIR : errno;
    struct stat found = {};
    if (::stat(part.c_str(), &found) != 0 || !S_ISDIR(found.st_mode)) {
      error.assign(reason, std::generic_category());
    }
  }
#endif
  return error;
}

} // namespace tensorvigil::detail
