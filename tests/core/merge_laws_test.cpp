#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/cuda/tally.hpp>
#include <tensorvigil/core/hints.hpp>
#include <tensorvigil/core/statistics.hpp>

#include "stat/scans.hpp"
#include "support/merge_orders.hpp"

namespace {

/// The records of a matrix that is cut between rows at random places. Parts may be empty.
std::vector<tv::statistics> parts_of(const oracle::tensor& matrix, oracle::random_source& random) {
  const std::int64_t width = matrix.shape[1];
  std::vector<tv::statistics> parts;
  for (std::int64_t row = 0; row < matrix.shape[0];) {
    const std::int64_t rows = random.between(0, matrix.shape[0] - row);
    const tv::view part(matrix.part(row * width, 1).data(), matrix.type, {rows, width});
    parts.push_back(scans::scan(tv::need::everything, part));
    row += rows;
  }
  return parts;
}

oracle::tensor random_matrix(int trial, oracle::random_source& random) {
  const std::int64_t width = random.between(1, 9);
  auto matrix = oracle::zeros(static_cast<tv::dtype>(trial % oracle::dtype_count),
                              {random.between(1, 60), width}, {width, 1});
  oracle::fill(matrix, random);
  return matrix;
}

std::vector<std::array<std::uint64_t, 3>> bins_of(const tv::histogram& values) {
  std::vector<std::array<std::uint64_t, 3>> bins;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (const tv::histogram::bin each = values[i]; each.count != 0) {
      bins.push_back({std::bit_cast<std::uint64_t>(each.low),
                      std::bit_cast<std::uint64_t>(each.high), each.count});
    }
  }
  return bins;
}

} // namespace

TEST_CASE("statistics merge in any grouping, and but for positions in any order", "[merge]") {
  oracle::random_source random(1);
  for (int trial = 0; trial < 8 * oracle::dtype_count; ++trial) {
    const oracle::tensor matrix = random_matrix(trial, random);
    const oracle::reference truth = oracle::reference_of(matrix);
    const tv::statistics whole = scans::scan(tv::need::everything, matrix.view());
    const std::vector<tv::statistics> parts = parts_of(matrix, random);
    CAPTURE(trial, matrix.description());

    const tv::statistics in_order = oracle::merged_anyhow(parts, random);
    CHECK(scans::disagreements(in_order, truth) == no_faults);
    CHECK((bins_of(in_order.distribution) == bins_of(whole.distribution)));

    tv::statistics mixed = oracle::merged_anyhow(oracle::shuffled(parts, random), random);
    mixed.non_finite.nan.first = truth.first[0];
    mixed.non_finite.positive_infinity.first = truth.first[1];
    mixed.non_finite.negative_infinity.first = truth.first[2];
    CHECK(scans::disagreements(mixed, truth) == no_faults);
    CHECK((bins_of(mixed.distribution) == bins_of(whole.distribution)));
  }
}

TEST_CASE("the sums of channels and of sketches merge in any order", "[merge]") {
  oracle::random_source random(2);
  for (int trial = 0; trial < 30; ++trial) {
    std::array<tv::channel_sums, 3> channels;
    oracle::tensor matrix = oracle::row(tv::dtype::f32, 150, [&](std::int64_t position) {
      const auto value = static_cast<double>(random.between(-9, 9)); // so that sums are exact
      tv::channel_sums& sums = channels[static_cast<std::size_t>(position % 3)];
      sums = {sums.values + value, sums.squares + value * value};
      return static_cast<long double>(value);
    });
    matrix.shape = {50, 3};
    matrix.strides = {3, 1};
    const std::vector<tv::statistics> parts = parts_of(matrix, random);
    const tv::statistics all = oracle::merged_anyhow(oracle::shuffled(parts, random), random);
    CAPTURE(trial);
    for (std::size_t i = 0; i < channels.size(); ++i) {
      CHECK(all.channel_moments.at(i).values == channels[i].values);
      CHECK(all.channel_moments.at(i).squares == channels[i].squares);
    }
    tv::sketch expected;
    for (const tv::statistics& part : parts) {
      for (std::size_t i = 0; part.sketch && i < tv::sketch::size; ++i) {
        expected.sums[i] += part.sketch->sums[i];
      }
    }
    REQUIRE(all.sketch);
    CHECK(all.sketch->distance(expected) == 0);
  }
}

TEST_CASE("a device's tallies merge in any order, positions included", "[merge]") {
  oracle::random_source random(3);
  for (int trial = 0; trial < 8 * oracle::dtype_count; ++trial) {
    const oracle::tensor matrix = random_matrix(trial, random);
    std::vector<tv::detail::gpu::tally> tallies;
    std::uint64_t count = 0;
    for (const tv::statistics& part : parts_of(matrix, random)) {
      tallies.push_back(
          {{}, part.zeros, part.subnormals, part.range.value_or(tv::value_range{}), part.sums});
      tallies.back().non_finite.merge(part.non_finite, count);
      count += part.count;
    }
    tv::statistics all;
    oracle::merged_anyhow(oracle::shuffled(tallies, random), random)
        .copy_to(all, count, tv::need::cheap);
    CAPTURE(trial, matrix.description());
    CHECK(scans::disagreements(all, oracle::reference_of(matrix), tv::need::cheap) == no_faults);
  }
}

TEST_CASE("sets of axes merge into their union", "[merge]") {
  oracle::random_source random(4);
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<int> given(5);
    std::ranges::generate(given, [&] { return static_cast<int>(random.between(-8, 7)); });
    const std::vector<tv::axis_set> parts(given.begin(), given.end());
    const tv::axis_set all = oracle::merged_anyhow(parts, random);
    for (int axis = -8; axis < 8; ++axis) {
      CHECK(all.lists(axis) == (std::ranges::count(given, axis) != 0));
    }
  }
}
