#pragma once

#include <concepts>
#include <cstdio>
#include <string>
#include <string_view>

#include <tensorvigil/act/parts/measure.hpp>
#include <tensorvigil/act/prompt/dialogue.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>

namespace tensorvigil::act {

/// Logs the finding and opens a prompt inside its probe, if someone is there to answer. It may also
/// stand alone in a pipeline, and then opens only at breakpoints.
struct break_interactive {
  static constexpr auto kind = policy_kind::action;
  static constexpr need intermediate_needs = need::nothing;

  std::string_view at = {};    ///< a pattern of layers, for a first breakpoint
  std::FILE* input = nullptr;  ///< commands to read in place of a terminal's; it must stay open
  std::FILE* output = nullptr; ///< standard error by default

  class state;
};

class break_interactive::state {
public:
  explicit state(const break_interactive& settings) : prompt_({settings.input, settings.output}) {
    if (!settings.at.empty()) {
      prompt_.points.add({std::string(settings.at)});
    }
  }

  template <std::same_as<debug_config> Config>
  void configure(const Config& config) {
    prompt_.saver.configure(config);
  }

  // The handlers are templates, so that a file compiles the kernels only if it uses this action.
  template <std::same_as<incident> Incident>
  TENSORVIGIL_COLD void on_finding(const finding& found, Incident& now) {
    now.announce();
    if (!prompt_.closed()) {
      prompt_.open("", found, now, {found, now, prompt_.seen, detail::measure<Incident>});
    }
  }

  bool wants(const tensor_event& event) {
    if (prompt_.closed()) {
      return false;
    }
    prompt_.seen.record(event);
    return prompt_.points.wants(event);
  }

  template <std::same_as<incident> Incident>
  TENSORVIGIL_COLD void on_probe(const tensor_event& event, const finding& probe, Incident& now) {
    if (prompt_.closed()) {
      return;
    }
    detail::inspector look(probe, now, prompt_.seen, detail::measure<Incident>);
    const auto holds = [&](const detail::expression& condition) { return look.holds(condition); };
    if (const auto heading = prompt_.points.reason(event, holds)) {
      prompt_.open(*heading, probe, now, look);
    }
  }

private:
  detail::dialogue prompt_;
};

} // namespace tensorvigil::act
