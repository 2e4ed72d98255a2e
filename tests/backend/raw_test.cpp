#include <array>
#include <complex>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/backend/raw.hpp>

#include "backend/laws.hpp"

using tv::backend::raw;

TEST_CASE("the raw backend obeys the laws") {
  const auto span = [](const tv::view& values) {
    return std::span(laws::elements_of<float>(values), values.size());
  };
  const auto vector = [](const tv::view& values) {
    const auto* first = laws::elements_of<tv::bfloat16>(values);
    return std::vector(first, first + values.size());
  };
  laws::suite(raw{}, tv::dtype::f32, span).dense(1, laws::read::in_place);
  laws::suite(raw{}, tv::dtype::bf16, vector).dense(1);
}

TEST_CASE("the raw backend reads arrays in place") {
  const std::int16_t shorts[3] = {1, -2, 3};
  const std::array<bool, 2> flags = {true, false};
  CHECK(laws::check<raw>(shorts, {shorts, {3}}) == shorts);
  CHECK(laws::check<raw>(flags, {flags.data(), {2}}) == flags.data());
}

TEST_CASE("the raw backend refuses what is not a contiguous range of numbers") {
  STATIC_CHECK_FALSE(tv::readable_by<const float*, raw>);
  STATIC_CHECK_FALSE(tv::readable_by<std::deque<float>, raw>);
  STATIC_CHECK_FALSE(tv::readable_by<std::vector<bool>, raw>);
  STATIC_CHECK_FALSE(tv::readable_by<std::vector<std::string>, raw>);
  STATIC_CHECK_FALSE(tv::readable_by<std::vector<std::complex<float>>, raw>);
}
