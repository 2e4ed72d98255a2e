#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "console.hpp"
#include "export/exporter.hpp"
#include "export/json_values.hpp"
#include "export/timeline.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::text;

/// Viewers read microseconds into doubles, which would round a time since 1970 to 250 ns. So a run
/// is shifted to put its first time here. Not at 0: outer ops come later, and begin earlier.
constexpr std::int64_t first_time = 3'600'000'000'000;
/// Small enough that a sum of three fits.
constexpr std::int64_t last_time = std::int64_t{1} << 61U;

constexpr std::uint64_t request_slots = 32;
constexpr std::size_t max_open_steps = 4096;

/// Where one run's rows lie on the timeline.
class run_clock {
public:
  /// A row with no time lies at the latest time so far.
  std::uint64_t place(std::optional<std::uint64_t> time) {
    if (!time) {
      return latest_;
    }
    first_ = first_.value_or(*time);
    const std::int64_t since =
        *time < *first_ ? -bounded(*first_ - *time) : bounded(*time - *first_);
    const std::uint64_t placed = on_axis(first_time + since);
    latest_ = std::max(latest_, placed);
    return placed;
  }

  /// A slice with no time follows the one before.
  interval place(std::optional<std::uint64_t> end, std::uint64_t length) {
    if (!end) {
      laid_end_to_end = true;
      const std::uint64_t start = latest_;
      latest_ = on_axis(bounded(start) + bounded(length));
      return {start, latest_};
    }
    const std::uint64_t placed = place(end);
    return {on_axis(bounded(placed) - bounded(length)), placed};
  }

  bool laid_end_to_end = false;
  bool clipped = false;

private:
  static std::int64_t bounded(std::uint64_t nanoseconds) noexcept {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(nanoseconds, last_time));
  }

  std::uint64_t on_axis(std::int64_t time) noexcept {
    clipped = clipped || time < 0 || time > last_time;
    return static_cast<std::uint64_t>(std::clamp<std::int64_t>(time, 0, last_time));
  }

  std::optional<std::uint64_t> first_;
  std::uint64_t latest_ = first_time;
};

/// A server has requests without end, so they take turns on a fixed number of tracks.
std::string slot_of(const moment& when) {
  if (when.request == 0) {
    return "";
  }
  const std::uint64_t slot = (when.request - 1) % request_slots + 1;
  return text({"request slot ", slot < 10 ? "0" : "", slot, ": "});
}

timeline::track track_of(const moment& when, std::string_view what) {
  return {when.run, text({slot_of(when), what})};
}

std::string args_of(const moment& when) {
  std::string args = R"("phase":)" + json_string(name_of(when.phase));
  if (when.step) {
    detail::append(args, {R"(,"step":)", *when.step});
  }
  if (when.request != 0) {
    detail::append(args, {R"(,"request":)", when.request, R"(,"scope":)", json_string(when.scope)});
  }
  return args;
}

std::string args_of(const placed_finding& placed) {
  const finding& found = placed.found;
  std::string args =
      text({R"("severity":)", json_string(name_of(found.severity)), R"(,"site":)",
            json_string(found.site), R"(,"role":)", json_string(name_of(found.role)),
            R"(,"message":)", json_string(found.message), R"(,"advice":)",
            json_string(found.advice), R"(,"evidence":)", json_object(found.evidence)});
  if (placed.has_step) {
    detail::append(args, {R"(,"step":)", found.step});
  }
  if (found.scope) {
    detail::append(args, {R"(,"scope":)", json_string(*found.scope)});
  }
  return args;
}

class perfetto final : public exporter {
public:
  explicit perfetto(const export_options& options) : timeline_(options) {}

  void add(const moment&, const tensor_row&) override {}

  void add(const moment& when, const scalar_row& row) override {
    const std::uint64_t time = clocks_[when.run].place(when.time);
    const std::string name = when.phase == phase::training
                                 ? std::string(row.name)
                                 : text({row.name, " (", name_of(when.phase), ")"});
    if (is_finite(row.value)) {
      timeline_.counter(when.run, time, slot_of(when) + name, row.value);
    } else {
      timeline_.instant({when.run, "non-finite scalars"}, time, name + " is " + exact(row.value),
                        args_of(when));
    }
  }

  void add(const moment& when, const op_row& row) override {
    const std::string args = text({args_of(when), R"(,"type":)", json_string(row.type),
                                   R"(,"inputs":)", json_list(row.inputs)});
    if (row.nanoseconds) {
      timeline_.slice(track_of(when, "ops"), work(when, *row.nanoseconds), row.name, args);
    } else {
      timeline_.instant(track_of(when, "ops"), clocks_[when.run].place(when.time), row.name, args);
    }
  }

  void add(const moment& when, const edge_row& row) override {
    timeline_.slice(track_of(when, "edges"), work(when, row.nanoseconds),
                    text({row.from, " -> ", row.to}), args_of(when));
  }

  void end_step(const moment& when, bool skipped) override {
    const std::uint64_t end = clocks_[when.run].place(when.time);
    const std::string name =
        text({when.step ? text({"step ", *when.step}) : "step", skipped ? " (skipped)" : ""});
    step_start& start = start_of_step(when);
    if (start.time && *start.time <= end) {
      timeline_.slice(track_of(when, "steps"), {*start.time, end}, name, args_of(when));
    } else {
      timeline_.instant(track_of(when, "steps"), end, name, args_of(when));
    }
    start = {.time = end, .follows_a_step = true};
  }

  void finish(const assessment& verdict) override {
    for (const placed_finding& placed : verdict.findings) {
      timeline_.instant({placed.run, "findings"}, clocks_[placed.run].place(placed.time),
                        placed.found.kind + ": " + placed.found.site, args_of(placed));
    }
    bool laid_end_to_end = false;
    bool clipped = false;
    for (const auto& [run, clock] : clocks_) {
      timeline_.name_run(run, text({"run ", std::uint64_t{run} + 1,
                                    clock.laid_end_to_end ? " (durations laid end to end)" : ""}));
      laid_end_to_end = laid_end_to_end || clock.laid_end_to_end;
      clipped = clipped || clock.clipped;
    }
    timeline_.commit();
    if (laid_end_to_end) {
      warn("The trace has durations but no times, so its ops and edges are laid end to end.");
    }
    if (clipped) {
      warn("Some times lie over an hour before their run's first, or decades after it. They are "
           "clipped.");
    }
  }

private:
  /// A trace has only the ends of steps. The first is known to be under way once some op is.
  struct step_start {
    std::optional<std::uint64_t> time = {};
    bool follows_a_step = false;
  };

  interval work(const moment& when, std::uint64_t nanoseconds) {
    const interval placed = clocks_[when.run].place(when.time, nanoseconds);
    if (step_start& start = start_of_step(when); !start.follows_a_step) {
      start.time = std::min(start.time.value_or(placed.start), placed.start);
    }
    return placed;
  }

  step_start& start_of_step(const moment& when) {
    // No row says that a request is over, so the oldest is taken to be. The pipeline's own is 0.
    if (open_steps_.size() > max_open_steps) {
      const auto oldest = open_steps_.begin();
      open_steps_.erase(oldest->first.second == 0 ? std::next(oldest) : oldest);
    }
    return open_steps_[{when.run, when.request}];
  }

  timeline timeline_;
  std::map<std::uint32_t, run_clock> clocks_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, step_start> open_steps_; // by run and request
};

} // namespace

std::unique_ptr<exporter> perfetto_exporter(const export_options& options) {
  return std::make_unique<perfetto>(options);
}

} // namespace tensorvigil::tool::exporting
