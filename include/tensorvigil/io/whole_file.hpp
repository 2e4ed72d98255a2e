#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/new_file.hpp>
#include <tensorvigil/os/descriptor.hpp>

namespace tensorvigil::detail {

/// Reads at most `limit` bytes, so that a checkpoint given by mistake costs nothing.
inline std::optional<failure> read_file(const std::string& path, std::string& bytes,
                                        std::size_t limit = std::string::npos) {
  const descriptor file = descriptor::to_read(path);
  char block[4096];
  bytes.clear();
  for (std::size_t last = 1; last != 0 && bytes.size() < limit;) {
    const std::size_t wanted = std::min(sizeof(block), limit - bytes.size());
    const auto got = file.is_open() ? file.read(block, wanted) : std::nullopt;
    if (!got) {
      return failure{.file = path, .reason = system_reason("cannot be read: ")};
    }
    last = *got;
    bytes.append(block, last);
  }
  return std::nullopt;
}

/// Where a write to `path` would land. Unlike `weakly_canonical`, it follows a link to nothing.
inline std::filesystem::path landing_place(const std::string& path, std::error_code& error) {
  namespace fs = std::filesystem;
  constexpr int max_links = 40; // past that, `weakly_canonical` reports the loop
  fs::path at = path;
  for (int links = 0; links < max_links && fs::is_symlink(at, error); ++links) {
    at = at.parent_path() / fs::read_symlink(at, error);
  }
  return fs::weakly_canonical(at, error);
}

/// Gives a draft the name of `target`, and its permissions if it exists. The draft must have
/// reached the disk, or a crash could keep the rename and lose the content.
inline std::error_code put_in_place(const std::string& draft, const std::filesystem::path& target) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (std::error_code absent; fs::exists(target, absent)) {
    fs::permissions(draft, fs::status(target, absent).permissions(), error);
  }
  if (!error) {
    fs::rename(draft, target, error);
  }
  return error;
}

inline std::error_code replace_by_draft(const std::string& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path target = landing_place(path, error);
  if (error) {
    return error;
  }
  const fs::file_status old = fs::status(target, error);
  if (!target.has_filename() || (fs::exists(old) && !fs::is_regular_file(old))) {
    return make_error_code(fs::is_directory(old) ? std::errc::is_a_directory
                                                 : std::errc::invalid_argument);
  }
  const written_file draft =
      write_new_file(target.parent_path().string(), ".tensorvigil", ".tmp", [&](std::FILE* file) {
        return (bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1) &&
               native::flush_to_disk(file);
      });
  error = draft.error ? draft.error : put_in_place(draft.path, target);
  if (error && !draft.error) {
    std::remove(draft.path.c_str());
  }
  return error;
}

/// A reader sees the old content or the new, and a failure leaves the old. A link to the file stays
/// a link, the file keeps its permissions, and missing folders are made.
inline std::optional<failure> replace_file(const std::string& path, std::string_view bytes) {
  if (const std::error_code error = replace_by_draft(path, bytes)) {
    return failure{.file = path, .reason = "cannot be written: " + error.message() + "."};
  }
  return std::nullopt;
}

} // namespace tensorvigil::detail
