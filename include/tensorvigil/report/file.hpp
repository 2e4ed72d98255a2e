#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/io/failure.hpp>

namespace tensorvigil {

namespace detail::reporting {

inline std::optional<failure> read_file(const std::string& path, std::string& bytes) {
  std::optional<failure> failed;
  std::FILE* const file = std::fopen(path.c_str(), "rb");
  char block[4096];
  for (std::size_t got = sizeof(block); file != nullptr && got == sizeof(block);) {
    got = std::fread(block, 1, sizeof(block), file);
    bytes.append(block, got);
  }
  if (file == nullptr || std::ferror(file) != 0) {
    failed = {.file = path, .reason = system_reason("cannot be read: ")};
  }
  if (file != nullptr) {
    std::fclose(file);
  }
  return failed;
}

} // namespace detail::reporting

namespace report {

/// Writes a report over any file at `path`, and makes its parent folders. Empty if that worked.
[[nodiscard]] inline std::optional<failure> save(const std::string& path, std::string_view text) {
  std::error_code error;
  if (const auto folder = std::filesystem::path(path).parent_path(); !folder.empty()) {
    std::filesystem::create_directories(folder, error);
  }
  if (error) {
    return failure{.file = path, .reason = "its folder cannot be made: " + error.message() + "."};
  }
  errno = 0;
  if (std::FILE* const file = std::fopen(path.c_str(), "wb")) {
    const bool written =
        text.empty() || std::fwrite(text.data(), 1, text.size(), file) == text.size();
    if (std::fclose(file) == 0 && written) {
      return std::nullopt;
    }
  }
  return failure{.file = path, .reason = detail::system_reason("cannot be written: ")};
}

} // namespace report

} // namespace tensorvigil
