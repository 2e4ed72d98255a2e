#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/os/native_file.hpp>

namespace tensorvigil::detail {

/// An open file, with no buffer of its own. What fails leaves its cause in `errno`.
class descriptor {
public:
  descriptor() noexcept = default;
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  descriptor& operator=(descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~descriptor() {
    if (is_open()) {
      const int cause = errno;
      native::close(number_);
      errno = cause;
    }
  }

  static descriptor to_read(const std::string& path) noexcept {
    return descriptor(native::open_to_read(path.c_str(), true));
  }

  /// Unlike `to_read`, it does not wait for the writer of a pipe.
  static descriptor to_examine(const std::string& path) noexcept {
    return descriptor(native::open_to_read(path.c_str(), false));
  }

  static descriptor standard_input() noexcept {
    return descriptor(native::open_standard_input());
  }

  /// Opens a file that is new or empty and that no other writer has, or else fails with EEXIST. A
  /// device will do too. A pipe will not, as its reader could block the host or end it.
  static descriptor claim(const std::string& path) noexcept {
    if (const int cause = obstacle(native::status(path.c_str())); cause != 0) {
      errno = cause;
      return {};
    }
    descriptor file(native::open_as_sole_writer(path.c_str()));
    if (const int cause = file.is_open() ? obstacle(file.status()) : 0; cause != 0) {
      errno = cause; // another writer came and went in between
      return {};
    }
    return file;
  }

  /// Whether a process that is alive has claimed the file.
  static bool is_claimed(const std::string& path) noexcept {
    return native::has_writer(path.c_str());
  }

  [[nodiscard]] bool is_open() const noexcept {
    return number_ >= 0;
  }

  [[nodiscard]] std::optional<native::file_status> status() const noexcept {
    return is_open() ? native::status(number_) : std::nullopt;
  }

  [[nodiscard]] bool is_regular() const noexcept {
    const auto found = status();
    return found && found->kind == native::file_kind::regular;
  }

  /// What is there to be read, up to `size`. 0 is the end, for now.
  std::optional<std::size_t> read(void* into, std::size_t size) const noexcept {
    return persist([&] { return native::read(number_, into, size); });
  }

  std::optional<std::size_t> read_at(std::uint64_t offset, void* into,
                                     std::size_t size) const noexcept {
    return persist([&] { return native::read_at(number_, offset, into, size); });
  }

  /// Gives how many of the bytes were written.
  [[nodiscard]] std::size_t write(std::string_view bytes) const noexcept {
    std::size_t done = 0;
    for (std::size_t put = 1; put != 0 && done < bytes.size(); done += put) {
      const auto rest = [&] { return native::write(number_, &bytes[done], bytes.size() - done); };
      put = persist(rest).value_or(0);
    }
    return done;
  }

  [[nodiscard]] bool truncate(std::uint64_t size) const noexcept {
    return native::truncate(number_, size);
  }

private:
  explicit descriptor(int number) noexcept : number_(number) {}

  /// Why a file cannot be claimed, as an error number, or 0.
  static int obstacle(const std::optional<native::file_status>& found) noexcept {
    if (!found || found->kind == native::file_kind::other) {
      return 0;
    }
    if (found->kind == native::file_kind::regular) {
      return found->size == 0 ? 0 : EEXIST;
    }
    return found->kind == native::file_kind::directory ? EISDIR : ESPIPE;
  }

  /// A profiler's signal is no failure.
  template <class Transfer>
  static std::optional<std::size_t> persist(const Transfer& transfer) noexcept {
    std::int64_t count = transfer();
    while (count < 0 && errno == EINTR) {
      count = transfer();
    }
    return count < 0 ? std::nullopt : std::optional(static_cast<std::size_t>(count));
  }

  int number_ = -1;
};

} // namespace tensorvigil::detail
