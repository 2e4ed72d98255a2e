#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/os/descriptor.hpp>

// Files are read, not mapped: a checkpoint that is overwritten while
// it is mapped kills the process, and a copy that stays in the cache costs little.
namespace tensorvigil::detail {

/// A regular file as it was found. It holds no descriptor, so there may be any number of them.
struct found_file {
  std::string path = {};
  std::uint64_t size = 0;
  std::int64_t modified = 0;

  friend bool operator==(const found_file&, const found_file&) = default;
};

/// Reads at any offset. After an error, every read fails.
class input_file {
public:
  explicit input_file(const std::string& path) : file_(descriptor::to_examine(path)), found_{path} {
    const std::optional<native::file_status> status = file_.status();
    if (!status) {
      fail(system_reason("cannot be read: "));
    } else if (status->kind != native::file_kind::regular) {
      fail("is not a regular file. Save what a pipe or device gives to a file first.");
    } else {
      found_.size = status->size;
      found_.modified = status->modified;
    }
  }

  explicit input_file(const found_file& earlier) : input_file(earlier.path) {
    if (!error_ && found_ != earlier) {
      fail(changed);
    }
  }

  [[nodiscard]] const found_file& found() const noexcept {
    return found_;
  }
  [[nodiscard]] const std::optional<failure>& error() const noexcept {
    return error_;
  }

  /// Fills `out`, which the caller knows to lie within the file.
  bool read(std::uint64_t offset, std::span<std::byte> out) {
    while (!error_ && !out.empty()) {
      const std::optional<std::size_t> got = file_.read_at(offset, out.data(), out.size());
      if (!got) {
        fail(system_reason("cannot be read: "));
      } else if (*got == 0) {
        fail(changed);
      } else {
        offset += *got;
        out = out.subspan(*got);
      }
    }
    return !error_;
  }

  /// Up to `limit` bytes; none after an error.
  std::string text_at(std::uint64_t offset, std::uint64_t limit) {
    std::string out(std::min(limit, found_.size - std::min(offset, found_.size)), '\0');
    return read(offset, std::as_writable_bytes(std::span(out))) ? out : std::string();
  }

private:
  static constexpr const char* changed = "changed while it was being read.";

  void fail(std::string reason) {
    error_ = {.file = found_.path, .reason = std::move(reason)};
  }

  descriptor file_;
  found_file found_;
  std::optional<failure> error_;
};

} // namespace tensorvigil::detail
