#pragma once

// Opt-in, because it compiles every action.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/core/attributes.hpp>
#include <tensorvigil/core/concepts.hpp>
#include <tensorvigil/core/rate_limiter.hpp>
#include <tensorvigil/pipeline/hook_actions.hpp>
#include <tensorvigil/pipeline/hook_trigger.hpp>
#include <tensorvigil/pipeline/lock.hpp>

namespace tensorvigil {

struct hook_status {
  debug_hook hook;
  std::uint64_t triggers = 0; ///< probes that set it off
  std::uint64_t withheld = 0; ///< those of them that were past the rate limit
};

/// Hooks that come and go while the program runs. It stands alone in a pipeline.
struct hooks {
  static constexpr auto kind = policy_kind::action;
  static constexpr auto group = feature_group::hooks;
  static constexpr need needs = detail::hook_needs;
  static constexpr need intermediate_needs = needs;

  act::log_tensor log = {};
  act::visualize_tensor picture = {};
  act::break_interactive prompt = {};
  detail::stack_tracer stack_trace = nullptr; ///< `tv::stack_trace`, to allow that action

  [[nodiscard]] constexpr std::string_view problem() const noexcept {
    return picture.problem();
  }

  class state;
};

/// `add`, `remove`, `set_active` and `list` are safe in any thread at any time, in the log sink
/// too: no action runs under this lock.
class hooks::state {
public:
  explicit state(const hooks& settings)
      : actions_(settings.log, settings.picture, settings.prompt, settings.stack_trace),
        prompting_(!settings.prompt.at.empty()) {}

  /// Gives the reason why the hook was refused; empty if it was added.
  [[nodiscard]] std::string add(debug_hook hook) {
    const auto added = std::make_shared<entry>(std::move(hook));
    const debug_hook& given = added->status.hook;
    std::string problem = problem_in(*added);
    const detail::held lock(mutex_);
    if (find(given.hook_id) != entries_.end()) {
      problem = "another hook has that id";
    }
    if (!problem.empty()) {
      return detail::text(
          {"Hook ", detail::quoted{given.hook_id}, " was not added: ", problem, "."});
    }
    entries_.push_back(added);
    prompting_ = prompting_ || added->has(debug_action::verb::break_interactive);
    return {};
  }

  /// False if there is no such hook.
  bool remove(std::string_view id) {
    const detail::held lock(mutex_);
    return std::erase_if(entries_, [&](const auto& each) { return each->is(id); }) != 0;
  }

  /// False if there is no such hook.
  bool set_active(std::string_view id, bool active) {
    const detail::held lock(mutex_);
    const auto at = find(id);
    if (at != entries_.end()) {
      (*at)->status.hook.active = active;
    }
    return at != entries_.end();
  }

  /// In the order in which they were added, which is the order in which they run.
  [[nodiscard]] std::vector<hook_status> list() const {
    const detail::held lock(mutex_);
    std::vector<hook_status> all;
    all.reserve(entries_.size());
    for (const auto& each : entries_) {
      all.push_back(each->status);
    }
    return all;
  }

  /// There is no log here, so the next probe reports the hooks that were refused.
  void configure(const debug_config& config) {
    actions_.configure(config);
    for (const debug_hook& hook : config.hooks) {
      if (std::string problem = add(hook); !problem.empty()) {
        const detail::held lock(mutex_);
        unreported_.push_back(std::move(problem));
      }
    }
  }

  bool wants(const tensor_event& event) {
    const detail::held lock(mutex_);
    bool wanted = (prompting_ && actions_.prompt.wants(event)) || !unreported_.empty();
    for (const auto& each : entries_) {
      wanted = wanted || each->fires(event);
    }
    return wanted;
  }

  template <std::same_as<incident> Incident>
  TENSORVIGIL_COLD void on_probe(const tensor_event& event, const finding& probe, Incident& now) {
    std::vector<std::string> refusals;
    std::vector<firing> fired;
    detail::held lock(mutex_);
    refusals.swap(unreported_);
    const bool prompting = prompting_;
    for (const auto& each : entries_) {
      if (each->fires(event)) {
        fired.push_back(fire(each, event, now.limits().max_actions_per_minute));
      }
    }
    lock.release();

    for (const std::string& refusal : refusals) {
      now.log(severity::high, refusal);
    }
    for (const firing& each : fired) {
      respond(each, probe, now);
    }
    if (prompting) {
      actions_.prompt.on_probe(event, probe, now);
    }
  }

private:
  /// The id and the actions never change, so they are read with no lock.
  struct entry {
    explicit entry(debug_hook hook) : status{std::move(hook)}, trigger(status.hook) {}

    [[nodiscard]] bool is(std::string_view id) const noexcept {
      return status.hook.hook_id == id;
    }
    [[nodiscard]] bool has(debug_action::verb what) const noexcept {
      const auto& all = status.hook.actions;
      return std::any_of(all.begin(), all.end(), [&](const auto& one) { return one.what == what; });
    }
    bool fires(const tensor_event& event) {
      return status.hook.active && trigger.fires(event);
    }

    hook_status status;
    detail::hook_trigger trigger;
    detail::rate_limiter limiter;
  };

  using entries = std::vector<std::shared_ptr<entry>>;

  /// It shares its hook, which may be removed while the actions run.
  struct firing {
    std::shared_ptr<const entry> source;
    detail::rate_limiter::answer answer;
    std::string reason;
  };

  [[nodiscard]] entries::const_iterator find(std::string_view id) const noexcept {
    return std::find_if(entries_.begin(), entries_.end(),
                        [&](const auto& each) { return each->is(id); });
  }

  [[nodiscard]] std::string problem_in(const entry& candidate) const {
    const debug_hook& hook = candidate.status.hook;
    if (hook.hook_id.empty()) {
      return "it has no id";
    }
    if (hook.actions.empty()) {
      return "it has no actions";
    }
    for (const debug_action& action : hook.actions) {
      if (std::string problem = actions_.problem(action); !problem.empty()) {
        return problem;
      }
    }
    return candidate.trigger.problem();
  }

  static firing fire(const std::shared_ptr<entry>& source, const tensor_event& event,
                     std::uint64_t per_minute) {
    const auto answer = source->limiter.ask(per_minute);
    const bool allowed = answer == detail::rate_limiter::answer::allowed;
    ++source->status.triggers;
    source->status.withheld += allowed ? 0 : 1;
    return {source, answer, allowed ? source->trigger.reason(event) : ""};
  }

  template <class Incident>
  void respond(const firing& fired, const finding& probe, Incident& now) {
    const debug_hook& hook = fired.source->status.hook;
    if (fired.answer == detail::rate_limiter::answer::first_refusal) {
      now.log(
          severity::medium,
          detail::text({"Hook ", detail::quoted{hook.hook_id}, " was set off more than ",
                        now.limits().max_actions_per_minute,
                        " times in this minute (tv::limits::max_actions_per_minute). For the "
                        "rest of it, the hook counts and may stop the run, but does no more."}));
    }
    if (fired.answer != detail::rate_limiter::answer::allowed) {
      if (fired.source->has(debug_action::verb::stop_execution)) {
        now.stop();
      }
      return;
    }
    finding found = probe;
    found.kind = "hook";
    found.severity = severity::medium;
    found.message =
        detail::text({"set off hook ", detail::quoted{hook.hook_id}, ": ", fired.reason, "."});
    Incident own = now.about(found);
    for (const debug_action& action : hook.actions) {
      actions_.run(action, found, own);
    }
  }

  detail::hook_actions actions_;
  mutable detail::brief_mutex mutex_; ///< guards all that follows
  entries entries_;
  std::vector<std::string> unreported_;
  bool prompting_; ///< the prompt follows probes only once something can open it
};

} // namespace tensorvigil
