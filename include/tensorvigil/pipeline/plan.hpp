#pragma once

#include <cstddef>
#include <type_traits>

#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::detail {

template <class... Types>
struct list {
  static constexpr std::size_t size = sizeof...(Types);

  template <class T>
  static constexpr bool contains = (std::is_same_v<T, Types> || ...);

  template <class T>
  static constexpr std::size_t index_of() noexcept {
    std::size_t index = 0;
    static_cast<void>(((std::is_same_v<T, Types> || (++index, false)) || ...));
    return index;
  }
};

template <class Policies>
inline constexpr bool any_sees_times = false;

template <class... Policies>
inline constexpr bool any_sees_times<list<Policies...>> = (sees_times<Policies> || ...);

template <class Policies>
inline constexpr bool any_sees_waits = false;

template <class... Policies>
inline constexpr bool any_sees_waits<list<Policies...>> = (sees_waits<Policies> || ...);

template <class Policies>
inline constexpr bool any_sees_op_details = false;

template <class... Policies>
inline constexpr bool any_sees_op_details<list<Policies...>> = (sees_op_details<Policies> || ...);

/// Says that a detector's findings get an action.
template <class Detector, class Action>
struct binding {};

/// What a pipeline runs: its enabled policies and their bindings, each once and in order. Code is
/// generated from the plan alone, so what is off is not even part of a symbol's name.
template <class Threading, class Policies, class Bindings>
struct plan {
  using mutex = typename Threading::mutex;
  using policies = Policies;
  using bindings = Bindings;

  static constexpr bool enabled = Policies::size != 0;
  static constexpr bool timed = any_sees_times<Policies>;
  static constexpr bool waits = any_sees_waits<Policies>;
  static constexpr bool detailed = any_sees_op_details<Policies>;
};

} // namespace tensorvigil::detail
