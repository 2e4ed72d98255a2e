#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <tensorvigil/io/json_cursor.hpp>

#include "target.hpp"

// Our cursor is held against nlohmann_json. It may take more, such as a bare NaN, but not less.
namespace fuzz {

inline void compare_value(tensorvigil::detail::json_cursor& ours, const nlohmann::json& theirs) {
  if (theirs.is_object()) {
    ours.object([&](std::string_view key) {
      require(theirs.contains(key), "the keys agree");
      compare_value(ours, theirs.at(key));
    });
  } else if (theirs.is_array()) {
    auto item = theirs.begin();
    ours.array([&] {
      require(item != theirs.end(), "the lengths agree");
      compare_value(ours, *item++);
    });
    require(item == theirs.end(), "the lengths agree");
  } else if (theirs.is_string()) {
    require(ours.text() == theirs.get<std::string>(), "the texts agree");
  } else if (theirs.is_boolean()) {
    require(ours.boolean() == theirs.get<bool>(), "the truths agree");
  } else if (theirs.is_null()) {
    require(ours.null(), "the nulls agree");
  } else if (theirs.is_number_unsigned()) {
    require(ours.whole() == theirs.get<std::uint64_t>(), "the whole numbers agree");
  } else if (theirs.is_number_integer()) {
    require(ours.integer() == theirs.get<std::int64_t>(), "the integers agree");
  } else {
    require(ours.number() == theirs.get<double>(), "the numbers agree");
  }
}

/// `theirs` was parsed from `source`, in which no object has a key twice.
inline void compare_cursor(std::string_view source, const nlohmann::json& theirs) {
  tensorvigil::detail::json_cursor reading(source);
  compare_value(reading, theirs);
  reading.finish();
  tensorvigil::detail::json_cursor skipping(source);
  skipping.skip();
  skipping.finish();
  require(!reading.failed() && !skipping.failed(), "the cursor takes sound JSON");
}

} // namespace fuzz
