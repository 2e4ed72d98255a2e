#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/analyze/precision_forecast.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using forecaster = tv::pipeline<tv::backend::raw, tv::precision_forecast>;
using floats = std::vector<float>;
using names = std::vector<std::string>;

tv::forecast_result result_of(const forecaster& debug) {
  return debug.get<tv::precision_forecast>().result();
}

/// Compares with what rounding each value really does.
template <class Narrow>
void check_against_rounding(const tv::part_forecast& part, const floats& values) {
  constexpr tv::dtype type = tv::dtype_of<Narrow>;
  const auto rounded = [](double value) { return static_cast<double>(Narrow::nearest(value)); };
  const auto share = [&](const auto& holds) {
    return static_cast<double>(std::ranges::count_if(values, holds)) /
           static_cast<double>(values.size());
  };
  CAPTURE(name_of(type));
  CHECK(part.overflow_share(type) == share([&](double x) { return !tv::is_finite(rounded(x)); }));
  CHECK(part.flush_share(type) == share([&](double x) {
          return x != 0 && tv::classify(rounded(x)) == tv::float_class::zero;
        }));
  const int exponent = part.scale_exponent(type).value_or(0);
  CHECK(tv::is_finite(rounded(std::ldexp(part.abs_max, exponent))));
  CHECK(!tv::is_finite(rounded(std::ldexp(part.abs_max, exponent + 1))));
}

} // namespace

TEST_CASE("the shares that overflow or flush are those that rounding gives") {
  // Each format's ties, and their neighbours.
  floats values = {0, 464, 464.1F, 61440, 61439, 65520, 65519.9F, 0x1p-25F, 0x1.1p-25F, 0x1p-10F};
  std::mt19937 random(3); // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int i = 0; i < 3000; ++i) {
    values.push_back(std::exp2(std::uniform_real_distribution<float>(-140, 29)(random)) *
                     (i % 2 == 0 ? 1.F : -1.F));
  }
  values.push_back(3e9F);
  const forecaster debug;
  debug.activation("x", floats(values.begin(), values.begin() + 1000));
  debug.end_step();
  debug.activation("x", floats(values.begin() + 1000, values.end()));

  const tv::part_forecast part = result_of(debug).sites.at(0).output();
  check_against_rounding<tv::float16>(part, values);
  check_against_rounding<tv::bfloat16>(part, values);
  check_against_rounding<tv::float8_e4m3fn>(part, values);
  check_against_rounding<tv::float8_e5m2>(part, values);
  CHECK(std::abs(part.headroom(tv::dtype::f16).value_or(0) - std::log2(65504 / 3e9)) < 1e-6);
}

TEST_CASE("masks, integers and zeros are no reason to keep an op in f32") {
  const forecaster debug;
  debug.activation("scores", floats{2, std::numeric_limits<float>::lowest(), -1e9F + 64,
                                    -std::numeric_limits<float>::infinity()});
  debug.activation("tokens", std::vector<int>{100'000});
  debug.activation("zeros", floats{0, 0});
  debug.activation("probabilities", floats{1, 1e-30F});
  const tv::forecast_result seen = result_of(debug);
  CHECK(seen.sites.size() == 3);
  CHECK(seen.keep_in_f32().empty());
  CHECK(seen.sites.at(0).output().abs_max == 2);
  CHECK(!seen.sites.at(1).output().headroom(tv::dtype::f16));
  CHECK(seen.to_analysis().findings.empty());
}

TEST_CASE("rows that flush count against the ops that make or magnify them") {
  const forecaster debug;
  const floats tiny = {1e-9F, 3e-9F};
  const floats ones = {1, 1};
  const tv::view faint(tiny.data(), {2});
  debug.parameter("dead_unit", tiny);
  debug.parameter("huge_weight", floats{1e5F});
  debug.activation("gates", tiny);
  debug.activation("shares", ones, tv::made_by("div", {{"a", faint}, {"b", faint}}));
  debug.activation("residual", ones,
                   tv::made_by("add", {{"a", tv::view(ones.data(), {2})}, {"b", faint}}));
  debug.activation("norm", ones,
                   tv::made_by("rms_norm", {{"x", tv::view(ones.data(), {2})},
                                            {"bias", faint, tv::input_kind::weight}}));
  CHECK(result_of(debug).keep_in_f32() == names{"huge_weight", "gates", "shares"});
}

TEST_CASE("a forecast tells of rows that are all mask, and of a run that was not sound") {
  const forecaster debug;
  const floats partly = {-1e9F, 2, 1, -1e9F};
  const floats wholly = {1, 2, -1e9F, -1e9F};
  const floats halves(4, 0.5F);
  debug.activation("open", halves,
                   tv::made_by("softmax", {{"x", tv::view(partly.data(), {2, 2})}}));
  debug.activation("shut", halves,
                   tv::made_by("softmax", {{"x", tv::view(wholly.data(), {2, 2})}}));
  debug.activation("mask", floats{-std::numeric_limits<float>::infinity()});
  debug.activation("broken", floats{std::numeric_limits<float>::quiet_NaN()});
  tv::forecast_result seen = result_of(debug);
  CHECK(fixture::contains(seen.to_analysis().notes.at(0), R"(leaves out: "broken".)"));
  CHECK(seen.to_analysis().findings.at(0).site == "shut");
  seen.plan.storage = tv::dtype::bf16;
  CHECK(seen.to_analysis().findings.empty());
}

namespace {

struct headline_list {
  static constexpr auto kind = tv::policy_kind::collector;

  names* all = nullptr;

  void on_analysis(const tv::analysis_event& event) const {
    all->push_back(event.result.headline);
  }
  static void on_end(const tv::end_event& /*event*/) {}
};

} // namespace

TEST_CASE("the forecast is recorded at the end, unless the host has just recorded its own") {
  const bool own = GENERATE(true, false);
  names headlines;
  {
    const tv::pipeline<tv::backend::raw, tv::precision_forecast, headline_list> debug{
        headline_list{&headlines}};
    debug.activation("x", floats{1});
    tv::forecast_result seen = debug.get<tv::precision_forecast>().result();
    seen.plan.storage = tv::dtype::bf16;
    if (own) {
      debug.record(seen);
    }
  }
  REQUIRE(headlines.size() == 1);
  CHECK(headlines[0].starts_with(own ? "In bf16" : "In f16"));
}

TEST_CASE("the plan decides what is kept") {
  const forecaster debug{tv::precision_forecast{.sites = "w*"}};
  debug.activation("wide", floats{1e5F});
  debug.activation("warm", floats{2e4F});
  debug.activation("weak", floats{1e-9F, 2e-9F});
  debug.activation("other", floats{1e9F});
  tv::forecast_result seen = result_of(debug);
  CHECK(seen.keep_in_f32() == names{"wide", "weak"});
  CHECK(seen.to_analysis().findings.at(0).measured("scale_exponent") == -1);
  seen.plan.min_headroom = 2;
  CHECK(seen.keep_in_f32() == names{"wide", "warm", "weak"});
  CHECK(seen.to_analysis().findings.at(0).measured("scale_exponent") == -3);
  CHECK(fixture::contains(seen.to_analysis().headline, "2 bits to spare"));
  seen.plan.storage = tv::dtype::bf16;
  CHECK(seen.keep_in_f32().empty());

  fixture::captured_log log;
  const forecaster refused{log.sink(), tv::precision_forecast{{.storage = tv::dtype::i8}}};
  CHECK(log.count("must be floating") == 1);
}

TEST_CASE("what hides inside an op is judged by the dtype that holds it") {
  const forecaster debug;
  const floats large = {1e5F, 1};
  const floats outlier = {800, 1};
  const floats many(400, 200);
  const floats small = {1, 1};
  const floats shrink = {1e-5F, 0, 0, 1};
  debug.activation("cast", small,
                   tv::made_by("linear", {{"x", tv::view(large.data(), {1, 2})},
                                          {"w", tv::view(shrink.data(), {2, 2})}}));
  debug.activation("norm", small, tv::made_by("rms_norm", {{"x", tv::view(outlier.data(), {2})}}));
  debug.activation("mean", floats{200}, tv::made_by("mean", {{"x", tv::view(many.data(), {400})}}));

  tv::forecast_result seen = result_of(debug);
  CHECK(seen.keep_in_f32() == names{"cast"});
  CHECK(fixture::contains(seen.to_analysis().notes.at(0), R"(either: "norm", "mean".)"));
  seen.plan.accumulator = tv::dtype::f16;
  REQUIRE(seen.keep_in_f32() == names{"cast", "norm", "mean"});
  CHECK(seen.sites[0].obstacle(seen.plan)->input == "x");
  CHECK(seen.sites[1].obstacle(seen.plan)->part == tv::op_part::squares);
  CHECK(seen.sites[1].obstacle(seen.plan)->abs_max == 640'000);
  CHECK(seen.sites[2].obstacle(seen.plan)->abs_max == 80'000);

  const tv::analysis shown = seen.to_analysis();
  CHECK(shown.rows.size() == 7);
  CHECK(std::ranges::all_of(shown.rows, [&](const auto& row) { return row.size() == 21; }));
}

TEST_CASE("the partial sums of a batched product are those of a plain loop") {
  constexpr std::size_t batch = 2;
  constexpr std::size_t rows = 2;
  constexpr std::size_t depth = 50;
  constexpr std::size_t columns = 3;
  const bool shared_is_last = GENERATE(true, false);
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  floats left(batch * rows * depth);
  floats right(batch * depth * columns);
  for (floats* values : {&left, &right}) {
    std::ranges::generate(*values, [&] { return std::normal_distribution<float>()(random); });
  }
  double peak = 0;
  for (std::size_t row = 0; row < batch * rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      double sum = 0;
      for (std::size_t k = 0; k < depth; ++k) {
        const std::size_t at = shared_is_last ? column * depth + k : k * columns + column;
        sum += double{left[row * depth + k]} * double{right[row / rows * depth * columns + at]};
        peak = std::max(peak, std::abs(sum));
      }
    }
  }
  const forecaster debug;
  const tv::axes shape =
      shared_is_last ? tv::axes{batch, columns, depth} : tv::axes{batch, depth, columns};
  debug.activation("product", floats{0},
                   tv::made_by(shared_is_last ? tv::op_type("MUL_MAT") : tv::op_type("bmm"),
                               {{"a", tv::view(left.data(), {batch, rows, depth})},
                                {"b", tv::view(right.data(), shape)}}));
  const tv::part_forecast sums = result_of(debug).sites.at(0).parts.at(2);
  CHECK(sums.part == tv::op_part::partial_sums);
  CHECK(std::abs(sums.abs_max - peak) < 1e-9);
  CHECK(!sums.overflow_share(tv::dtype::f16));
}
