#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include <tensorvigil/core/analysis.hpp>

namespace tensorvigil::detail {

/// A number as a figure, and an enumerator by its name.
template <class T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
analysis::cell cell_of(T value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(value));
  } else {
    return static_cast<double>(value);
  }
}

template <class T>
analysis::cell cell_of(const std::optional<T>& value) {
  return value ? cell_of(*value) : analysis::cell();
}

} // namespace tensorvigil::detail
