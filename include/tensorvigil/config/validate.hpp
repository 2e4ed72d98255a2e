#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tensorvigil/config/debug_hook.hpp>
#include <tensorvigil/config/defaulted.hpp>
#include <tensorvigil/config/fields.hpp>
#include <tensorvigil/config/short_text.hpp>
#include <tensorvigil/core/float_format.hpp>
#include <tensorvigil/core/text.hpp>

namespace tensorvigil::detail {

struct config_fault {
  std::string key;    ///< such as `hooks[0].pattern`
  std::string reason; ///< the rest of a sentence that begins with the key
};

/// Follows a walk through nested settings, and keeps the first fault with its key.
class key_trail {
public:
  void within(std::string_view key, const auto& visit) {
    descend(text({key_.empty() ? "" : ".", key}), visit);
  }

  void within(std::size_t index, const auto& visit) {
    descend(text({"[", index, "]"}), visit);
  }

  void fail(std::string reason) {
    if (!fault_) {
      fault_ = config_fault{key_, std::move(reason)};
    }
  }

  void expected(fragment wanted, fragment found) {
    fail(text({"must be ", wanted, ", not ", found, "."}));
  }

  [[nodiscard]] const std::optional<config_fault>& fault() const noexcept {
    return fault_;
  }

private:
  void descend(const std::string& step, const auto& visit) {
    if (!fault_) {
      key_ += step;
      visit();
      key_.resize(key_.size() - step.size());
    }
  }

  std::string key_;
  std::optional<config_fault> fault_;
};

constexpr const char* whole_numbers(allowed rule) noexcept {
  return rule == allowed::at_least_one ? "a whole number, 1 or more" : "a whole number, 0 or more";
}

constexpr const char* real_numbers(allowed rule) noexcept {
  switch (rule) {
  case allowed::at_least_one:
    return "a finite number, 1 or more";
  case allowed::share:
    return "a number from 0 to 1";
  case allowed::bound:
    return "a number";
  default:
    return "a finite number, 0 or more";
  }
}

/// Checks settings against their tables, whether they came from code or from a file.
class validator {
public:
  template <described Struct>
  static std::optional<config_fault> first_fault(const Struct& settings) {
    validator walk;
    walk.check(settings, allowed::usual);
    return walk.trail_.fault();
  }

private:
  template <std::unsigned_integral Whole>
  void check(Whole value, allowed rule) {
    if (rule == allowed::at_least_one && value == Whole{}) {
      trail_.expected(whole_numbers(rule), value);
    }
  }

  void check(double value, allowed rule) {
    const double least = rule == allowed::at_least_one ? 1 : 0;
    const bool fits = rule == allowed::bound ? classify(value) != float_class::nan
                                             : is_finite(value) && value >= least &&
                                                   (rule != allowed::share || value <= 1);
    if (!fits) {
      trail_.expected(real_numbers(rule), number{bits_of(value), 0});
    }
  }

  void check(const std::string& value, allowed rule) {
    for (const char character : value) {
      // "C:\temp\new" is valid in JSON and in C++, and has a tab and a line break in it.
      if (rule == allowed::path && static_cast<unsigned char>(character) < 0x20) {
        trail_.expected(R"(a path with no control character (write \ as \\ or /))", quoted{value});
        return;
      }
    }
  }

  void check(const short_text& value, allowed /*rule*/) {
    if (!value.fits()) {
      trail_.fail(text({"must be text of at most ", short_text::capacity, " bytes."}));
    }
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void check(Enum value, allowed /*rule*/) {
    if (static_cast<std::size_t>(value) >= std::size(spellings<Enum>::names)) {
      trail_.expected("one of its enumerators", static_cast<std::size_t>(value));
    }
  }

  template <class T, auto Default>
  void check(const defaulted<T, Default>& value, allowed rule) {
    check(static_cast<T>(value), rule);
  }

  template <class T>
  void check(const std::optional<T>& value, allowed rule) {
    if (value) {
      check(*value, rule);
    }
  }

  template <class T>
  void check(const std::vector<T>& values, allowed rule) {
    for (std::size_t index = 0; index < values.size(); ++index) {
      trail_.within(index, [&] { check(values[index], rule); });
    }
  }

  template <described Struct>
  void check(const Struct& settings, allowed /*rule*/) {
    fields<Struct>::each([&](std::string_view key, auto member, allowed rule = {}) {
      trail_.within(key, [&] { check(settings.*member, rule); });
    });
    check_together(settings);
  }

  void check(const trigger_condition& condition, allowed rule) {
    trail_.within(spellings<trigger_condition>::names[condition.index()], [&] {
      if (const auto* explosion = std::get_if<trigger::on_gradient_explosion>(&condition)) {
        check(*explosion, rule);
      } else if (const auto* range = std::get_if<trigger::on_value_range>(&condition)) {
        check(*range, rule);
      }
    });
  }

  void check(const debug_action& action, allowed rule) {
    check(action.what, rule);
    if (action.what == debug_action::verb::save_tensor) {
      trail_.within("SaveTensor.path", [&] { check(action.argument, allowed::path); });
    } else if (argument_key(action.what).empty() && !action.argument.empty()) {
      trail_.fail(text({"takes no argument, and has ", quoted{action.argument}, "."}));
    }
  }

  /// What no single field can show.
  void check_together(const auto& /*settings*/) {}

  void check_together(const trigger::on_value_range& range) {
    if (range.min > range.max) {
      trail_.fail(
          text({"must have a min that is at most its max, not ", number{bits_of(range.min), 0},
                " and ", number{bits_of(range.max), 0}, "."}));
    }
  }

  void check_together(const debug_hook& hook) {
    if (!hook.hook_id.empty() && !hook_ids_.insert(hook.hook_id).second) {
      trail_.fail(text({"must have a hook_id of its own, not ", quoted{hook.hook_id}, " again."}));
    }
  }

  key_trail trail_;
  std::set<std::string_view> hook_ids_;
};

} // namespace tensorvigil::detail
