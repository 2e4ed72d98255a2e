#pragma once

#include <concepts>
#include <type_traits>

#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/limits.hpp>
#include <tensorvigil/core/log_sink.hpp>
#include <tensorvigil/pipeline/hub.hpp>
#include <tensorvigil/pipeline/plan.hpp>
#include <tensorvigil/pipeline/states.hpp>
#include <tensorvigil/pipeline/stream.hpp>

namespace tensorvigil::detail {

struct settings_tag {};

template <class T, class Given>
TENSORVIGIL_INLINE T given_or_default([[maybe_unused]] const Given& given) noexcept {
  if constexpr (std::same_as<Given, T>) {
    return given;
  } else {
    return {};
  }
}

/// All of a pipeline's state. Its constructor picks out the settings of the enabled policies, and
/// is inlined, so the others go no further.
template <class Plan, class = typename Plan::policies>
struct engine;

template <class Plan, class... Policies>
struct engine<Plan, list<Policies...>> {
  template <class... Settings>
  TENSORVIGIL_INLINE explicit engine(settings_tag /*tag*/, const Settings&... settings)
      : shared(given_or_default<log_sink>(setting<log_sink>(settings...)),
               given_or_default<limits>(setting<limits>(settings...)), config_among(settings...),
               setting<Policies>(settings...)...),
        root(shared, {}) {
    static_assert(
        ((std::default_initializable<Policies> || list<Settings...>::template contains<Policies>) &&
         ...),
        "tensorvigil: a policy has no default settings. Pass a value of it to the "
        "pipeline's constructor.");
  }

  ~engine() {
    root.end();
  }

  hub<Plan> shared;
  stream<Plan> root;
};

template <class Plan>
struct engine<Plan, list<>> {
  template <class... Settings>
  TENSORVIGIL_INLINE explicit engine(settings_tag /*tag*/,
                                     const Settings&... /*settings*/) noexcept {}
};

} // namespace tensorvigil::detail
