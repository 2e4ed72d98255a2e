#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <tensorvigil/analyze/kernel_profile/pace_judge.hpp>

namespace tensorvigil::detail::kernels {

/// Says where a working run could be faster, at most `max_optimization_suggestions` times.
class adviser {
public:
  void run(recorder& books, reporter& report) {
    judge_waits(books, report, true);
    judge_waits(books, report, false);
    if (books.settings.config.enable_launch_config_optimization) {
      judge_tiny_ops(books, report);
    }
    judge_chains(books, report);
    judge_rates(books, report);
  }

  /// For want of room.
  [[nodiscard]] std::size_t withheld() const noexcept {
    return withheld_;
  }

private:
  static constexpr std::uint64_t least_swarm = 100; // ops a step

  finding_id advise(const recorder& books, reporter& report, const finding& found) {
    const bool room = given_ < books.settings.config.max_optimization_suggestions;
    ++(room ? given_ : withheld_);
    return room ? report.raise(found) : 0;
  }

  void judge_waits(const recorder& books, reporter& report, bool input) {
    const round_tally& round = books.round;
    const double share = (input ? round.input : round.synchronization).share_of(round.nanoseconds);
    streak& seen = input ? input_ : synchronization_;
    seen.note(share >= books.settings.notable());
    // If the wait has made the steps slower, their finding says so, and is the more severe.
    if (!seen.is_news() || verdict_is_pending(books)) {
      return;
    }
    const row* longest = nullptr;
    for (const row& each : books.table.rows) {
      if (each.kind == row_kind::wait && is_input(each) == input &&
          (longest == nullptr || each.times.total() > longest->times.total())) {
        longest = &each;
      }
    }
    if (longest != nullptr && !still_holds(books.table.rows, longest->cause)) {
      advise(books, report, describe_wait(*longest, input, share));
    }
    seen.reported = true;
  }

  void judge_tiny_ops(const recorder& books, reporter& report) {
    const round_tally& round = books.round;
    const bool on_device = round.tiny[1].nanoseconds > round.tiny[0].nanoseconds;
    const tiny_ops& tiny = round.tiny[on_device ? 1 : 0];
    tiny_.note(tiny.calls >= least_swarm * round.steps && round.nanoseconds > 0 &&
               tiny.nanoseconds > books.settings.notable() * tiny.all_ops &&
               tiny.nanoseconds >= books.settings.least_gain() * round.nanoseconds);
    if (tiny_.is_news()) {
      advise(books, report, describe_tiny(tiny, round, on_device));
      tiny_.reported = true;
    }
  }

  void judge_chains(const recorder& books, reporter& report) {
    const chain_total* best = nullptr;
    double time = 0;
    double bytes = 0;
    for (const auto& [hash, each] : books.chains) {
      // The time of tiny ops does not go to memory.
      if (each.times.median() <
          1e9 * books.settings.tiny_op_seconds * static_cast<double>(each.length)) {
        continue;
      }
      time += each.nanoseconds_saved();
      bytes += each.saved;
      best = best == nullptr || each.nanoseconds_saved() > best->nanoseconds_saved() ? &each : best;
    }
    const double share = books.steps.total() > 0 ? time / books.steps.total() : 0;
    fusion_.note(share > 0 && share >= books.settings.least_gain());
    if (fusion_.is_news() && best != nullptr) {
      advise(books, report,
             describe_fusion(*best, share, bytes / static_cast<double>(books.steps.count())));
      fusion_.reported = true;
    }
  }

  /// A tiny op is far from any peak by its fixed cost alone.
  void judge_rates(recorder& books, reporter& report) {
    const rules& settings = books.settings;
    for (row& each : books.table.rows) {
      const std::optional<series::window>& now = each.steady.latest;
      if (each.work && each.work->can_reach_peak && now && now->round == books.rounds) {
        const machine_peaks& peaks = settings.peaks_of(each.key.device);
        const std::optional<double> least = each.work->least_seconds(peaks);
        const double seconds = now->lower_quartile / 1e9;
        const bool wanted =
            settings.config.enable_memory_access_optimization || !each.work->memory_bound(peaks);
        // With one peak, only an op that the other could not bind is judged.
        const bool bounded = peaks.bytes_per_second &&
                             (peaks.flops_per_second || each.work->flops <= each.work->bytes);
        each.far_from_peak.note(wanted && bounded && least &&
                                seconds >= 10 * settings.tiny_op_seconds &&
                                *least < settings.slow_share_of_peak * seconds);
      }
    }
    const auto share = [](const row& op) {
      return op.steady.latest ? op.steady.latest->median * op.steady.latest->rate : 0;
    };
    raise_by_type(
        books.table.rows, &row::far_from_peak, settings.least_gain(), severity::low, report, share,
        [&](const op_group& ops) {
          const bool again = std::ranges::any_of(books.table.rows, [&](const row& each) {
            return each.far_from_peak.reported && each.key.type == ops.worst->key.type;
          });
          return again ? 0
                       : advise(books, report,
                                describe_slow_op(ops, settings.peaks_of(ops.worst->key.device)));
        });
  }

  streak input_;
  streak synchronization_;
  streak tiny_;
  streak fusion_;
  std::size_t given_ = 0;
  std::size_t withheld_ = 0;
};

} // namespace tensorvigil::detail::kernels
