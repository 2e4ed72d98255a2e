#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "console.hpp"
#include "export/exporter.hpp"
#include "export/json_values.hpp"
#include "export/run_clock.hpp"
#include "export/timeline.hpp"

namespace tensorvigil::tool::exporting {
namespace {

using detail::text;

constexpr std::uint64_t request_slots = 32;
constexpr std::size_t max_open_steps = 4096;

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
    const std::uint64_t time = clock_of(when).place(when.time);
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
      timeline_.slice(track_of(when, row.device.empty() ? "ops" : text({"ops on ", row.device})),
                      work(when, *row.nanoseconds), row.name, args);
    } else {
      timeline_.instant(track_of(when, "ops"), clock_of(when).place(when.time), row.name, args);
    }
  }

  void add(const moment& when, const edge_row& row) override {
    timeline_.slice(track_of(when, "edges"), work(when, row.nanoseconds),
                    text({row.from, " -> ", row.to}), args_of(when));
  }

  void add_activity(const moment& when, const activity_info& done) override {
    const std::string args =
        text({args_of(when), R"(,"kind":)", json_string(name_of(done.kind)),
              done.bytes ? text({R"(,"bytes":)", *done.bytes}) : "",
              done.device.empty() ? "" : R"(,"device":)" + json_string(done.device)});
    timeline_.slice(track_of(when, detail::is_copy(done.kind) ? "copies" : "waits"),
                    work(when, done.nanoseconds), done.name, args);
  }

  /// It has a mark of its own, since a rank that never comes through leaves no wait.
  void enter_collective(const moment& when, const collective_info& next) override {
    timeline_.instant(track_of(when, "collectives"), clock_of(when).place(when.time),
                      text({next.type, " ", next.name}),
                      text({args_of(when), R"(,"group":)", json_string(next.group)}));
  }

  void end_step(const moment& when, bool skipped) override {
    const std::uint64_t end = clock_of(when).place(when.time);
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
    for (const placed_analysis& placed : verdict.analyses) {
      const analysis& result = placed.result;
      const std::vector<std::string_view> notes(result.notes.begin(), result.notes.end());
      timeline_.instant({placed.run, "analyses"}, clocks_[placed.run].place(std::nullopt),
                        result.kind,
                        text({R"("step":)", placed.step, R"(,"headline":)",
                              json_string(result.headline), R"(,"notes":)", json_list(notes)}));
    }
    bool laid_end_to_end = false;
    bool clipped = false;
    for (const auto& [run, clock] : clocks_) {
      const std::optional<std::uint32_t> rank = verdict.rank_of(run);
      timeline_.name_run(run, text({rank ? "rank " : "run ", rank ? *rank : std::uint64_t{run} + 1,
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

  /// Ranks wait for each other, which shows only on one axis.
  run_clock& clock_of(const moment& when) {
    run_clock& own = clocks_[when.run];
    if (when.of_a_rank) {
      first_rank_ = first_rank_.value_or(when.run);
      own.follow(clocks_[*first_rank_]);
    }
    return own;
  }

  interval work(const moment& when, std::uint64_t nanoseconds) {
    const interval placed = clock_of(when).place(when.time, nanoseconds);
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
  std::optional<std::uint32_t> first_rank_;                                  // its run
  std::map<std::pair<std::uint32_t, std::uint64_t>, step_start> open_steps_; // by run and request
};

} // namespace

std::unique_ptr<exporter> perfetto_exporter(const export_options& options) {
  return std::make_unique<perfetto>(options);
}

} // namespace tensorvigil::tool::exporting
