#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tensorvigil/io/failure.hpp>
#include <tensorvigil/io/whole_file.hpp>

namespace tensorvigil::report {

/// Writes a report whole or not at all, over any file at `path`, and makes its folders. Empty if
/// that worked.
[[nodiscard]] inline std::optional<failure> save(const std::string& path, std::string_view text) {
  return detail::replace_file(path, text);
}

} // namespace tensorvigil::report
