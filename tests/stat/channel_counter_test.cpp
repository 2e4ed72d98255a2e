#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include "stat/scans.hpp"

namespace {

using enum tv::dtype;

/// [outer, channels, run]. Runs are single, short, a round with or without a rest, and longer than
/// what the scan takes at a time; so are rows.
struct geometry {
  std::int64_t outer, channels, run;
};
constexpr geometry geometries[] = {{70, 3, 1},   {9, 37, 1},   {67, 1003, 1}, {2, 9001, 1},
                                   {3, 5, 4},    {3, 5, 9},    {3, 5, 16},    {3, 5, 49},
                                   {2, 3, 1000}, {1, 2, 35001}};

oracle::tensor tensor_of(tv::dtype type, geometry size, const auto& value) {
  oracle::tensor tensor = oracle::row(type, size.outer * size.channels * size.run, value);
  tensor.shape = {size.outer, size.channels, size.run};
  tensor.strides = {size.channels * size.run, size.run, 1};
  return tensor;
}

/// How many channels have sums that are not those of their finite values, to a double's precision.
int wrong_sums(const tv::statistics& found, const oracle::tensor& tensor) {
  struct sums {
    long double values = 0, magnitudes = 0, squares = 0;
  };
  std::vector<sums> truth(static_cast<std::size_t>(tensor.shape[1]));
  for (std::uint64_t i = 0; i < tensor.size(); ++i) {
    const long double x = oracle::decode(tensor.type, tensor.get(i)).value;
    sums& channel = truth[i / static_cast<std::uint64_t>(tensor.shape[2]) % truth.size()];
    channel = {channel.values + x, channel.magnitudes + std::abs(x), channel.squares + x * x};
  }
  int wrong = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    const tv::channel_sums& ours = found.channel_moments.at(i);
    const bool close = std::abs(ours.values - truth[i].values) <= 1e-12L * truth[i].magnitudes &&
                       std::abs(ours.squares - truth[i].squares) <= 1e-12L * truth[i].squares;
    wrong += close ? 0 : 1;
  }
  return wrong;
}

void check_channels(const oracle::tensor& tensor, const tv::channel_request& request) {
  const oracle::reference truth = oracle::reference_of(tensor, request);
  for (const tv::simd::level which : scans::supported_levels()) {
    const scans::forced_level forced(which);
    CAPTURE(tensor.description(), name_of(which), request.low, request.high);
    const tv::statistics found = scans::scan(tv::need::everything, tensor.view(), request);
    CHECK(scans::disagreements(found, truth) == no_faults);
    CHECK(wrong_sums(found, tensor) == 0);
  }
}

} // namespace

TEST_CASE("channels are right in every geometry", "[channels]") {
  oracle::random_source random(11);
  const auto value = [&](std::int64_t) { return random.between(0, 3) == 0 ? 0 : random.bell(); };
  for (const tv::dtype type : {f32, f16, bf16, f64}) {
    for (const geometry size : geometries) {
      check_channels(tensor_of(type, size, value), {1, -0.5, 0.5});
    }
  }
}

TEST_CASE("a threshold is inclusive, and is not rounded to the dtype", "[channels]") {
  constexpr double huge = std::numeric_limits<double>::max();
  constexpr double largest = std::numeric_limits<float>::max();
  constexpr double tenth = 0.1F;
  const auto minus_zero = oracle::encode(f32, -0x1p-200L);
  const long double values[] = {0, tenth, -tenth, 1, -1, 0x1p-149L, -0x1p-149L, largest, -largest};
  const double thresholds[] = {0,      0.1,      tenth,   std::nextafter(tenth, 1),
                               1e-300, 0x1p-149, largest, huge};
  for (const geometry size : {geometry{9, 37, 1}, geometry{2, 3, 41}}) {
    oracle::tensor tensor = tensor_of(f32, size, [&](std::int64_t i) { return values[i % 9]; });
    tensor.set(0, minus_zero);
    for (const double threshold : thresholds) {
      check_channels(tensor, {1, threshold, threshold});
      check_channels(tensor, {1, -threshold, -threshold});
    }
  }
}

TEST_CASE("channel sums of tiny and huge floats neither flush nor overflow", "[channels]") {
  oracle::random_source random(12);
  for (const tv::dtype type : {f32, bf16}) {
    for (const long double scale : {1e-39L, 1e-25L, 5e37L}) {
      const auto value = [&](std::int64_t) { return scale * random.bell(); };
      check_channels(tensor_of(type, {9, 37, 1}, value), {.axis = 1});
      check_channels(tensor_of(type, {3, 5, 49}, value), {.axis = 1});
    }
  }
}

TEST_CASE("equal channels get equal sums, at any level and however they arrive", "[channels]") {
  for (const geometry size : geometries) {
    // Magnitudes far apart, so that the order of the additions shows.
    const auto value = [&](std::int64_t i) {
      const std::int64_t in_channel = i / (size.channels * size.run) * size.run + i % size.run;
      oracle::random_source random(static_cast<std::uint64_t>(in_channel));
      return std::ldexp(random.bell(), static_cast<int>(random.between(-30, 30)));
    };
    oracle::tensor tensor = tensor_of(f32, size, value);
    const tv::channel_sums first =
        scans::scan_blocks(tensor.view(), {.axis = 1}).channel_moments[0];
    // This sends some of the other channels' values another way.
    tensor.set(tensor.size() - 1, oracle::pattern_of(f32, tv::float_class::nan));

    for (const tv::simd::level which : scans::supported_levels()) {
      const scans::forced_level forced(which);
      for (const std::int64_t piece : {5, 43, 777, 1 << 20}) {
        CAPTURE(tensor.description(), name_of(which), piece);
        auto sums = scans::scan_in_pieces(tensor, piece, {.axis = 1}).channel_moments;
        sums.pop_back();
        CHECK(std::ranges::all_of(sums, [&](const tv::channel_sums& each) {
          return each.values == first.values && each.squares == first.squares;
        }));
      }
    }
  }
}

TEST_CASE("channel counters are right on every axis of every layout", "[channels]") {
  const std::vector<std::int64_t> layouts[] = {{1800, 600, 1},   {1, 5, 15},  {600, 3000, 1},
                                               {-1800, 600, -1}, {1, -5, 15}, {4000, 1300, 2},
                                               {0, 600, 1},      {3, -1, 0},  {1, 1, 1}};
  oracle::random_source random(7);
  for (const auto& strides : layouts) {
    oracle::tensor tensor = oracle::zeros(tv::dtype::f32, {5, 3, 600}, strides);
    for (std::uint64_t i = 0; i < tensor.size(); ++i) {
      // Whole numbers often equal a threshold, and both thresholds are inclusive.
      tensor.set(i, oracle::encode(tensor.type, random.between(-2, 4)));
    }
    oracle::sprinkle(tensor, random, 5);
    for (int axis = -4; axis <= 3; ++axis) {
      CAPTURE(axis);
      CHECK(scans::faults(tensor, {axis, -1, 3}) == no_faults);
    }
  }
}

TEST_CASE("an axis that is too long gets no counters, and the rest is measured", "[channels]") {
  const float one = 1;
  const auto scan = [&](std::int64_t extent) {
    return scans::scan(tv::need::everything, tv::view(&one, {extent}, {0}));
  };
  CHECK(scan(tv::max_channels).has(tv::need::channels));

  const tv::statistics refused = scan(tv::max_channels + 1);
  CHECK_FALSE(refused.has(tv::need::channels));
  CHECK(refused.channels.empty());
  CHECK(refused.mean() == 1);
}
