#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/analyze/behavior_analysis/unit_counts.hpp>
#include <tensorvigil/analyze/kernel_profile/time_histogram.hpp>
#include <tensorvigil/analyze/rank_check/record.hpp>

#include "support/merge_orders.hpp"

namespace ranks = tv::detail::ranks;

namespace {

using records = std::vector<ranks::record>;

/// Figures are from so few values that ties are common.
ranks::record random_record(std::uint32_t rank, oracle::random_source& random) {
  const auto few = [&](std::uint32_t values) {
    return static_cast<std::uint32_t>(random.bits() % values);
  };
  const auto word = [&] { return ranks::spread<std::uint32_t>::of(few(3), rank); };
  const auto figure = [&] { return ranks::spread<double>::of(few(3) - 1.0, rank); };
  ranks::record made{{.ranks = 1,
                      .stops = few(2),
                      .timed = few(2),
                      .fresh_starts = few(2),
                      .resumes = few(2),
                      .terms = word(),
                      .began = ranks::spread<std::uint64_t>::of(few(3), rank),
                      .step = ranks::spread<std::uint64_t>::of(few(3), rank),
                      .times = ranks::pace::of(std::uint64_t{1} << few(40), few(1000))}};
  if (few(2) == 0) {
    made.head.fault = {few(2), few(2), few(2), few(2), rank, 1, 1, few(1000)};
    made.head.fault.program = word();
  }
  if (few(2) == 0) {
    made.head.slow = {.busy = 1U + few(3), .median = few(1000), .rank = rank, .ranks = 1};
  }
  if (few(4) != 0) {
    made.replicas = {{word(), figure(), figure(), few(1000) / 8.0, few(2)}};
  }
  if (few(4) != 0) {
    const double value = few(5) - 2.0; // and a NaN, perhaps
    const std::uint32_t nans = few(2);
    made.shards = {{.identity = word(),
                    .count = 1U + nans,
                    .non_finite = {{nans}},
                    .zeros = value == 0 ? 1U : 0U,
                    .range = tv::value_range{value, value},
                    .sums = {.count = 1, .mean = value, .abs_sum = std::abs(value)},
                    .measured = tv::need::cheap}};
  }
  return made;
}

/// The first slot of a list, which is empty if a rank has not filled it.
template <class Slot>
Slot first_of(const std::vector<Slot>& slots) {
  return slots.empty() ? Slot{} : slots.front();
}

using figure_of = double (*)(const ranks::record&);

double total(const records& each, figure_of figure) {
  double sum = 0;
  for (const ranks::record& one : each) {
    sum += figure(one);
  }
  return sum;
}

void check_sums(const ranks::record& all, const records& each) {
  using record = const ranks::record&;
  const figure_of sums[] = {
      [](record one) -> double { return one.head.ranks; },
      [](record one) -> double { return one.head.stops; },
      [](record one) -> double { return one.head.timed; },
      [](record one) -> double { return one.head.fresh_starts; },
      [](record one) -> double { return one.head.resumes; },
      [](record one) -> double { return one.head.fault.ranks; },
      [](record one) -> double { return one.head.slow.ranks; },
      [](record one) -> double { return one.head.times.bins[80]; },
      [](record one) { return static_cast<double>(one.head.times.busy); },
      [](record one) { return static_cast<double>(one.head.times.waiting); },
      [](record one) { return static_cast<double>(one.head.times.ranks); },
      [](record one) -> double { return first_of(one.replicas).sketches; },
      [](record one) { return static_cast<double>(first_of(one.shards).count); },
      [](record one) { return static_cast<double>(first_of(one.shards).zeros); },
      [](record one) { return static_cast<double>(first_of(one.shards).non_finite.total()); },
      [](record one) { return first_of(one.shards).sums.abs_sum; },
      [](record one) { // of the values, and then of their squares
        const tv::moments values = first_of(one.shards).sums;
        return values.count * values.mean;
      },
      [](record one) {
        const tv::moments values = first_of(one.shards).sums;
        return values.m2 + values.count * values.mean * values.mean;
      }};
  for (const figure_of& figure : sums) {
    CAPTURE(&figure - sums);
    CHECK(std::abs(figure(all) - total(each, figure)) < 1e-9);
  }
}

void check_maxima(const ranks::record& all, const records& each) {
  using record = const ranks::record&;
  static constexpr tv::value_range none{9, -9};
  const figure_of maxima[] = {
      [](record one) { return static_cast<double>(one.head.times.longest); },
      [](record one) { return first_of(one.replicas).norm; },
      [](record one) { return first_of(one.shards).range.value_or(none).max; },
      [](record one) { return -first_of(one.shards).range.value_or(none).min; }};
  for (const figure_of& figure : maxima) {
    CAPTURE(&figure - maxima);
    CHECK(figure(all) == figure(std::ranges::max(each, {}, figure)));
  }
}

/// The ranks that hold the least and the greatest value are found by listing all the holders.
void check_spread(const ranks::record& all, const records& each, const auto& spread_of) {
  std::map<double, std::set<std::uint32_t>> holders;
  for (const ranks::record& one : each) {
    if (const auto own = spread_of(one).low; own.count != 0) {
      holders[static_cast<double>(own.value)].insert(own.rank);
    }
  }
  const auto agrees = [](const auto& end, const auto& held) {
    return static_cast<double>(end.value) == held.first && end.rank == *held.second.begin() &&
           end.count == held.second.size();
  };
  const auto found = spread_of(all);
  CHECK((holders.empty() ? found.low.count == 0 : agrees(found.low, *holders.begin())));
  CHECK((holders.empty() ? found.high.count == 0 : agrees(found.high, *holders.rbegin())));
}

void check_culprits(const ranks::head& all, const records& each) {
  const auto place = [](const ranks::record& one) {
    return std::tuple(one.head.fault.ranks == 0, one.head.fault.place());
  };
  const ranks::record first = std::ranges::min(each, {}, place); // of equals, the lowest rank
  CHECK(all.fault.rank == first.head.fault.rank);
  CHECK(all.fault.nans == first.head.fault.nans);
  CHECK(all.fault.tied == first.head.fault.ranks * std::ranges::count(each, place(first), place));

  const ranks::record slowest =
      std::ranges::max(each, {}, [](const ranks::record& one) { return one.head.slow.busy; });
  CHECK(all.slow.rank == slowest.head.slow.rank);
  CHECK(all.slow.median == slowest.head.slow.median);
}

void check_merged(const ranks::record& all, const records& each) {
  using record = const ranks::record&;
  check_sums(all, each);
  check_maxima(all, each);
  check_culprits(all.head, each);
  check_spread(all, each, [](record one) { return one.head.terms; });
  check_spread(all, each, [](record one) { return one.head.began; });
  check_spread(all, each, [](record one) { return one.head.step; });
  check_spread(all, each, [](record one) { return one.head.fault.program; });
  check_spread(all, each, [](record one) { return first_of(one.replicas).identity; });
  check_spread(all, each, [](record one) { return first_of(one.replicas).by_moments; });
  check_spread(all, each, [](record one) { return first_of(one.replicas).by_sketch; });
  check_spread(all, each, [](record one) { return first_of(one.shards).identity; });
}

/// As an all-reduce does it.
void merge_as_bytes(ranks::record& into, const ranks::record& from) {
  std::vector<std::byte> ours;
  std::vector<std::byte> theirs;
  into.pack(2, 3, ours);
  ranks::record(from).pack(2, 3, theirs);
  tv::merge_rank_records(theirs, ours);
  into.unpack(ours);
}

} // namespace

TEST_CASE("every part of the ranks' records merges in any order, also as bytes", "[merge]") {
  oracle::random_source random(1);
  for (std::uint32_t trial = 0; trial < 60; ++trial) {
    records each;
    for (std::uint32_t rank = 0; rank <= trial % 20; ++rank) {
      each.push_back(random_record(rank, random));
    }
    CAPTURE(trial);
    check_merged(oracle::merged_anyhow(oracle::shuffled(each, random), random), each);
    check_merged(oracle::merged_anyhow(oracle::shuffled(each, random), random, {}, merge_as_bytes),
                 each);
  }
}

TEST_CASE("histograms of times merge in any order into that of all the times", "[merge]") {
  oracle::random_source random(2);
  for (int trial = 0; trial < 30; ++trial) {
    tv::detail::kernels::time_histogram whole;
    std::vector<tv::detail::kernels::time_histogram> parts(6);
    for (std::int64_t left = random.between(0, 40); left > 0; --left) {
      const std::uint64_t time = random.bits() >> 24U >> (random.bits() % 40);
      whole.add(time);
      parts[oracle::index_below(parts.size(), random)].add(time);
    }
    const auto all = oracle::merged_anyhow(parts, random);
    CAPTURE(trial);
    CHECK(all.count() == whole.count());
    CHECK(all.total() == whole.total());
    CHECK(all.max() == whole.max());
    for (int percent = 1; percent <= 100; percent += 3) {
      CHECK(all.quantile(percent / 100.0) == whole.quantile(percent / 100.0));
    }
  }
}

TEST_CASE("a layer's counts merge in any order into those of all its probes", "[merge]") {
  oracle::random_source random(3);
  const tv::run_state run;
  const tv::tensor_layout layout;
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<tv::detail::behavior::unit_counts> probes;
    std::set<tv::activation_kind> kinds;
    double sum = 0;
    double active = 0;
    for (int probe = 0; probe <= trial % 8; ++probe) { // of one unit, with one value
      const auto value = static_cast<double>(random.between(0, 3));
      const std::uint64_t idle = value == 0 ? 1 : 0;
      const tv::statistics stats{.count = 1,
                                 .channels = {{.zero = idle, .low = idle}},
                                 .channel_moments = {{value, value * value}}};
      const tv::hints hint{.kind = random.between(0, 5) == 0 ? tv::activation_kind::linear
                                                             : tv::activation_kind::relu};
      probes.emplace_back(tv::tensor_event{{}, run, layout, hint, stats});
      kinds.insert(hint.kind);
      sum += value;
      active += value == 0 ? 0 : 1;
    }
    const tv::layer_behavior all =
        oracle::merged_anyhow(oracle::shuffled(probes, random), random).describe({}, 10);
    const auto count = static_cast<double>(probes.size());
    CAPTURE(trial);
    CHECK(all.values == probes.size());
    CHECK(all.kind == (kinds.size() == 1 ? *kinds.begin() : tv::activation_kind::unknown));
    CHECK(all.units.at(0).mean == sum / count);
    CHECK(std::abs(all.units.at(0).active_share.value_or(-1) - active / count) < 1e-12);
  }
}
