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

/// The draft reaches the disk first, or a crash could keep the rename and lose the content.
inline std::error_code replace_by_draft(const std::string& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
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
  error = draft.error;
  if (!error && fs::exists(old)) {
    fs::permissions(draft.path, old.permissions(), error);
  }
  if (!error) {
    fs::rename(draft.path, target, error);
  }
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
