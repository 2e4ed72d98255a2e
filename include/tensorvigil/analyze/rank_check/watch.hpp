#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/state.hpp>
#include <tensorvigil/core/step_hook.hpp>
#include <tensorvigil/probe.hpp>

namespace tensorvigil {

/// How far a `rank_group`'s all-reduce has come.
struct rank_progress {
  bool done = false;
  std::string failure = {}; ///< why it never will be
};

/// Runs the collectives of one rank's checks.
template <class Group>
class detail::ranks::watch final : public step_agreement {
public:
  watch(probe debug, rank_check::state& state, Group group)
      : debug_(debug), state_(state), group_(std::move(group)) {
    join();
    debug_.add_agreement(*this);
  }

  watch(const watch&) = delete;
  watch& operator=(const watch&) = delete;

  ~watch() override {
    debug_.remove_agreement(*this);
  }

  verdict check() {
    checked_ = true;
    const bool alarm = is_due() && run_check(early_round, debug_.status().stop);
    return {stop(), alarm};
  }

  /// One rank may evaluate alone, so a step of that phase is none of the job's.
  verdict agree(verdict own) override {
    if (state_.evaluated_) {
      return {stop(), own.alarm};
    }
    const bool due = !std::exchange(checked_, false) && is_due();
    ++steps_;
    const bool alarm = (due && run_check(check_round, own.stop)) || own.alarm;
    return {stop(), alarm};
  }

private:
  [[nodiscard]] bool stop() const {
    return joined_ ? state_.stopping_ : debug_.status().stop;
  }

  /// Counted here, since `set_step` on one rank alone must not leave the others waiting.
  [[nodiscard]] bool is_due() const noexcept {
    return joined_ && (steps_ + 1) % state_.check_every_ == 0;
  }

  /// It takes two rounds, so that a trace has the job's name before its rank can be lost.
  void join() {
    const auto rank = static_cast<std::uint32_t>(group_.rank());
    state_.tally_.rank = rank;
    state_.judge_.world = static_cast<std::uint32_t>(group_.size());
    debug_.run_info("rank", rank);
    debug_.run_info("world_size", group_.size());
    for (const run_fact& each : state_.facts_) {
      debug_.run_info(each.key, each.value);
    }
    if (!state_.judge_.config.enable_gradient_sync_monitoring) {
      debug_.run_info("replicated", "");
    }
    const head named = gather(join_round, {.began = spread<std::uint64_t>::of(wall_clock(), rank)});
    if (!joined_) {
      return;
    }
    debug_.run_info("job", named.began.low.value);
    const auto terms =
        gather(join_round, {.terms = spread<std::uint32_t>::of(state_.terms(), rank)}).terms;
    if (joined_ && !terms.agreed()) {
      give_up(text({"rank ", terms.rarer().rank, " has other settings than rank ",
                    terms.commoner().rank}),
              "Give rank_check the same settings and configuration on every rank.");
      leave();
    }
  }

  /// Whether it raised anything.
  bool run_check(std::string_view round, bool stop) {
    exchange& box = state_.box_;
    enter(round);
    box.current.head.stops = stop ? 1 : 0;
    reduce(box.current, state_.replica_slots_, state_.shard_slots_);
    box.merged = joined_;
    const verdict own = leave();
    std::uint32_t stops = box.current.head.stops;
    // The ranks may have bound different actions to what all of them have just raised.
    if (joined_ && box.raised && stops == 0) {
      stops = gather(stop_round, {.stops = own.stop ? 1U : 0U}).stops;
    }
    state_.stopping_ = stops != 0;
    return own.alarm;
  }

  head gather(std::string_view round, const head& own) {
    record all{own};
    enter(round);
    reduce(all, 0, 0);
    leave();
    return all.head;
  }

  void enter(std::string_view round) {
    debug_.collective({own_collective, round});
    since_ = steady_clock();
  }

  /// Reports the wait, which has the state raise what there is.
  verdict leave() {
    const std::uint64_t now = steady_clock();
    return debug_.activity({.kind = activity_kind::collective,
                            .name = own_collective,
                            .nanoseconds = now - std::exchange(since_, now),
                            .ended = now});
  }

  void reduce(record& own, std::uint32_t replica_slots, std::uint32_t shard_slots) {
    own.pack(replica_slots, shard_slots, bytes_);
    const distributed_debug_config& config = state_.judge_.config;
    const std::uint64_t timeout = config.communication_timeout_secs;
    bool patient = config.enable_fault_detection && timeout != 0;
    rank_progress now = group_.start(std::span<const std::byte>(bytes_));
    // The wait is never left: a rank that is merely late would go on without the others.
    for (; !now.done && now.failure.empty(); now = group_.poll()) {
      if (patient && (steady_clock() - since_) / 1'000'000'000 >= timeout) {
        patient = false;
        log(text({"Rank ", group_.rank(), " has waited ", timeout,
                  " s for the others, and goes on waiting. If the job hangs, `tensorvigil summary` "
                  "on all the ranks' traces names the cause."}));
      }
    }
    joined_ = now.done && std::span<const std::byte>(group_.merged()).size() == bytes_.size();
    if (joined_) {
      own.unpack(group_.merged());
    } else {
      give_up(now.done ? "the merged record has another size" : now.failure,
              "If the other ranks did not fail too, they wait for this one: end the job.");
    }
  }

  void log(std::string_view message) const {
    access::stream(debug_).control({.what = command::verb::log, .text = message});
  }

  void give_up(const std::string& why, const char* advice) {
    joined_ = false;
    finding found = about_rank("rank_check_failed", severity::high, state_.tally_.rank);
    found.message = text({"is not compared from here on: ", why, "."});
    found.advice = advice;
    state_.box_.troubles.push_back(std::move(found));
  }

  probe debug_;
  rank_check::state& state_;
  Group group_;
  std::vector<std::byte> bytes_;
  std::uint64_t since_ = 0;
  std::uint64_t steps_ = 0;
  bool joined_ = false;
  bool checked_ = false; // in this step
};

} // namespace tensorvigil
