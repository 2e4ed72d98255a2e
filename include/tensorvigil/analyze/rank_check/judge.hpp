#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tensorvigil/analyze/rank_check/result.hpp>
#include <tensorvigil/analyze/rank_check/tally.hpp>
#include <tensorvigil/analyze/rank_check/wording.hpp>
#include <tensorvigil/config/unread.hpp>

namespace tensorvigil::detail::ranks {

/// Finds what is wrong in the merged record of each check. Whether it raises anything depends on
/// those records alone, so the judges of all the ranks agree on that without a word.
class judge {
public:
  explicit judge(const rank_check& settings)
      : config(settings.config), tolerance_(settings.drift_tolerance) {}

  /// `names` is the tally of any rank that took part.
  std::vector<finding> hear(const record& all, const tally& names) {
    const head& top = all.head;
    std::vector<finding> found;
    ranks_ = std::max(ranks_, top.ranks);
    checks_ += top.step.low.count != 0 ? 1 : 0;
    timed_ = timed_ || top.timed != 0;
    if (config.enable_communication_monitoring && !top.step.agreed() &&
        !std::exchange(out_of_step_, true)) {
      found.push_back(describe_steps(top.step));
    }
    ++turn;
    drifted_ = drifted_ && top.resumes == 0;
    const bool faulty = top.fault.ranks != 0;
    const bool persists = std::exchange(faulty_, faulty) && top.fresh_starts == 0;
    if (faulty && !persists && config.enable_fault_detection) {
      found.push_back(describe_fault(top.fault, top.ranks));
    }
    if (config.enable_gradient_sync_monitoring && top.ranks > 1) {
      compare_replicas(all, names, found);
    }
    if (config.enable_load_balancing_analysis && top.slow.ranks != 0 &&
        stragglers_.size() < max_stragglers && stragglers_.insert(top.slow.rank).second) {
      found.push_back(describe_straggler(top.slow));
    }
    keep_times(top.times);
    keep_shards(all, names);
    return found;
  }

  [[nodiscard]] rank_result result() const {
    rank_result out{.ranks = ranks_, .checks = checks_, .comparisons = comparisons_};
    if (comparisons_ != 0) {
      out.largest_drift = largest_drift_;
    } else if (config.enable_gradient_sync_monitoring && checks_ != 0 && ranks_ > 1) {
      out.notes.emplace_back("No replicas were compared. That takes a parameter that every rank "
                             "probes, and a trace without statistics_only.");
    }
    if (laps_ != 0 && config.enable_distributed_profiling) {
      out.times = {times_.busy / laps_, times_.slowest / laps_, times_.waiting / laps_};
    }
    if (!timed_ && checks_ != 0 && ranks_ > 1) {
      out.notes.emplace_back(
          "No collective was timed. Call time_collective around each, or the wait "
          "for a straggler counts as work, and hides it.");
    }
    if (unlike) {
      out.notes.emplace_back(unlike_note);
    }
    note_unread(config, out.notes);
    for (const auto& [key, whole] : shards_) {
      out.sharded.push_back({key.first, key.second, whole.first, whole.second.expand()});
    }
    return out;
  }

  distributed_debug_config config;
  std::uint32_t world = 0; ///< the ranks of the job
  std::uint64_t turn = 0;  ///< of the next check
  bool unlike = false;     ///< the ranks' slots have been of different tensors

  static constexpr auto unlike_note =
      "The ranks probed different tensors, or in another order. From the first that differs, they "
      "are not compared or merged.";

private:
  static constexpr std::size_t max_stragglers = 16;

  /// Whether a slot is of one tensor, from every rank.
  bool is_whole(const spread<std::uint32_t>& identity, std::uint32_t ranks) noexcept {
    unlike = unlike || !identity.agreed();
    return identity.agreed_by(ranks);
  }

  /// Replicas that have parted stay apart, so it is raised once until the job resumes.
  void compare_replicas(const record& all, const tally& names, std::vector<finding>& found) {
    drift worst{.from_the_start = comparisons_ == 0};
    for (std::size_t slot = 0; slot < all.replicas.size(); ++slot) {
      const auto& [identity, by_moments, by_sketch, norm, sketches] = all.replicas[slot];
      const spread<double>& values = sketches == all.head.ranks ? by_sketch : by_moments;
      if (!is_whole(identity, all.head.ranks)) {
        continue;
      }
      const double size = norm > 0 ? (values.high.value - values.low.value) / norm : 0;
      ++worst.compared;
      worst.drifting += size > tolerance_ ? 1 : 0;
      if (size > worst.size) {
        worst.name = names.replicas.of_slot(slot).name;
        worst.values = values;
        worst.size = size;
      }
    }
    comparisons_ += worst.compared;
    if (worst.drifting != 0 && !std::exchange(drifted_, true)) {
      found.push_back(describe_drift(worst));
    }
    largest_drift_ = std::max(largest_drift_, worst.size);
  }

  void keep_times(const pace& lap) noexcept {
    if (lap.ranks != 0) {
      const double each = 1e-9 / static_cast<double>(lap.ranks);
      times_.busy += each * static_cast<double>(lap.busy);
      times_.waiting += each * static_cast<double>(lap.waiting);
      times_.slowest += 1e-9 * static_cast<double>(lap.longest);
      ++laps_;
    }
  }

  /// A part of a tensor must not pass for the whole, so no rank may be missing.
  void keep_shards(const record& all, const tally& names) {
    for (std::size_t slot = 0; slot < all.shards.size(); ++slot) {
      if (all.head.ranks == world && is_whole(all.shards[slot].identity, world)) {
        const auto& tensor = names.shards.of_slot(slot);
        shards_[{tensor.name, tensor.role}] = {all.head.step.low.value, all.shards[slot]};
      }
    }
  }

  double tolerance_;
  std::uint32_t ranks_ = 0;
  std::uint64_t checks_ = 0;
  std::uint64_t comparisons_ = 0;
  double largest_drift_ = 0;
  double laps_ = 0;
  rank_times times_; // sums
  std::set<std::uint32_t> stragglers_;
  std::map<std::pair<std::string, role>, std::pair<std::uint64_t, shard>> shards_;
  bool faulty_ = false; // in the check before
  bool out_of_step_ = false;
  bool timed_ = false;
  bool drifted_ = false;
};

} // namespace tensorvigil::detail::ranks
