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
    debug_.set_agreement(this);
  }

  watch(const watch&) = delete;
  watch& operator=(const watch&) = delete;

  ~watch() override {
    debug_.set_agreement(nullptr);
  }

  verdict check() {
    if (std::exchange(checked_, true) || !is_due()) {
      return {joined_ ? state_.stopping_ : debug_.status().stop};
    }
    return run_check(debug_.status().stop);
  }

  verdict agree(verdict own) override {
    const bool due = !std::exchange(checked_, false) && is_due();
    ++steps_;
    const bool alarm = (due && run_check(own.stop).alarm) || own.alarm;
    return {joined_ ? state_.stopping_ : debug_.status().stop, alarm};
  }

private:
  /// Counted here, since `set_step` on one rank alone must not leave the others waiting.
  [[nodiscard]] bool is_due() const noexcept {
    return joined_ && (steps_ + 1) % state_.check_every_ == 0;
  }

  void join() {
    const auto rank = static_cast<std::uint32_t>(group_.rank());
    state_.tally_.rank = rank;
    state_.judge_.world = static_cast<std::uint32_t>(group_.size());
    debug_.run_info("rank", rank);
    debug_.run_info("world_size", group_.size());
    if (!state_.sharded_.empty()) {
      debug_.run_info("sharded", state_.sharded_);
    }
    if (state_.replicated_ != "*") {
      debug_.run_info("replicated", state_.replicated_);
    }
    record all{{.terms = spread<std::uint64_t>::of(state_.terms(), rank),
                .began = spread<std::uint64_t>::of(wall_clock(), rank)}};
    enter(join_round);
    reduce(all, 0, 0);
    if (joined_) {
      debug_.run_info("job", all.head.began.low.value);
    }
    if (joined_ && !all.head.terms.agreed()) {
      give_up(text({"rank ", all.head.terms.rarer().rank, " has other settings than rank ",
                    all.head.terms.commoner().rank}),
              "Give rank_check the same settings and configuration on every rank.");
    }
    leave();
  }

  verdict run_check(bool stop) {
    exchange& box = state_.box_;
    enter(check_round);
    box.current.head.stops = stop ? 1 : 0;
    reduce(box.current, state_.replica_slots_, state_.shard_slots_);
    box.merged = joined_;
    verdict own = leave();
    std::uint32_t stops = box.current.head.stops;

    // The ranks may have bound different actions to what all of them have just raised.
    if (joined_ && box.raised && stops == 0) {
      record all{{.stops = own.stop ? 1U : 0U}};
      enter(stop_round);
      reduce(all, 0, 0);
      leave();
      stops = all.head.stops;
    }
    state_.stopping_ = stops != 0;
    own.stop = joined_ ? state_.stopping_ : debug_.status().stop;
    return own;
  }

  void enter(std::string_view round) {
    debug_.collective({own_collective, round});
    since_ = steady_clock();
  }

  /// Reports the wait so far, which has the state raise what there is.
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
    bool patient = config.enable_fault_detection && config.communication_timeout_secs != 0;
    joined_ = false; // and so it stays if an action throws, with the collective under way
    rank_progress now = group_.start(std::span<const std::byte>(bytes_));
    for (; !now.done && now.failure.empty(); now = group_.poll()) {
      if (patient &&
          (steady_clock() - since_) / 1'000'000'000 >= config.communication_timeout_secs) {
        patient = false;
        if (complain_of_wait(config.communication_timeout_secs)) {
          return;
        }
      }
    }
    if (now.done && std::span<const std::byte>(group_.merged()).size() == bytes_.size()) {
      own.unpack(group_.merged());
      joined_ = true;
    } else {
      give_up(now.done ? "the merged record has another size" : now.failure,
              "Each rank now goes by its own findings. Their traces can still be merged.");
    }
  }

  /// Whether an action has asked to stop for it. If not, the wait goes on, as a rank may only be
  /// writing a checkpoint.
  bool complain_of_wait(std::uint64_t seconds) {
    const bool stopped_before = debug_.status().stop;
    finding& found = state_.box_.troubles.emplace_back(
        finding{.kind = "rank_timeout", .site = "ranks", .role = role::scalar});
    found.message = text({"have not all come to this check after ", seconds, " s."});
    found.advice =
        "`tensorvigil summary` on all the ranks' traces names the one that is missing. If "
        "it is meant to take so long, raise communication_timeout_secs.";
    found.add_evidence("seconds", static_cast<double>(seconds));
    return leave().stop && !stopped_before;
  }

  void give_up(const std::string& why, const char* advice) {
    joined_ = false;
    state_.box_.troubles.push_back({.kind = "rank_check_failed",
                                    .severity = severity::high,
                                    .site = "ranks",
                                    .role = role::scalar,
                                    .message = text({"are not compared from here on: ", why, "."}),
                                    .advice = advice});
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
