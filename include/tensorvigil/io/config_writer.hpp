#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/io/config_syntax.hpp>

namespace tensorvigil::detail {

/// Makes the tree of settings that the validator has passed.
class config_writer {
public:
  key_trail trail;

  template <described Struct>
  config_tree write(const Struct& settings) {
    config_tree object = config_tree::object();
    fields<Struct>::each([&](std::string_view key, auto member, allowed = {}) {
      trail.within(key, [&] { object[std::string(key)] = write(settings.*member); });
    });
    return object;
  }

private:
  config_tree write(std::unsigned_integral auto value) {
    return value;
  }

  config_tree write(double value) {
    if (is_finite(value)) {
      return value;
    }
    return classify(value) == float_class::positive_infinity ? "Infinity" : "-Infinity";
  }

  config_tree write(const std::string& value) {
    // JSON cannot hold other bytes, and only they are written differently by these two.
    using on_error = config_tree::error_handler_t;
    config_tree node = value;
    if (node.dump(-1, ' ', false, on_error::replace) !=
        node.dump(-1, ' ', false, on_error::ignore)) {
      trail.fail("must be text in UTF-8 to be saved.");
    }
    return node;
  }

  config_tree write(const short_text& value) {
    return write(std::string(value.view()));
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  config_tree write(Enum value) {
    return std::string(spellings<Enum>::names[static_cast<std::size_t>(value)]);
  }

  /// Written as a value, a default would override the pipeline's own once it is loaded again.
  template <class T, auto Default>
  config_tree write(const defaulted<T, Default>& value) {
    return value.given() ? write(static_cast<T>(value)) : config_tree();
  }

  template <class T>
  config_tree write(const std::optional<T>& value) {
    return value ? write(*value) : config_tree();
  }

  template <class T>
  config_tree write(const std::vector<T>& values) {
    config_tree list = config_tree::array();
    for (const T& value : values) {
      trail.within(list.size(), [&] { list.push_back(write(value)); });
    }
    return list;
  }

  config_tree write(const trigger_condition& condition) {
    const std::string_view name = spellings<trigger_condition>::names[condition.index()];
    const auto spell = [&]<class Trigger>([[maybe_unused]] const Trigger& which) -> config_tree {
      if constexpr (std::same_as<Trigger, trigger::on_iteration>) {
        return tagged(name, write(which.step));
      } else if constexpr (std::same_as<Trigger, trigger::custom>) {
        return tagged(name, write(which.expression));
      } else if constexpr (std::is_empty_v<Trigger>) {
        return std::string(name);
      } else {
        return tagged(name, write(which));
      }
    };
    return std::visit(spell, condition);
  }

  config_tree write(const debug_action& action) {
    const std::string_view key = argument_key(action.what);
    const config_tree name = write(action.what);
    return key.empty() ? name
                       : tagged(name.get<std::string>(), tagged(key, write(action.argument)));
  }

  static config_tree tagged(std::string_view key, config_tree content) {
    config_tree object = config_tree::object();
    object[std::string(key)] = std::move(content);
    return object;
  }
};

} // namespace tensorvigil::detail
