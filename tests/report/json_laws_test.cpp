#include <array>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/report/debug_info_json.hpp>
#include <tensorvigil/report/runtime_json.hpp>

#include "support/arbitrary.hpp"

namespace reporting = tv::detail::reporting;

namespace {

template <class T>
void fill_member(T& value, oracle::arbitrary& any) {
  if constexpr (reporting::json_record<T>) {
    reporting::json_layout<T>::each(
        value, [&](std::string_view /*key*/, auto& member) { fill_member(member, any); });
  } else if constexpr (reporting::json_enum<T>) {
    value = static_cast<T>(any.below(reporting::json_layout<T>::names.size()));
  } else if constexpr (std::same_as<T, std::string>) {
    value = any.text();
  } else if constexpr (std::same_as<T, double>) {
    value = any.number();
  } else if constexpr (std::same_as<T, std::uint64_t>) {
    value = any.whole();
  } else if constexpr (std::integral<T>) { // a flag, or a percentage
    value = static_cast<T>(any.below(std::same_as<T, bool> ? 2 : 101));
  } else if constexpr (requires { value.has_value(); }) {
    any.flag() ? fill_member(value.emplace(), any) : value.reset();
  } else if constexpr (requires { typename T::key_type; }) {
    for (std::uint64_t left = any.below(3); left > 0; --left) {
      typename T::key_type key{};
      fill_member(key, any);
      fill_member(value[key], any);
    }
  } else {
    if constexpr (requires { value.clear(); }) {
      value.resize(any.below(3));
    }
    for (auto& item : value) {
      fill_member(item, any);
    }
  }
}

template <class T>
void spell(const T& value, oracle::transcript& out) {
  if constexpr (reporting::json_record<T>) {
    reporting::json_layout<T>::each(value, [&](std::string_view key, const auto& member) {
      out.put(key);
      spell(member, out);
    });
  } else if constexpr (requires { value.has_value(); }) {
    value ? spell(*value, out) : out.put("absent");
  } else if constexpr (requires { value.second; }) {
    out.put(value.first);
    spell(value.second, out);
  } else if constexpr (!std::same_as<T, std::string> && requires { value.size(); }) {
    out.put(value.size());
    for (const auto& item : value) {
      spell(item, out);
    }
  } else {
    out.put(value);
  }
}

template <class Record>
void check_round_trips(tv::report::result<Record> (&parse)(std::string_view)) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    oracle::arbitrary any(seed);
    Record record;
    fill_member(record, any);
    const tv::report::result<Record> read = parse(tv::report::to_json(record));
    CAPTURE(seed);
    REQUIRE((read.error ? read.error->message() : "") == oracle::no_error);
    oracle::transcript before;
    oracle::transcript after;
    spell(record, before);
    spell(*read.value, after);
    REQUIRE(after.text == before.text);
  }
}

} // namespace

TEST_CASE("random results come back from their JSON bit for bit", "[round trip]") {
  check_round_trips(tv::report::parse_debug_info);
  check_round_trips(tv::report::parse_runtime_summary);
  check_round_trips(tv::report::parse_runtime_audit);
}
