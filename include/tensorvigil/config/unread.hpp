#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/config/fields.hpp>
#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail {

/// The keys of a part that differ from their defaults, though they have no meaning here.
template <class Part>
std::vector<std::string_view> unread_keys([[maybe_unused]] const Part& given) {
  std::vector<std::string_view> keys;
  if constexpr (requires { fields<Part>::unread; }) {
    const Part usual;
    fields<Part>::each([&](std::string_view key, auto member, allowed = {}) {
      if (given.*member != usual.*member && matches(fields<Part>::unread, key)) {
        keys.push_back(key);
      }
    });
  }
  return keys;
}

template <class Part>
std::vector<std::string_view> unread_keys(const std::optional<Part>& given) {
  return given ? unread_keys(*given) : std::vector<std::string_view>();
}

/// Says so among a result's notes.
template <class Part>
void note_unread(const Part& given, std::vector<std::string>& notes) {
  for (const std::string_view key : unread_keys(given)) {
    notes.push_back(text({key, " is set, and has no effect."}));
  }
}

} // namespace tensorvigil::detail
