#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/text.hpp>
#include <tensorvigil/io/config_suggestion.hpp>
#include <tensorvigil/io/config_syntax.hpp>

namespace tensorvigil::detail {

/// Fills settings from a tree. It checks keys and types, and leaves ranges to the validator.
class config_reader {
public:
  key_trail trail;

  template <described Struct>
  void read(const config_tree& node, Struct& settings, allowed /*rule*/ = {}) {
    std::vector<std::string_view> keys;
    fields<Struct>::each([&](std::string_view key, auto, allowed = {}) { keys.push_back(key); });
    if (!has_only(node, keys)) {
      return;
    }
    fields<Struct>::each([&](std::string_view key, auto member, allowed rule = {}) {
      read_member(node, key, settings.*member, rule);
    });
  }

private:
  using names = std::span<const std::string_view>;

  /// One of several alternatives, as serde writes it: `"Name"`, or `{"Name": content}`.
  struct choice {
    std::size_t index;
    const config_tree& content;
  };

  void read(const config_tree& node, bool& value, allowed /*rule*/) {
    if (node.is_boolean()) {
      value = node.get<bool>();
    } else {
      mismatch("true or false", node);
    }
  }

  template <std::unsigned_integral Whole>
  void read(const config_tree& node, Whole& value, allowed rule) {
    // People write 1e6, and scripts 1000.0. Past 2^53, such a number may have been rounded.
    const double real = node.is_number() ? node.get<double>() : -1;
    const bool exact = real >= 0 && real < 0x1p53 && std::floor(real) == real;
    if ((node.is_number_unsigned() || exact) && std::in_range<Whole>(node.get<std::uint64_t>())) {
      value = node.get<Whole>();
    } else if (real >= 0x1p53) {
      mismatch(text({"a whole number in plain digits, up to ", std::numeric_limits<Whole>::max()}),
               node);
    } else {
      mismatch(whole_numbers(rule), node);
    }
  }

  void read(const config_tree& node, double& value, allowed rule) {
    constexpr std::uint64_t infinity = std::uint64_t{0x7ff} << 52U;
    constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
    if (node.is_number()) {
      value = node.get<double>();
    } else if (node == "Infinity" || node == "-Infinity") {
      value = std::bit_cast<double>(node == "Infinity" ? infinity : sign | infinity);
    } else {
      mismatch(real_numbers(rule), node);
    }
  }

  void read(const config_tree& node, std::string& value, allowed /*rule*/) {
    if (node.is_string()) {
      value = node.get<std::string>();
    } else {
      mismatch("text in quotes", node);
    }
  }

  void read(const config_tree& node, short_text& value, allowed rule) {
    std::string whole;
    read(node, whole, rule);
    value = whole;
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void read(const config_tree& node, Enum& value, allowed /*rule*/) {
    value = static_cast<Enum>(index_of(node, spellings<Enum>::names));
  }

  template <class T, auto Default>
  void read(const config_tree& node, defaulted<T, Default>& value, allowed rule) {
    T given = Default;
    read(node, given, rule);
    value = given;
  }

  template <class T>
  void read(const config_tree& node, std::optional<T>& value, allowed rule) {
    value = T{};
    read(node, *value, rule);
  }

  template <class T>
  void read(const config_tree& node, std::vector<T>& values, allowed rule) {
    if (!node.is_array()) {
      mismatch("a list in [ ]", node);
      return;
    }
    values.clear();
    for (const config_tree& item : node) {
      trail.within(values.size(), [&] { read(item, values.emplace_back(), rule); });
    }
  }

  void read(const config_tree& node, trigger_condition& condition, allowed /*rule*/) {
    const names spelled = spellings<trigger_condition>::names;
    const choice chosen = choose(node, spelled);
    condition = alternative(chosen.index);
    trail.within(spelled[chosen.index], [&] {
      std::visit([&](auto& which) { read_content(chosen.content, which); }, condition);
    });
  }

  void read(const config_tree& node, debug_action& action, allowed rule) {
    const names spelled = spellings<debug_action::verb>::names;
    const choice chosen = choose(node, spelled);
    action.what = static_cast<debug_action::verb>(chosen.index);
    trail.within(spelled[chosen.index], [&] {
      const std::string_view key[] = {argument_key(action.what)};
      if (key[0].empty()) {
        expect_nothing(chosen.content);
      } else if (!chosen.content.is_null() && has_only(chosen.content, key)) {
        read_member(chosen.content, key[0], action.argument, rule);
      }
    });
  }

  template <class Trigger>
  void read_content(const config_tree& node, Trigger& which) {
    if constexpr (std::same_as<Trigger, trigger::on_iteration>) {
      read(node, which.step, allowed::usual);
    } else if constexpr (std::same_as<Trigger, trigger::custom>) {
      read(node, which.expression, allowed::usual);
    } else if constexpr (std::same_as<Trigger, trigger::on_value_range>) {
      // A bound that is left out is no bound; a bound of 0 would fire on half of all values.
      which = {std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max()};
      read(node, which);
    } else if constexpr (std::is_empty_v<Trigger>) {
      expect_nothing(node);
    } else if (!node.is_null()) {
      read(node, which);
    }
  }

  template <std::size_t Index = 0>
  static trigger_condition alternative(std::size_t index) {
    if constexpr (Index + 1 < std::variant_size_v<trigger_condition>) {
      if (index != Index) {
        return alternative<Index + 1>(index);
      }
    }
    return trigger_condition(std::in_place_index<Index>);
  }

  /// A null stands for a key that is left out.
  void read_member(const config_tree& object, std::string_view key, auto& value, allowed rule) {
    const auto found = object.find(std::string(key));
    if (found != object.end() && !found->is_null()) {
      trail.within(key, [&] { read(*found, value, rule); });
    }
  }

  bool has_only(const config_tree& node, names keys) {
    if (!node.is_object()) {
      mismatch("an object in { }", node);
      return false;
    }
    for (auto item = node.begin(); item != node.end(); ++item) {
      if (std::find(keys.begin(), keys.end(), item.key()) == keys.end()) {
        trail.within(key_in_path(item.key()), [&] {
          trail.fail(
              text({"is not a setting. The nearest is ", nearest_name(item.key(), keys), "."}));
        });
      }
    }
    return !trail.fault();
  }

  choice choose(const config_tree& node, names spelled) {
    if (node.is_object() && node.size() == 1) {
      return {index_of(node.begin().key(), spelled), node.front()};
    }
    return {index_of(node, spelled), null_};
  }

  /// 0 after a fault.
  std::size_t index_of(const config_tree& node, names spelled) {
    const std::string given = node.is_string() ? node.get<std::string>() : std::string();
    const auto found = std::find(spelled.begin(), spelled.end(), given);
    if (found != spelled.end()) {
      return static_cast<std::size_t>(found - spelled.begin());
    }
    std::string reason = "must be one of ";
    for (const std::string_view name : spelled) {
      append(reason, {name, ", "});
    }
    append(reason, {"not ", shown(node), "."});
    if (!given.empty()) {
      append(reason, {" The nearest is ", nearest_name(given, spelled), "."});
    }
    trail.fail(reason);
    return 0;
  }

  void expect_nothing(const config_tree& node) {
    if (!node.empty()) {
      trail.fail("takes no value. Write only its name, in quotes.");
    }
  }

  void mismatch(fragment wanted, const config_tree& node) {
    trail.expected(wanted, shown(node));
  }

  static std::string shown(const config_tree& node) {
    if (node.is_structured()) {
      return node.is_array() ? "a list" : "an object";
    }
    return node.is_string() ? "the text " + excerpt(node.get<std::string>()) : node.dump();
  }

  config_tree null_;
};

} // namespace tensorvigil::detail
