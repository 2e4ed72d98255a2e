#pragma once

#include <clocale>
#include <cstddef>
#include <cstdlib>
#include <cwchar>
#include <string>

namespace tensorvigil::detail {

/// The columns that UTF-8 takes on a terminal, or its bytes where the system cannot say.
inline std::size_t width_of(const std::string& utf8) {
#if defined(_WIN32)
  return utf8.size();
#else
  static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(unicode);
  std::wstring wide(utf8.size(), 0);
  const bool decoded = std::mbstowcs(wide.data(), utf8.c_str(), wide.size()) <= wide.size();
  const int width = decoded ? ::wcswidth(wide.data(), wide.size()) : -1;
  ::uselocale(before);
  return width < 0 ? utf8.size() : static_cast<std::size_t>(width);
#endif
}

} // namespace tensorvigil::detail
