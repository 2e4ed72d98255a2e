#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include <tensorvigil/core/pattern.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/escape.hpp>
#include <tensorvigil/report/json_layout.hpp>

namespace tensorvigil::detail::reporting {

struct json_writer {
  using tree = nlohmann::ordered_json;

  static tree write(bool value) {
    return value;
  }
  static tree write(std::uint64_t value) {
    return value;
  }
  static tree write(const std::string& value) {
    return escaped(value, controls::keep);
  }

  static tree write(double value) {
    switch (classify(value)) {
    case float_class::nan:
      return "NaN";
    case float_class::positive_infinity:
      return "Infinity";
    case float_class::negative_infinity:
      return "-Infinity";
    default:
      return value;
    }
  }

  template <json_enum T>
  static tree write(T value) {
    return std::string(json_layout<T>::names[static_cast<std::size_t>(value)]);
  }

  template <class T>
  static tree write(const std::optional<T>& value) {
    return value ? write(*value) : tree();
  }

  template <class List>
    requires requires(const List& list) { list.front(); }
  static tree write(const List& list) {
    tree out = tree::array();
    for (const auto& item : list) {
      out.push_back(write(item));
    }
    return out;
  }

  template <class Key, class T>
  static tree write(const std::map<Key, T>& map) {
    tree out = tree::object();
    for (const auto& [key, item] : map) {
      add(out, text({key}), write(item));
    }
    return out;
  }

  template <json_record T>
  static tree write(const T& record) {
    tree out = tree::object();
    add_fields(out, record);
    return out;
  }

  template <json_record T>
  static void add_fields(tree& object, const T& record) {
    json_layout<T>::each(record, [&](std::string_view key, const auto& member) {
      if (tree value = write(member); !value.is_null() || !matches(omitted_when_unset<T>, key)) {
        add(object, key, std::move(value));
      }
    });
  }

  /// Appends, since an ordered object's own insertion searches all of its keys.
  static void add(tree& object, std::string_view key, tree value) {
    object.get_ptr<tree::object_t*>()->emplace_back(escaped(key, controls::keep), std::move(value));
  }
};

} // namespace tensorvigil::detail::reporting
