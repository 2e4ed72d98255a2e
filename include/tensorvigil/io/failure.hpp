#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include <tensorvigil/core/text.hpp>

namespace tensorvigil {

/// Why a file could not be read or written.
struct failure {
  std::string file = {};
  std::string place = {}; ///< such as `line 7` or `anomalies[2].severity`; empty for the whole file
  std::string reason = {};

  [[nodiscard]] std::string message() const {
    const std::string where = file.empty() ? "" : detail::text({detail::quoted{file}, ": "});
    return detail::text({where, place, place.empty() ? "" : ": ", reason});
  }
};

namespace detail {

/// An attempt, followed by what `errno` says of it.
inline std::string system_reason(const char* attempt) {
  return text({attempt, std::generic_category().message(errno != 0 ? errno : EIO), "."});
}

} // namespace detail

} // namespace tensorvigil
