#pragma once

#include <optional>
#include <string_view>

#include <tensorvigil/config/fields.hpp>

namespace tensorvigil::detail {

/// Lays a configuration's part over the one that a policy was given. Only the fields that differ
/// from their defaults count, so a file that sets one does not undo the others.
template <described Part>
void overlay(Part& settings, const Part& given) {
  const Part usual;
  fields<Part>::each([&](std::string_view /*key*/, auto member, allowed = {}) {
    if constexpr (requires { overlay(settings.*member, given.*member); }) {
      overlay(settings.*member, given.*member);
    } else if (given.*member != usual.*member) {
      settings.*member = given.*member;
    }
  });
}

template <described Part>
void overlay(Part& settings, const std::optional<Part>& given) {
  if (given) {
    overlay(settings, *given);
  }
}

} // namespace tensorvigil::detail
