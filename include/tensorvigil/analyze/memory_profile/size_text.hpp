#pragma once

#include <cstddef>
#include <iterator>
#include <string>

#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail::memory {

template <class Number>
std::string size_text(Number bytes) {
  constexpr const char* units[] = {" bytes", " KiB", " MiB", " GiB", " TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < std::size(units); ++unit) {
    size /= 1024;
  }
  return text({size, units[unit]});
}

} // namespace tensorvigil::detail::memory
