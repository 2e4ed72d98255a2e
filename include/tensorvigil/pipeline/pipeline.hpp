#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/limits.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/core/snapshot.hpp>
#include <tensorvigil/pipeline/compose.hpp>
#include <tensorvigil/pipeline/engine.hpp>
#include <tensorvigil/pipeline/front.hpp>
#include <tensorvigil/pipeline/pause.hpp>
#include <tensorvigil/pipeline/scope.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil {

/// A backend and any number of features: `on<detector, actions...>`, collectors, `when`, presets
/// and a threading policy. With no feature enabled it is an empty type whose calls do nothing.
/// It does not move, because its scopes and handles point into it.
template <class Backend, class... Features>
class pipeline : public detail::front<pipeline<Backend, Features...>, Backend,
                                      typename detail::composition<Features...>::type> {
  using composed = detail::composition<Features...>;
  using plan = typename composed::type;

  static_assert(backend_policy<Backend>,
                "tensorvigil: a pipeline's first argument is its backend. Begin with "
                "tv::backend::raw, or the backend of your engine.");
  static_assert(composed::one_threading,
                "tensorvigil: a pipeline has one threading policy. Remove the others.");
  using diagnosis = detail::diagnosis_of<typename composed::entries>;
  static_assert(sizeof(detail::check<diagnosis>) != 0); // instantiating it reports any fault
  static constexpr bool sound = std::same_as<diagnosis, detail::no_fault>;

  template <class Setting>
  static constexpr bool accepts =
      composed::named::template contains<Setting> || std::same_as<Setting, log_sink> ||
      std::same_as<Setting, limits> || detail::config_source<Setting>;

  template <class Setting, class... Settings>
  static constexpr bool occurs_once = (int{std::same_as<Setting, Settings>} + ...) == 1;

public:
  using scope_type = detail::scope<Backend, plan>;

  /// Whether a feature is among its entries, even if `when` leaves it out.
  template <class Policy>
  static constexpr bool names = composed::named::template contains<Policy>;

  TENSORVIGIL_INLINE pipeline() : engine_(detail::settings_tag{}) {}

  /// Settings are values of the policies, of `log_sink`, `limits` and `debug_config`, in any order.
  template <class First, class... Rest>
  TENSORVIGIL_INLINE explicit pipeline(const First& first, const Rest&... rest)
      : engine_(detail::settings_tag{}, first, rest...) {
    static_assert(!sound || (accepts<First> && ... && accepts<Rest>),
                  "tensorvigil: these are settings for a policy that is not in the pipeline. Add "
                  "the policy, inside tv::when if it is optional, or remove the settings.");
    static_assert((occurs_once<First, First, Rest...> && ... && occurs_once<Rest, First, Rest...>),
                  "tensorvigil: settings are given twice for one policy. Give one value: it "
                  "applies wherever the policy is used.");
    static_assert(
        (int{detail::config_source<First>} + ... + int{detail::config_source<Rest>}) <= 1 ||
            !(occurs_once<First, First, Rest...> && ... && occurs_once<Rest, First, Rest...>),
        "tensorvigil: a pipeline has one configuration. Give a debug_config or a config_file.");
  }

  pipeline(const pipeline&) = delete;
  pipeline& operator=(const pipeline&) = delete;
  TENSORVIGIL_INLINE ~pipeline() = default;

  /// Begins a request. `id`, text or an integer, names it in findings.
  template <class Id>
    requires std::convertible_to<const Id&, std::string_view> || std::integral<Id>
  [[nodiscard]] TENSORVIGIL_INLINE scope_type scope([[maybe_unused]] const Id& id) const {
    if constexpr (!plan::enabled) {
      return {};
    } else if constexpr (std::integral<Id>) {
      return scope_type(engine_.root.branch(detail::text({id})));
    } else {
      return scope_type(engine_.root.branch(std::string(std::string_view(id))));
    }
  }

  /// From now on, only one new request in `n` has its tensors and ops looked at; with 0, none does.
  /// Any thread may call this at any time.
  TENSORVIGIL_INLINE void watch_one_in([[maybe_unused]] std::uint64_t n) const {
    if constexpr (plan::enabled) {
      const detail::held lock(engine_.shared.observing);
      engine_.shared.watch_period = n;
    }
  }

  /// Safe while probes run, and from within an action or the log sink.
  [[nodiscard]] TENSORVIGIL_INLINE run_snapshot snapshot() const {
    if constexpr (plan::enabled) {
      return engine_.root.snapshot();
    } else {
      return {};
    }
  }

  /// Other threads' calls wait until the result is destroyed, so this one may `fork`, or read what
  /// `get` gives. It must make no other call meanwhile, nor pause from an action or the log sink.
  /// What other threads do with a state that `get` gave them is not held up.
  TENSORVIGIL_INLINE detail::pause_guard<plan> pause() const {
    if constexpr (plan::enabled) {
      return detail::pause_guard<plan>(engine_.shared);
    } else {
      return {};
    }
  }

private:
  friend detail::access;

  TENSORVIGIL_INLINE auto& stream() const noexcept {
    return engine_.root;
  }

  [[no_unique_address]] mutable detail::engine<plan> engine_;
};

} // namespace tensorvigil
