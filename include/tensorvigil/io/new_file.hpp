#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>
#include <system_error>

#include <tensorvigil/core/text.hpp>
#include <tensorvigil/os/native_file.hpp>
#include <tensorvigil/os/path.hpp>

namespace tensorvigil::detail {

/// A user's text as part of a file name: short, portable, and unable to leave its folder.
inline std::string file_name_part(std::string_view name) {
  std::string part(name.substr(0, 80));
  for (char& c : part) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    c = plain || c == '.' || c == '-' ? c : '_';
  }
  return part;
}

struct written_file {
  std::string path;
  std::error_code error;
};

/// Creates `directory/stem.extension`, or `stem-2.extension` and so on if that exists, and has
/// `write(FILE*)` fill it. Nothing is overwritten, and a failure leaves no partial file.
template <class Writer>
written_file write_new_file(const std::string& directory, std::string_view stem,
                            std::string_view extension, const Writer& write) {
  const auto last_error = [] {
    return std::error_code(errno != 0 ? errno : EIO, std::generic_category());
  };
  written_file result{directory, {}};
  if (!directory.empty()) {
    result.error = make_directories(directory);
  }
  std::FILE* file = nullptr;
  for (std::size_t copy = 1; file == nullptr && !result.error; ++copy) {
    const std::string name =
        copy == 1 ? text({stem, extension}) : text({stem, "-", copy, extension});
    result.path = join_path(directory, name);
    file = native::create_stream(result.path.c_str());
    result.error = file != nullptr || errno == EEXIST ? std::error_code() : last_error();
  }
  if (file != nullptr) {
    errno = 0;
    result.error = write(file) ? std::error_code() : last_error();
    if (std::fclose(file) != 0 && !result.error) {
      result.error = last_error();
    }
    if (result.error) {
      std::remove(result.path.c_str());
    }
  }
  return result;
}

} // namespace tensorvigil::detail
