#pragma once

#include <type_traits>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/fold_left.hpp>
#include <boost/hana/type.hpp>

#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/pipeline/diagnose.hpp>
#include <tensorvigil/pipeline/features.hpp>
#include <tensorvigil/pipeline/plan.hpp>
#include <tensorvigil/pipeline/threading.hpp>

// Turns the tree that the user wrote into a plan, by folding its entries into an inventory.
namespace tensorvigil::detail {

namespace hana = boost::hana;

template <bool Condition, class T, class... Types>
auto add_if(list<Types...> types)
    -> std::conditional_t<Condition && !decltype(types)::template contains<T>, list<Types..., T>,
                          list<Types...>>;

/// The list with T at its end, if the condition holds and T is not in it yet.
template <bool Condition, class T, class List>
using with = decltype(add_if<Condition, T>(List{}));

/// `Named` has every policy that takes settings, whether it is on or off. `Implied` has the entries
/// that came by a `depends_on`.
template <class Named = list<>, class Threading = list<>, class Policies = list<>,
          class Bindings = list<>, class Implied = list<>>
struct inventory {
  using named = Named;
  using threading = Threading;
  using policies = Policies;
  using bindings = Bindings;
  using implied = Implied;

  template <class Entry>
  using implying = inventory<Named, Threading, Policies, Bindings, with<true, Entry, Implied>>;

  template <class Policy, bool Enabled, class Detector,
            bool Locks = declared_as<Policy, policy_kind::threading>>
  using plus =
      inventory<with<!Locks, Policy, Named>, with<Enabled && Locks, Policy, Threading>,
                with<Enabled && !Locks, Policy, Policies>,
                with<Enabled && !std::is_void_v<Detector>, binding<Detector, Policy>, Bindings>,
                Implied>;
};

/// Takes entries into an inventory. Inside `on`, `Detector` is whose actions they are.
template <bool Enabled, class Detector = void>
struct take {
  template <class... Entries, class Inventory>
  static constexpr auto all(Inventory before) {
    return hana::fold_left(hana::make_basic_tuple(hana::type_c<Entries>...), before, take{});
  }

  template <class Inventory, class... Entries>
  constexpr auto operator()(Inventory before,
                            hana::basic_type<features<Entries...>> /*entry*/) const {
    return all<Entries...>(before);
  }

  template <class Inventory, bool Condition, class... Entries>
  constexpr auto operator()(Inventory before,
                            hana::basic_type<when<Condition, Entries...>> /*entry*/) const {
    return take<(Enabled && Condition), Detector>::template all<Entries...>(before);
  }

  template <class Inventory, class Head, class... Actions>
  constexpr auto operator()(Inventory before,
                            hana::basic_type<on<Head, Actions...>> /*entry*/) const {
    if constexpr (std::is_void_v<Detector> && fault_in<Head, place::detector>() == misuse::none) {
      return take<Enabled, Head>::template all<Actions...>(all<Head>(before));
    } else {
      return before;
    }
  }

  template <class Inventory, class Policy>
  constexpr auto operator()(Inventory /*before*/, hana::basic_type<Policy> /*entry*/) const {
    constexpr place where = std::is_void_v<Detector> ? place::feature : place::action;
    using after = typename Inventory::template plus<Policy, Enabled, Detector>;
    using met =
        std::conditional_t<Enabled, typename Inventory::policies, typename Inventory::named>;
    if constexpr (fault_in<Policy, where>() != misuse::none) {
      return Inventory{};
    } else if constexpr (!met::template contains<Policy> && // which ends a cycle
                         requires { typename Policy::depends_on; }) {
      using needed = typename Policy::depends_on;
      return take<Enabled>::template all<needed>(typename after::template implying<needed>{});
    } else {
      return after{};
    }
  }
};

auto chosen_threading(list<>) -> threading::safe;

template <class First, class... Others>
auto chosen_threading(list<First, Others...>) -> First;

template <class... Written, class... Implied>
auto all_entries(list<Written...>, list<Implied...>) -> features<Written..., Implied...>;

template <class... Features>
struct composition {
  using found = decltype(take<true>::all<Features...>(inventory{}));
  using named = typename found::named;
  using entries = decltype(all_entries(list<Features...>{}, typename found::implied{}));
  static constexpr bool one_threading = found::threading::size <= 1;
  using type = plan<decltype(chosen_threading(typename found::threading{})),
                    typename found::policies, typename found::bindings>;
};

} // namespace tensorvigil::detail
