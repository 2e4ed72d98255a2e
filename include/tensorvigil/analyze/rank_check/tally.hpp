#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tensorvigil/analyze/rank_check/record.hpp>
#include <tensorvigil/analyze/rank_check/roster.hpp>
#include <tensorvigil/analyze/rank_check/settings.hpp>
#include <tensorvigil/analyze/rank_check/stopwatch.hpp>
#include <tensorvigil/core/event.hpp>
#include <tensorvigil/core/pattern.hpp>

namespace tensorvigil::detail::ranks {

/// Turns one rank's events, live or recorded, into its record for each check. Requests have steps
/// of their own, and take no part.
class tally {
public:
  explicit tally(const rank_check& settings)
      : times(settings.straggler_factor, settings.straggler_seconds), sharded_(settings.sharded),
        replicated_(settings.replicated), max_replicated_(settings.max_replicated),
        max_sharded_(settings.max_sharded) {}

  void add(const tensor_event& event) {
    if (event.run.scope) {
      return;
    }
    if (event.faulty()) {
      const bool scaled = event.site.role == role::gradient && event.run.loss_scale;
      note(scaled ? held_ : fault_, event.site, event.run,
           event.stats.non_finite.without(event.hints.expected));
    }
    ++probes_;
    if (!event.hints.intermediate) {
      add_shard(event);
      add_replica(event);
    }
  }

  void add(const scalar_event& event) {
    const float_class seen = classify(event.value);
    if (!event.run.scope && event.kind == scalar_kind::loss && seen > float_class::normal) {
      non_finite_counts bad;
      (seen == float_class::nan ? bad.nan : bad.positive_infinity).count = 1;
      note(fault_, event.site, event.run, bad);
    }
  }

  void add(const collective_event& event) noexcept {
    if (!event.run.scope && event.collective.name != own_collective) {
      collectives_ += event.collective.group.empty() ? 1U : 0U;
    }
  }

  void add(const activity_event& event) noexcept {
    const activity_info& done = event.activity;
    if (!event.run.scope) {
      times.add(done);
      timed_ = timed_ || (done.kind == activity_kind::collective && done.name != own_collective);
    }
  }

  /// A loss scaler overflows on purpose, and then skips the step.
  void add(const step_event& event) noexcept {
    if (event.run.scope) {
      return;
    }
    const first_fault held = std::exchange(held_, {});
    if (held.ranks != 0 && !event.skipped && (fault_.ranks == 0 || held.place() < fault_.place())) {
      fault_ = held;
    }
    probes_ = collectives_ = 0;
  }

  /// All since the last call. Every rank must give the same `turn`.
  void take(std::uint64_t turn, std::optional<std::uint64_t> now, record& out) {
    out.head = {.ranks = 1,
                .timed = timed_ ? 1U : 0U,
                .fault = std::exchange(fault_, {}),
                .slow = times.confession(rank),
                .times = times.lap(now)};
    replicas.take(turn, max_replicated_, out.replicas);
    shards.take(turn, max_sharded_, out.shards);
  }

  std::uint32_t rank = 0;
  stopwatch times;
  roster<replica> replicas;
  roster<shard> shards;

private:
  TENSORVIGIL_COLD void note(first_fault& first, const site& where, const run_state& run,
                             const non_finite_counts& bad) const noexcept {
    constexpr std::uint32_t stages[] = {0, 2, 3, 1}; // by role: the loss precedes the gradients
    if (first.ranks == 0) {
      first = {run.step,
               collectives_,
               probes_,
               stages[static_cast<int>(where.role)],
               rank,
               1,
               1,
               bad.nan.count,
               bad.total() - bad.nan.count,
               where.role};
      where.name.copy(first.site.data(), first.site.size());
    }
  }

  [[nodiscard]] bool is_sharded(std::string_view name) const noexcept {
    return !sharded_.empty() && matches(sharded_, name);
  }

  void add_shard(const tensor_event& event) {
    if (sharded_.empty()) {
      return;
    }
    if (auto* const known = shards.find(event.site, [&] { return is_sharded(event.site.name); })) {
      known->slot.identity = spread<std::uint64_t>::of(known->hash, rank);
      known->slot.assign(event.stats);
    }
  }

  void add_replica(const tensor_event& event) {
    if (event.site.role != role::parameter) {
      return;
    }
    auto* const known = replicas.find(event.site, [&] {
      return matches(replicated_, event.site.name) && !is_sharded(event.site.name);
    });
    const statistics& stats = event.stats;
    const bool blurred = event.run.statistics_only && event.run.recorded_at;
    const std::optional<double> norm = stats.l2_norm();
    if (known == nullptr || !norm || stats.non_finite.total() != 0 || blurred) {
      return;
    }
    if (const double value = projection_of(stats); is_finite(value) && is_finite(*norm)) {
      known->slot = {spread<std::uint64_t>::of(2 * known->hash + (stats.sketch ? 1 : 0), rank),
                     spread<double>::of(value, rank), *norm};
    }
  }

  /// A number that moves by about as much as the tensor does. Without a sketch, as on a device or
  /// in a step that is not sampled, it sees only a change of the mean or the deviation.
  /// The weights are unequal, or equal changes of opposite signs would cancel.
  static double projection_of(const statistics& stats) noexcept {
    if (!stats.sketch) {
      return std::sqrt(static_cast<double>(stats.count)) *
             (stats.mean().value_or(0) + 0.618 * stats.stddev().value_or(0));
    }
    double total = 0;
    double weight = 0.75;
    for (const double sum : stats.sketch->sums) {
      total += weight * sum;
      weight *= 1.008;
    }
    return total;
  }

  std::string sharded_;
  std::string replicated_;
  std::size_t max_replicated_;
  std::size_t max_sharded_;
  first_fault fault_;
  first_fault held_;
  std::uint64_t probes_ = 0; // in this step
  std::uint64_t collectives_ = 0;
  bool timed_ = false;
};

} // namespace tensorvigil::detail::ranks
