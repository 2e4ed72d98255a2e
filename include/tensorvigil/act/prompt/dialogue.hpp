#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/act/prompt/console.hpp>
#include <tensorvigil/act/prompt/inspector.hpp>
#include <tensorvigil/act/prompt/stop_commands.hpp>

namespace tensorvigil::detail {

inline constexpr std::string_view prompt_help =
    R"(continue, c                  run to the next breakpoint or finding
step, s                      run to the next probe whose name is no deeper than this one
into, i                      run to the very next probe
out, o                       run to the next probe outside this one's layer
inspect [TARGET]             statistics, and where the bad values are
print, p [TARGET]            values
eval, e EXPRESSION [of TARGET]   as in "eval abs_max / stddev of [:, 3]"
save [TARGET] [to PATH]      write a .npy file
list, l [PATTERN]            the tensors seen so far, and the breakpoints
break, b [layer|op] PATTERN [if CONDITION]   as in "break blocks.3 if nan_count > 0"
delete, enable, disable NUMBER   change a breakpoint
stop                         continue, and ask the host to stop
exit                         continue, and never open this prompt again
A TARGET is [ROLE] [NAME] [SLICE], as in "fc1[0, ::2]"; by default, the tensor at hand.
Figures: )";

/// Reads and answers commands until one of them lets the run go on. One thread runs it at a time;
/// the others only record probes and ask for stops.
class dialogue {
public:
  explicit dialogue(console terminal) : terminal_(terminal) {}

  [[nodiscard]] bool closed() const noexcept {
    return closed_.load(std::memory_order_relaxed);
  }

  void open(std::string_view heading, const finding& here, incident& now, const inspector& look) {
    if (!attended(now)) {
      points.resume(step_mode::none, here, now.tensor() != nullptr);
      return;
    }
    privacy_.applies(now, "the prompt shows no values and rounds its figures");
    say(text({heading, describe(here)}));
    if (!std::exchange(greeted_, true)) {
      say(R"(Type "help" for the commands, or "continue".)");
    }
    std::optional<step_mode> mode;
    while (!mode) {
      mode = attended(now) ? next_command(now, look) : step_mode::none;
    }
    points.resume(*mode, here, now.tensor() != nullptr);
  }

  journal seen;
  stops points;
  act::save_tensor::state saver{act::save_tensor{}};

private:
  /// Asked before every read, since a job may be moved to the background and back.
  bool attended(const incident& now) {
    const std::string_view obstacle = terminal_.obstacle();
    if (!obstacle.empty() && !std::exchange(excused_, true)) {
      now.log(severity::medium, text({"The prompt does not open, because ", obstacle,
                                      ". The run goes on. This is not logged again."}));
    }
    return obstacle.empty();
  }

  void say(const std::string& reply) const {
    terminal_.write(reply + "\n");
  }

  /// Gives how the run goes on, if it does.
  std::optional<step_mode> next_command(incident& now, const inspector& look) {
    terminal_.write("(tensorvigil) ");
    const std::optional<std::string> line = terminal_.read_line();
    if (!line) {
      say("\nEnd of input. The run goes on, and the prompt stays closed.");
      closed_.store(true, std::memory_order_relaxed);
      return step_mode::none;
    }
    const halves words = split_at_any(trimmed(*line), " \t");
    const std::optional<step_mode> mode = motion(words.before);
    if (!mode) {
      if (!words.before.empty()) {
        say(reply(words.before, words.after, look));
      }
      return std::nullopt;
    }
    if (words.found) {
      say(text({"Error: ", quoted{words.before}, " takes no arguments."}));
      return std::nullopt;
    }
    if (words.before == "stop") {
      now.stop();
    }
    closed_.store(matches("exit|quit|q", words.before), std::memory_order_relaxed);
    return mode;
  }

  static std::optional<step_mode> motion(std::string_view verb) noexcept {
    constexpr std::pair<std::string_view, step_mode> motions[] = {
        {"continue|c|stop|exit|quit|q", step_mode::none},
        {"step|s", step_mode::over},
        {"into|i", step_mode::into},
        {"out|o", step_mode::out}};
    for (const auto& [names, mode] : motions) {
      if (matches(names, verb)) {
        return mode;
      }
    }
    return std::nullopt;
  }

  std::string reply(std::string_view verb, std::string_view arguments, const inspector& look) {
    if (verb == "inspect") {
      return look.inspect(arguments);
    }
    if (matches("print|p", verb)) {
      return look.print(arguments);
    }
    if (matches("evaluate|eval|e", verb)) {
      return look.evaluate(arguments);
    }
    if (verb == "save") {
      return look.save(arguments, saver);
    }
    if (matches("list|l", verb)) {
      return text({look.list(arguments), "\n", list_breakpoints(points)});
    }
    if (matches("break|b", verb)) {
      return set_breakpoint(points, arguments);
    }
    if (matches("delete|enable|disable", verb)) {
      return change_breakpoint(points, verb, arguments);
    }
    if (matches("help|h", verb)) {
      return text({prompt_help, figure_names(needs_of_figures)});
    }
    return text({"Error: ", quoted{verb}, " is no command; \"help\" lists them."});
  }

  console terminal_;
  privacy_notice privacy_;
  std::atomic<bool> closed_{false};
  bool greeted_ = false;
  bool excused_ = false;
};

} // namespace tensorvigil::detail
