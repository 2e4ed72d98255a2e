#pragma once

#include <cstddef>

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

  /// Whether it holds probes back, as for a device. Add and remove such a hook only while no call
  /// at all runs on that pipeline or request.
  [[nodiscard]] virtual bool defers() const noexcept {
    return false;
  }

  /// Makes the probes that were held back. It runs with no lock held, before a call that must not
  /// overtake them: one with a non-finite value, or a new phase, loss scale or step number.
  virtual verdict catch_up() {
    return {};
  }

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
    if (hook.defers()) {
      ++deferring_;
    }
  }

  void remove(const step_hook& hook) noexcept {
    step_hook** link = &first_;
    while (*link != nullptr && *link != &hook) {
      link = &(*link)->next_;
    }
    if (*link != nullptr && hook.defers()) {
      --deferring_;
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

  [[nodiscard]] bool defers() const noexcept {
    return deferring_ != 0;
  }

  [[nodiscard]] bool catch_up() const {
    bool alarm = false;
    for (step_hook* hook = defers() ? first_ : nullptr; hook != nullptr; hook = hook->next_) {
      alarm = hook->catch_up().alarm || alarm;
    }
    return alarm;
  }

private:
  step_hook* first_ = nullptr;
  std::size_t deferring_ = 0;
};

} // namespace tensorvigil
