#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/facts.hpp>
#include <tensorvigil/analyze/rank_check/judge.hpp>
#include <tensorvigil/config/debug_config.hpp>
#include <tensorvigil/os/clock.hpp>

namespace tensorvigil {

namespace detail::ranks {

/// The types of our own collectives.
inline constexpr std::string_view join_round = "join";
inline constexpr std::string_view check_round = "check";
inline constexpr std::string_view early_round = "early check";
inline constexpr std::string_view stop_round = "stop";

/// Where the state and the watch meet. The watch's collective has the state fill it, and its wait
/// has the state read it, both under the pipeline's lock. In between it is the watch's alone.
struct exchange {
  record current;
  bool merged = false;           ///< `current` is that of all the ranks, and is yet to be judged
  bool raised = false;           ///< by the latest check
  std::vector<finding> troubles; ///< of the watch's own, which are yet to be raised
};

template <class Group>
class watch;

} // namespace detail::ranks

class rank_check::state {
public:
  explicit state(const rank_check& settings)
      : tally_(settings), judge_(settings), check_every_(settings.check_every),
        replica_slots_(settings.max_replicated),
        shard_slots_(settings.sharded.empty() ? 0 : settings.max_sharded),
        facts_(detail::ranks::facts_of(settings)) {}

  void configure(const debug_config& given) {
    detail::overlay(judge_.config, given.distributed_debugging_config);
  }

  [[nodiscard]] rank_result result() const {
    rank_result out = judge_.result();
    if (judge_.world == 0) {
      out.notes.emplace_back("No ranks were joined. Call tv::attach(debug, communicator).");
    } else {
      out.bytes_per_check = sizeof(detail::ranks::head) +
                            replica_slots_ * sizeof(detail::ranks::replica) +
                            shard_slots_ * sizeof(detail::ranks::shard);
    }
    return out;
  }

  void on_tensor(const tensor_event& event, reporter& /*report*/) {
    tally_.add(event);
  }

  void on_scalar(const scalar_event& event, reporter& /*report*/) {
    tally_.add(event);
  }

  void on_step(const step_event& event, reporter& /*report*/) noexcept {
    tally_.add(event);
    if (!event.run.scope) {
      evaluated_ = event.run.phase == phase::evaluation;
    }
  }

  void on_resume(const resume_event& event, reporter& /*report*/) noexcept {
    tally_.add(event);
    if (!event.run.scope) {
      stopping_ = false;
    }
  }

  void on_collective(const collective_event& event, reporter& /*report*/) {
    using namespace detail::ranks;
    tally_.add(event);
    const bool early = event.collective.type == early_round;
    if (event.collective.name == own_collective &&
        (early || event.collective.type == check_round)) {
      tally_.take(judge_.turn, detail::steady_clock(), box_.current);
      box_.current.head.step = spread<std::uint64_t>::of(
          early ? tally_.place.step(event.run) : tally_.place.ended_step, tally_.rank);
    }
  }

  notice take_notice() {
    const bool due = judge_.unlike && !std::exchange(noticed_, true);
    return {severity::low, due ? detail::ranks::judge::unlike_note : ""};
  }

  void on_activity(const activity_event& event, reporter& report) {
    tally_.add(event);
    if (event.activity.name != detail::ranks::own_collective) {
      return;
    }
    std::vector<finding> found;
    if (std::exchange(box_.merged, false)) {
      tally_.hear(box_.current.head);
      found = judge_.hear(box_.current, tally_);
      box_.raised = !found.empty();
    }
    found.insert(found.end(), box_.troubles.begin(), box_.troubles.end());
    box_.troubles.clear();
    for (const finding& each : found) {
      report.raise(each);
    }
  }

private:
  template <class Group>
  friend class detail::ranks::watch;

  /// What the ranks must agree on, or their collectives would not match.
  [[nodiscard]] std::uint32_t terms() const {
    const distributed_debug_config& flags = judge_.config;
    std::string all = detail::text(
        {sizeof(detail::ranks::head), " ", check_every_, " ", replica_slots_, " ", shard_slots_,
         " ", flags.enable_communication_monitoring, flags.enable_fault_detection,
         flags.enable_gradient_sync_monitoring, flags.enable_load_balancing_analysis});
    for (const run_fact& each : facts_) {
      detail::append(all, {each.key, detail::quoted{each.value}});
    }
    return detail::ranks::stable_hash(all);
  }

  detail::ranks::tally tally_;
  detail::ranks::judge judge_;
  detail::ranks::exchange box_;
  std::uint64_t check_every_;
  std::uint32_t replica_slots_;
  std::uint32_t shard_slots_;
  std::vector<run_fact> facts_;
  bool evaluated_ = false; // in the step that has just ended
  bool noticed_ = false;
  bool stopping_ = false; // all the ranks have agreed to
};

} // namespace tensorvigil
