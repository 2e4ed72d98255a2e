#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/stat/scan.hpp>

#include "stat/scans.hpp"

namespace {

tv::statistics measure(const tv::view& tensor, int axis = -1) {
  return tv::scan < tv::need::sketch | tv::need::sample |
         tv::need::channel_moments > (tensor, {.axis = axis});
}

} // namespace

TEST_CASE("sketches keep the length of a tiny update, of noise or of one sign") {
  std::minstd_rand random(3);
  const auto uniform = [&] { return static_cast<double>(random()) * 0x1p-30 - 1; };
  double total_error = 0;
  int trials = 0;
  for (const std::size_t count : {5U, 64U, 1000U, 4096U, 70001U}) {
    for (const double bias : {0.0, 10.0}) {
      std::vector<double> before(count);
      std::vector<double> after(count);
      double squares = 0;
      for (std::size_t i = 0; i < count; ++i) {
        const double change = 1e-7 * (uniform() + bias);
        before[i] = uniform();
        after[i] = before[i] + change;
        squares += change * change;
      }
      const double distance = measure({after.data(), {count}})
                                  .sketch->distance(*measure({before.data(), {count}}).sketch);
      const double error = std::abs(distance / std::sqrt(squares) - 1);
      CHECK(error < 0.3); // over three deviations, each 1 / sqrt(2 * 64)
      total_error += error;
      ++trials;
    }
  }
  CHECK(total_error / trials < 0.1);
}

TEST_CASE("a sketch is comparable with those in stored traces") {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 1.0F);
  const tv::sketch found = *measure({values.data(), {1000}}).sketch;
  CHECK(found.sums[0] == 384);
  CHECK(found.sums[37] == 2404);
  CHECK(found.sums[63] == -2176);
  CHECK(found.marks[0] == 166);
  CHECK(found.marks[63] == 154);
}

TEST_CASE("a sketch depends on the values, and not on their dtype, the level or the pieces") {
  for (const tv::dtype type : {tv::dtype::f32, tv::dtype::f16, tv::dtype::bf16}) {
    // Magnitudes far apart, subnormal halves among them, so that the order of the additions shows.
    oracle::random_source random(4);
    const oracle::tensor narrow = oracle::row(type, 70001, [&](std::int64_t) {
      return std::ldexp(random.bell(), static_cast<int>(random.between(-40, 13)));
    });
    const oracle::tensor wide = oracle::row(tv::dtype::f64, 70001, [&](std::int64_t i) {
      return oracle::decode(type, narrow.get(static_cast<std::uint64_t>(i))).value;
    });
    const tv::sketch truth = *measure(wide.view()).sketch;

    for (const tv::simd::level which : scans::supported_levels()) {
      const scans::forced_level forced(which);
      for (const std::int64_t piece : {13, 777, 70001}) {
        CAPTURE(name_of(type), name_of(which), piece);
        const tv::sketch found = *scans::scan_in_pieces(narrow, piece).sketch;
        CHECK(found.sums == truth.sums);
        CHECK(found.marks == truth.marks);
      }
    }
  }
}

TEST_CASE("the marks estimate how many values changed, whatever the columns") {
  std::vector<float> values(4096, 1);
  const tv::sketch before = *measure({values.data(), {64, 64}}).sketch;
  for (std::size_t i = 0; i < values.size(); i += 4) {
    values[i] = 2;
  }
  CHECK(before.changed_share(before) == 0);
  CHECK(std::abs(measure({values.data(), {64, 64}}).sketch->changed_share(before) - 0.25) < 0.05);
}

TEST_CASE("channel sums follow the view's own indices") {
  const float values[] = {1, 2, 3, 4, 5, 6};
  // [[3, 6], [2, 5], [1, 4]], twice.
  const tv::statistics found = measure({values + 2, {2, 3, 2}, {0, -1, 3}}, 1);
  REQUIRE(found.channel_moments.size() == 3);
  CHECK(found.channel_moments[0].values == 18);
  CHECK(found.channel_moments[0].squares == 90);
  CHECK(found.channel_moments[2].values == 10);
  CHECK_FALSE(found.sample->complete);

  const tv::value_sample whole = *measure({values, {2, 3}}).sample;
  CHECK(whole.complete);
  CHECK(whole.values[5] == 6);
}
