#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/stat/scan.hpp>

#include "stat/scans.hpp"

namespace {

tv::fingerprint print_of(const std::vector<double>& values) {
  return tv::fingerprint_of(tv::view(values.data(), {values.size()})).value();
}

std::vector<double> bell(std::size_t count, oracle::random_source& random) {
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return static_cast<double>(random.bell()); });
  return values;
}

/// The definition in docs/traces.md, one long double at a time.
std::array<long double, 64> sums_by_definition(const std::vector<double>& values) {
  const auto hash = [](std::uint64_t x) {
    x = (x ^ (x >> 32U) ^ 1U) * 0x9e37'79b9'7f4a'7c15U;
    x = (x ^ (x >> 32U) ^ 1U) * 0x9e37'79b9'7f4a'7c15U;
    return x ^ (x >> 29U);
  };
  std::array<long double, 64> sums{};
  for (std::uint64_t at = 0; at < values.size(); ++at) {
    const std::uint64_t row = hash(at / 64);
    const std::uint64_t entry = hash(~((row >> 32U) % 512 + at % 64));
    const long double size = 0.875L + static_cast<long double>(entry % (1U << 24U)) / (1U << 26U);
    sums[((row >> 48U) + at) % 64] += values[at] * ((row ^ entry) >> 63U == 0 ? size : -size);
  }
  return sums;
}

} // namespace

TEST_CASE("a fingerprint is what the trace format defines") {
  STATIC_CHECK(sizeof(tv::fingerprint) <= 512);
  oracle::random_source random(1);
  for (const std::size_t count : {0U, 1U, 63U, 64U, 1000U, 70001U}) {
    for (const double scale : {1e-280, 1.0, 4e307}) {
      CAPTURE(count, scale);
      std::vector<double> values = bell(count, random);
      std::ranges::transform(values, values.begin(), [&](double x) { return x * scale; });
      const tv::fingerprint found = print_of(values);
      const auto truth = sums_by_definition(values);
      for (std::size_t i = 0; i < truth.size(); ++i) {
        CHECK(std::abs(std::ldexp(truth[i], -found.exponent) - found.sums[i]) < 0.51L);
      }
      const auto [low, high] = std::ranges::minmax(found.sums);
      CHECK((count == 0 || std::max(-low, high) >= 1 << 29));
    }
  }
}

TEST_CASE("a fingerprint depends on no dtype, layout or level") {
  for (int type = 0; type <= static_cast<int>(tv::dtype::boolean); ++type) {
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      const oracle::tensor tensor = oracle::random_tensor(static_cast<tv::dtype>(type), seed);
      oracle::tensor flat =
          oracle::zeros(tv::dtype::f64, {static_cast<std::int64_t>(tensor.size())}, {1});
      for (std::uint64_t at = 0; at < tensor.size(); ++at) {
        const std::uint64_t stored = tensor.get(at);
        std::uint64_t wide = 0;
        tv::detail::decode(tensor.type, reinterpret_cast<const std::byte*>(&stored), 1, &wide);
        flat.set(at, wide);
      }
      const tv::fingerprint truth = tv::fingerprint_of(flat.view()).value();
      for (const tv::simd::level which : scans::supported_levels()) {
        const scans::forced_level forced(which);
        CAPTURE(tensor.description(), name_of(which));
        CHECK(tv::fingerprint_of(tensor.view()) == truth);
      }
    }
  }
  CHECK_FALSE(tv::fingerprint_of(tv::view(static_cast<const float*>(nullptr), {3})));
}

TEST_CASE("a fingerprint does not depend on the pieces, though huge values cancel") {
  // What is left of the sums is then their rounding, which shows the order of the additions.
  std::vector<double> unit(std::size_t{64} * 41);
  const auto weight_and_sum = [&](std::size_t at) {
    unit[at] = 1;
    const auto sums = sums_by_definition(unit);
    unit[at] = 0;
    const auto* const sum = std::ranges::find_if(sums, [](long double x) { return x != 0; });
    return std::pair(*sum, sum - sums.begin());
  };
  const auto first = weight_and_sum(5);
  std::size_t partner = unit.size() - 64;
  while (weight_and_sum(partner).second != first.second) {
    ++partner;
  }
  oracle::random_source random(2);
  const oracle::tensor values = oracle::row(tv::dtype::f64, 70001, [&](std::int64_t at) {
    if (std::cmp_equal(at, partner)) {
      return -1e15L * first.first / weight_and_sum(partner).first;
    }
    return at == 5 ? 1e15L : random.bell();
  });
  const tv::fingerprint truth = tv::fingerprint_of(values.view()).value();
  REQUIRE(truth.norm() < 1e3);
  for (const tv::simd::level which : scans::supported_levels()) {
    const scans::forced_level forced(which);
    for (const std::int64_t piece : {13, 777, 70001}) {
      CAPTURE(name_of(which), piece);
      CHECK(tv::fingerprint_of(scans::in_pieces{values, piece}) == truth);
    }
  }
}

TEST_CASE("a fingerprint sees any two values, columns or rows change places") {
  constexpr std::size_t width = 128;
  std::vector<double> values(3 * width);
  std::iota(values.begin(), values.end(), 1.0);
  const tv::fingerprint before = print_of(values);
  int unseen = 0;
  for (std::size_t a = 0; a < values.size(); ++a) {
    for (std::size_t b = a % 4; b < a; b += 4) {
      std::swap(values[a], values[b]);
      unseen += print_of(values) == before ? 1 : 0;
      std::swap(values[a], values[b]);
    }
  }
  CHECK(unseen == 0);

  for (const std::ptrdiff_t shift : {1, 64, 128}) {
    std::vector<double> turned(values.begin() + shift, values.end());
    turned.insert(turned.end(), values.begin(), values.begin() + shift);
    CHECK(print_of(turned).relative_l2(before) > 0.05);
  }
}

TEST_CASE("fingerprints estimate relative L2 and cosine, also when one channel is wrong") {
  constexpr std::size_t width = 576; // a multiple of 64, which must not put a channel in one sum
  oracle::random_source random(3);
  for (const std::size_t period : {std::size_t{1}, width}) {
    double squared_errors = 0;
    int trials = 0;
    for (const double noise : {1e-5, 1e-2, 1.0}) {
      for (int trial = 0; trial < 10; ++trial, ++trials) {
        std::vector<double> reference = bell(40 * width, random);
        std::vector<double> run = bell(reference.size(), random);
        std::array<double, 4> total{}; // of r r, x x, r x and (x - r)^2
        for (std::size_t i = 0; i < run.size(); ++i) {
          const double r = reference[i] += trial % 2 * 10;
          const double x = run[i] = r + (i % period == 0 ? noise * run[i] : 0);
          total = {total[0] + r * r, total[1] + x * x, total[2] + r * x,
                   total[3] + (x - r) * (x - r)};
        }
        const tv::fingerprint ours = print_of(run);
        const tv::fingerprint theirs = print_of(reference);
        const double ratio = ours.relative_l2(theirs).value() / std::sqrt(total[3] / total[0]);
        squared_errors += std::log(ratio) * std::log(ratio);
        CHECK(std::abs(theirs.norm() / std::sqrt(total[0]) - 1) < 0.35);
        CHECK(std::abs(ours.cosine(theirs).value() - total[2] / std::sqrt(total[0] * total[1])) <
              0.25 * noise);
      }
    }
    CHECK(std::sqrt(squared_errors / trials) < 0.17); // two lengths, each within 1 / sqrt(2 * 64)
  }
}

TEST_CASE("fingerprints compare scaled, opposite and zero tensors exactly") {
  const tv::fingerprint one = print_of({1, -2, 3});
  const tv::fingerprint zero = print_of({0, 0, 0});
  CHECK(one.relative_l2(one) == 0);
  CHECK(print_of({4, -8, 12}).relative_l2(one) == 3);
  CHECK(print_of({-1, 2, -3}).cosine(one) == -1);
  CHECK(print_of({1 + 1e-9, -2, 3}).relative_l2(one) == 0);
  CHECK(zero.relative_l2(zero) == 0);
  CHECK(zero.relative_l2(one) == 1);
  CHECK_FALSE(one.relative_l2(zero));
  CHECK_FALSE(one.cosine(zero));
}

TEST_CASE("a mask keeps its fingerprint, which also tells where its infinities are") {
  const auto masked = [](std::size_t at, std::uint64_t bits) {
    oracle::tensor tensor = oracle::bell_row(tv::dtype::f32, 1000, 0, 1);
    tensor.set(7, 0);
    tensor.set(71, 0);
    tensor.set(at, bits);
    return tv::fingerprint_of(tensor.view()).value();
  };
  const tv::fingerprint mask = masked(7, 0xff80'0000);
  CHECK(mask.sums == masked(7, 0).sums);
  CHECK(masked(7, 0).non_finite == 0);
  CHECK(mask.non_finite != masked(71, 0xff80'0000).non_finite);
  CHECK(mask.non_finite != masked(7, 0x7f80'0000).non_finite);
  CHECK(masked(7, 0x7fc0'0000) == masked(7, 0xffc0'0001));
}

TEST_CASE("merged records have no fingerprint") {
  const float values[] = {1, 2, 3};
  tv::statistics both = tv::scan<tv::need::fingerprint>(tv::view(values, {3}));
  both.merge(tv::statistics(both));
  CHECK_FALSE(both.fingerprint);
  CHECK(both.measured == tv::need::non_finite);
}
