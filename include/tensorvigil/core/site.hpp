#pragma once

#include <cstdint>
#include <string_view>

namespace tensorvigil {

enum class role : std::uint8_t { activation, gradient, parameter, scalar };

constexpr std::string_view name_of(role which) noexcept {
  constexpr const char* names[] = {"activation", "gradient", "parameter", "scalar"};
  return names[static_cast<int>(which)];
}

/// Sites are numbered from 0 as they first appear, so a feature can keep its history in a vector.
using site_id = std::uint32_t;

/// The id of every site that came after `limits::max_sites` others.
inline constexpr site_id untracked = ~site_id{0};

/// A place in a model: a name and a role.
struct site {
  std::string_view name = {};
  tensorvigil::role role = tensorvigil::role::activation;
  site_id id = untracked;

  [[nodiscard]] constexpr bool tracked() const noexcept {
    return id != untracked;
  }
};

namespace detail {

/// The layer that a parameter belongs to: "blocks.3.fc" for "blocks.3.fc.weight".
constexpr std::string_view layer_of(std::string_view parameter) noexcept {
  return parameter.substr(0, parameter.rfind('.'));
}

} // namespace detail

} // namespace tensorvigil
