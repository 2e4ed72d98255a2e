#pragma once

#include <concepts>
#include <type_traits>

// Handlers are optional, so one with the wrong signature would silently never run. Each is
// therefore looked for by name as well: a class that has the name must also accept the call.
namespace tensorvigil::detail {

template <class T, class Decoy>
struct with_decoy : T, Decoy {};

// If T has any member of the name, even an overloaded or private one, the decoy's is ambiguous.
#define TENSORVIGIL_HANDLER(name)                                                                  \
  struct name##_handler {                                                                          \
    struct decoy {                                                                                 \
      int name;                                                                                    \
    };                                                                                             \
    template <class T>                                                                             \
    static constexpr bool named_by() noexcept {                                                    \
      if constexpr (std::is_final_v<T>) {                                                          \
        return requires { &T::name; };                                                             \
      } else {                                                                                     \
        return !requires { &with_decoy<T, decoy>::name; };                                         \
      }                                                                                            \
    }                                                                                              \
    template <class T, class... Arguments>                                                         \
    static auto call(T& state, Arguments&... arguments) -> decltype(state.name(arguments...)) {    \
      return state.name(arguments...);                                                             \
    }                                                                                              \
  }

TENSORVIGIL_HANDLER(on_tensor);
TENSORVIGIL_HANDLER(on_scalar);
TENSORVIGIL_HANDLER(on_step);
TENSORVIGIL_HANDLER(on_resume);
TENSORVIGIL_HANDLER(on_op);
TENSORVIGIL_HANDLER(on_edge);
TENSORVIGIL_HANDLER(on_activity);
TENSORVIGIL_HANDLER(on_collective);
TENSORVIGIL_HANDLER(on_allocation);
TENSORVIGIL_HANDLER(on_capacity);
TENSORVIGIL_HANDLER(on_analysis);
TENSORVIGIL_HANDLER(on_skip);
TENSORVIGIL_HANDLER(on_fact);
TENSORVIGIL_HANDLER(on_begin);
TENSORVIGIL_HANDLER(on_end);
TENSORVIGIL_HANDLER(on_finding);
TENSORVIGIL_HANDLER(on_probe);
TENSORVIGIL_HANDLER(read_gauges);
TENSORVIGIL_HANDLER(configure);

#undef TENSORVIGIL_HANDLER

template <class State, class Handler, class... Arguments>
concept handles = requires(State& state, Arguments&... arguments) {
  { Handler::call(state, arguments...) } -> std::same_as<void>;
};

template <class State, class Handler>
concept lacks = !Handler::template named_by<State>();

template <class State, class Handler, class... Arguments>
concept handles_or_lacks = handles<State, Handler, Arguments...> || lacks<State, Handler>;

} // namespace tensorvigil::detail
