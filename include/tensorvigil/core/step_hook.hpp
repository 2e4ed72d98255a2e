#pragma once

#include <tensorvigil/core/command.hpp>
#include <tensorvigil/core/verdict.hpp>

namespace tensorvigil {

namespace detail {
class hook_list;
}

/// Lets an attached engine make its last probes of a step. Add and remove one only while no
/// `end_step` runs on that pipeline or request.
class step_hook {
public:
  virtual ~step_hook() = default;

  /// Runs within `end_step`, before the step ends and with no lock held.
  virtual verdict before_end(step_outcome outcome) = 0;

private:
  friend detail::hook_list;

  step_hook* next_ = nullptr;
};

/// Has the last word on a step's verdict, so that several processes can take the same one.
class step_agreement {
public:
  virtual ~step_agreement() = default;

  /// Runs within `end_step` with no lock held, once the policies have seen the step end and before
  /// the next begins. `end_step` gives what this gives, and a stop in that stays set.
  virtual verdict agree(verdict own) = 0;
};

class detail::hook_list {
public:
  void add(step_hook& hook) noexcept {
    hook.next_ = first_;
    first_ = &hook;
  }

  void remove(const step_hook& hook) noexcept {
    step_hook** link = &first_;
    while (*link != nullptr && *link != &hook) {
      link = &(*link)->next_;
    }
    *link = *link != nullptr ? hook.next_ : nullptr;
  }

  /// Whether any of them raised an alarm.
  [[nodiscard]] bool run(step_outcome outcome) const {
    bool alarm = false;
    for (step_hook* hook = first_; hook != nullptr; hook = hook->next_) {
      alarm = hook->before_end(outcome).alarm || alarm;
    }
    return alarm;
  }

private:
  step_hook* first_ = nullptr;
};

} // namespace tensorvigil
