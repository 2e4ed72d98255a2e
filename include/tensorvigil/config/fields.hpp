#pragma once

#include <cstdint>

// Each struct of settings lists its fields once, beside its definition. Validation, loading and
// saving all walk that list.
namespace tensorvigil::detail {

/// The values that a field may take, among those of its type.
enum class allowed : std::uint8_t {
  usual, ///< a number is finite and not negative
  at_least_one,
  share, ///< from 0 to 1
  bound, ///< of either sign, or infinite
  path   ///< text with no control character
};

/// `each(field)` calls `field(key, member)` or `field(key, member, allowed)`, in a file's order.
/// `unread`, if it is there, is a pattern of the keys that load and save but have no meaning here.
template <class Struct>
struct fields {};

/// `names` holds what a file calls each enumerator or alternative, in their order.
template <class Choice>
struct spellings;

template <class Struct>
concept described = requires { typename fields<Struct>::self; };

} // namespace tensorvigil::detail
