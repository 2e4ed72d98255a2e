#include <cmath>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/io/config_json.hpp>

#include "support/arbitrary.hpp"

using tv::detail::allowed;

namespace {

/// Gives every field, those added later too, a random value of those that it may have.
class config_filler {
public:
  explicit config_filler(std::uint64_t seed) : any_(seed) {}

  template <tv::detail::described Struct>
  void fill(Struct& settings, allowed /*rule*/ = {}) {
    tv::detail::fields<Struct>::each([&](std::string_view /*key*/, auto member, allowed rule = {}) {
      fill(settings.*member, rule);
    });
    if constexpr (std::same_as<Struct, tv::debug_hook>) {
      settings.hook_id += std::to_string(++hooks_);
    }
  }

private:
  template <std::unsigned_integral Whole>
  void fill(Whole& value, allowed rule) {
    value = static_cast<Whole>(std::same_as<Whole, bool> ? any_.below(2) : any_.whole());
    value = rule == allowed::at_least_one && value == Whole{} ? Whole{1} : value;
  }

  void fill(double& value, allowed rule) {
    const double least = rule == allowed::at_least_one ? 1 : 0;
    const auto fits = [&] {
      return rule == allowed::bound
                 ? !std::isnan(value)
                 : std::isfinite(value) && value >= least && (rule != allowed::share || value <= 1);
    };
    do {
      value = any_.number();
    } while (!fits());
  }

  void fill(std::string& value, allowed rule) {
    value = any_.text(rule == allowed::path);
  }

  void fill(tv::short_text& value, allowed /*rule*/) {
    value = any_.text();
  }

  template <class Enum>
    requires std::is_enum_v<Enum>
  void fill(Enum& value, allowed /*rule*/) {
    value = static_cast<Enum>(any_.below(std::size(tv::detail::spellings<Enum>::names)));
  }

  template <class T, auto Default>
  void fill(tv::defaulted<T, Default>& value, allowed rule) {
    T given{};
    fill(given, rule);
    value = any_.flag() ? value : tv::defaulted<T, Default>(given);
  }

  template <class T>
  void fill(std::optional<T>& value, allowed rule) {
    fill(value.emplace(), rule);
    value = any_.perhaps(*value);
  }

  template <class T>
  void fill(std::vector<T>& values, allowed rule) {
    values.resize(any_.below(4));
    for (T& value : values) {
      fill(value, rule);
    }
  }

  void fill(tv::trigger_condition& condition, allowed rule) {
    namespace trigger = tv::trigger;
    trigger::on_gradient_explosion explosion;
    trigger::on_value_range range;
    fill(explosion, rule);
    fill(range, rule);
    range = {std::fmin(range.min, range.max), std::fmax(range.min, range.max)};
    const tv::trigger_condition choices[] = {trigger::always{},
                                             trigger::on_nan{},
                                             trigger::on_inf{},
                                             explosion,
                                             range,
                                             trigger::on_shape_mismatch{},
                                             trigger::on_iteration{any_.whole()},
                                             trigger::custom{any_.text()}};
    condition = choices[any_.below(std::size(choices))];
  }

  void fill(tv::debug_action& action, allowed rule) {
    using verb = tv::debug_action::verb;
    fill(action.what, rule);
    if (action.what == verb::save_tensor || action.what == verb::log_warning) {
      action.argument = any_.text(action.what == verb::save_tensor);
    }
  }

  oracle::arbitrary any_;
  int hooks_ = 0;
};

} // namespace

TEST_CASE("a random configuration comes back from its JSON", "[round trip]") {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    tv::debug_config config;
    config_filler(seed).fill(config);
    const tv::formatted_config saved = tv::format_config(config);
    CAPTURE(seed, saved.text);
    REQUIRE((saved.error ? saved.error->message() : "") == oracle::no_error);
    const tv::loaded_config loaded = tv::parse_config(saved.text);
    REQUIRE((loaded.error ? loaded.error->message() : "") == oracle::no_error);
    REQUIRE(loaded.config == config);
    REQUIRE(loaded.notes.empty());
  }
}
