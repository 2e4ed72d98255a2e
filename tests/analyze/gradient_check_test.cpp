#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/analyze/gradient_check.hpp>
#include <tensorvigil/backend/raw.hpp>

#include "analyze/small_network.hpp"

namespace {

using fixture::slip;
using fixture::unit;
using status = tv::check_status;
using fault = tv::gradient_fault;

constexpr tv::dtype dtypes[] = {tv::dtype::f64, tv::dtype::f32, tv::dtype::f16, tv::dtype::bf16};
constexpr unit units[] = {unit::tanh, unit::relu, unit::relu_on_kink, unit::max_of_pairs};
constexpr std::pair<slip, fault> slips[] = {{slip::doubled, fault::scaled},
                                            {slip::a_tenth_more, fault::scaled},
                                            {slip::sign, fault::sign},
                                            {slip::zero, fault::zero},
                                            {slip::transposed, fault::transposed},
                                            {slip::row, fault::row},
                                            {slip::derivative, fault::other}};

tv::gradient_check_result check_network(tv::dtype type, unit kind, slip mistake, unsigned seed) {
  fixture::small_network net(type, kind, seed);
  return net.backward(mistake).run([&] { return net.loss(); }, {.seed = seed});
}

/// The sum of sin(x), whose gradient is cos(x).
struct sines {
  explicit sines(const tv::axes& extents) : shape(extents) {
    oracle::random_source random(3);
    x.resize(tv::view(&shape, tv::dtype::u8, shape).size());
    gradient.resize(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = static_cast<float>(random.bell() / 2);
      gradient[i] = std::cos(x[i]);
    }
  }

  [[nodiscard]] double loss() const {
    double sum = 0;
    for (const float value : x) {
      sum += std::sin(static_cast<double>(value));
    }
    return sum;
  }

  tv::gradient_check_result check(const std::function<double(double)>& then = std::identity(),
                                  const tv::gradient_check_options& options = {}) {
    return tv::gradient_check()
        .add("x", tv::mutable_view(x.data(), shape), tv::view(gradient.data(), shape))
        .run([&] { return then(loss()); }, options);
  }

  tv::axes shape;
  std::vector<float> x;
  std::vector<float> gradient;
};

bool mentions(const std::string& message, const char* words) {
  return message.find(words) != std::string::npos;
}

} // namespace

TEST_CASE("A correct gradient raises no finding, in any dtype, with kinks or without") {
  for (const tv::dtype type : dtypes) {
    for (const unit kind : units) {
      for (unsigned seed = 1; seed <= 3; ++seed) {
        CAPTURE(name_of(type), kind, seed);
        const auto result = check_network(type, kind, slip::none, seed);
        CHECK(result.to_analysis().findings.empty());
        CHECK((result.passed() || type > tv::dtype::f32 || kind == unit::relu_on_kink));
      }
    }
  }
}

TEST_CASE("A wrong gradient is named, with how it is wrong") {
  const tv::dtype type = GENERATE(tv::dtype::f64, tv::dtype::f32);
  const unit kind = GENERATE(unit::tanh, unit::relu);
  for (const auto& [mistake, expected] : slips) {
    CAPTURE(name_of(type), kind, mistake);
    const auto result = check_network(type, kind, mistake, 1);
    CHECK(result.parameters.at(0).fault == expected);
    const auto findings = result.to_analysis().findings;
    REQUIRE(findings.size() == 1);
    CHECK(findings[0].site == "w");
    CHECK(findings[0].severity == tv::severity::high);
    if (mistake == slip::a_tenth_more) {
      CHECK(std::abs(findings[0].measured("factor").value() - 1.1) < 0.005);
    }
  }
}

TEST_CASE("Half precision can pass a gradient and fail one") {
  const tv::dtype type = GENERATE(tv::dtype::f16, tv::dtype::bf16);
  int passed = 0;
  int failed = 0;
  for (unsigned seed = 1; seed <= 5; ++seed) {
    passed +=
        check_network(type, unit::tanh, slip::none, seed).parameters[0].status == status::passed
            ? 1
            : 0;
    failed += check_network(type, unit::tanh, slip::sign, seed).status == status::failed ? 1 : 0;
  }
  CHECK(passed >= 3);
  CHECK(failed >= 4);
}

TEST_CASE("A large parameter takes few evaluations, yet a wrong part is found") {
  sines large({128, 100});
  CHECK(large.check().passed());
  CHECK(large.check().evaluations < 100);

  fault expected = fault::element;
  std::function<bool(const tv::axes&)> spoiled = [](auto& at) { return at == tv::axes(77, 41); };
  SECTION("an element") {}
  SECTION("a row") {
    expected = fault::row;
    spoiled = [](auto& at) { return at[0] == 77; };
  }
  SECTION("a column") {
    expected = fault::column;
    spoiled = [](auto& at) { return at[1] == 41; };
  }
  for (std::size_t i = 0; i < large.x.size(); ++i) {
    large.gradient[i] *= spoiled(tv::unravel(i, large.shape)) ? -1.0F : 1.0F;
  }
  const tv::parameter_check checked = large.check().parameters.at(0);
  CHECK(checked.fault == expected);
  CHECK(spoiled(checked.index.value()));
}

TEST_CASE("Weight decay that is only in the loss is measured") {
  sines model({5, 4});
  const auto result = model.check([&](double loss) {
    for (const double value : model.x) {
      loss += 0.05 * value * value;
    }
    return loss;
  });
  CHECK(result.parameters.at(0).fault == fault::decay_term);
  CHECK(std::abs(result.parameters[0].factor.value() - 0.1) < 1e-3);
}

TEST_CASE("A parameter that the loss ignores passes only with no gradient to speak of") {
  sines model(tv::axes{6});
  float unused[] = {1, 2, 3};
  const auto check = [&](float claimed) {
    const float gradient[] = {claimed, -claimed, 0};
    return tv::gradient_check<tv::backend::raw>()
        .add("x", model.x, model.gradient)
        .add("unused", unused, gradient)
        .run([&] { return model.loss(); });
  };
  CHECK(check(0).passed());
  CHECK(check(1e-8F).passed());
  CHECK(check(0.01F).parameters.at(1).fault == fault::spurious);
}

TEST_CASE("A strided parameter is put back bit for bit, also if the loss throws") {
  float memory[] = {-0.0F, 9, 1e-42F, 9, 0.3F, 9, 9, 9, 0.1F, 9, -2.7F, 9, 1.3F};
  float before[std::size(memory)];
  std::ranges::copy(memory, before);
  const float gradient[] = {1, 2, 3, 4, 5, 6};
  tv::gradient_check check;
  check.add("x", tv::mutable_view(memory + 4, {2, 3}, {8, -2}), tv::view(gradient, {2, 3}));
  int calls_left = GENERATE(-1, 5, 20, 31);
  const auto loss = [&] {
    if (calls_left-- == 0) {
      throw std::runtime_error("out of memory");
    }
    return 1.0 * memory[4] + 2.0 * memory[2] + 3.0 * memory[0] + 4.0 * memory[12] +
           5.0 * memory[10] + 6.0 * memory[8];
  };
  if (calls_left < 0) {
    CHECK(check.run(loss).passed());
  } else {
    CHECK_THROWS_AS(check.run(loss), std::runtime_error);
  }
  const auto bits = [](float value) { return std::bit_cast<std::uint32_t>(value); };
  CHECK(std::ranges::equal(memory, before, {}, bits, bits));
}

TEST_CASE("A loss that hides the answer gives no verdict, and says why") {
  sines model({4, 4});
  const float factor = GENERATE(1.0F, 1.5F);
  for (float& value : model.gradient) {
    value *= factor;
  }
  oracle::random_source random(1);
  const auto noisy = [&](double size) {
    return model.check(
        [&](double loss) { return loss + size * static_cast<double>(random.bell()); });
  };
  CHECK(noisy(0.3).status == status::inconclusive);
  CHECK(mentions(noisy(0.3).to_analysis().headline, "with the same parameters"));
  CHECK(noisy(1e-7).status == model.check().status);

  const auto coarse = model.check(
      [](double loss) { return static_cast<double>(tv::bfloat16::nearest(loss + 300)); });
  CHECK(coarse.status == status::inconclusive);

  const auto broken = model.check([](double) { return std::numeric_limits<double>::infinity(); });
  CHECK(broken.status == status::inconclusive);
  CHECK(broken.reason == "The loss is not finite.");
}

TEST_CASE("Steps that leave the loss's domain raise no alarm") {
  double variance[] = {1e-9, 1};
  const double gradient[] = {1e9, 1};
  const auto result = tv::gradient_check<tv::backend::raw>().add("v", variance, gradient).run([&] {
    return std::log(variance[0]) + std::log(variance[1]);
  });
  CHECK(result.status != status::failed);
}

TEST_CASE("The options of a gradient check take effect") {
  sines model(tv::axes{40});
  const auto usual = model.check().evaluations;
  CHECK(model.check(std::identity(), {.directions = 9}).evaluations == usual + 2);
  CHECK(model.check(std::identity(), {.elements = 1000}).evaluations == usual + 48);
  for (float& value : model.gradient) {
    value *= 1.01F;
  }
  CHECK(model.check().status == status::failed);
  CHECK(model.check(std::identity(), {.tolerance = 0.05}).passed());
  CHECK(model.check(std::identity(), {.precision = tv::dtype::bf16}).passed());
}

TEST_CASE("A gradient check refuses what it cannot check") {
  float x[] = {1, 2, 3, 4};
  int whole[] = {1, 2};
  const auto refusal = [](const tv::mutable_view& parameter, const tv::view& gradient) {
    const auto result = tv::gradient_check().add("x\n", parameter, gradient).run([] { return 1; });
    CHECK(result.status == status::refused);
    return result.to_analysis().headline;
  };
  CHECK(mentions(refusal({x, {4}}, {x, {2, 2}}),
                 R"("x\x0a" cannot be checked: its shape is [2, 2])"));
  CHECK(mentions(refusal({whole, {2}}, {x, {2}}), "not i32"));
  CHECK(mentions(refusal({x, {4}, {0}}, {x, {4}}), "overlap"));
  CHECK(mentions(refusal({x, {-1}}, {x, {4}}), "negative"));
  CHECK(mentions(refusal({x, {4}}, {nullptr, tv::dtype::f32, {4}}), "no values"));
  CHECK(tv::gradient_check().run([] { return 1; }).status == status::refused);

  sines model(tv::axes{3});
  CHECK(mentions(model.check(std::identity(), {.tolerance = 0.0}).reason, "tolerance"));
  CHECK(mentions(model.check(std::identity(), {.directions = 0}).reason, "directions"));
  CHECK(mentions(model.check(std::identity(), {.precision = tv::dtype::i8}).reason, "precision"));
  CHECK(sines({0, 3}).check().passed());
  CHECK(sines(tv::axes()).check().passed());
  model.gradient[2] = std::numeric_limits<float>::quiet_NaN();
  CHECK(model.check().parameters.at(0).fault == fault::non_finite);
  CHECK(model.check().parameters.at(0).index == tv::axes(2));
}

// Prints the figures in docs/checks.md.
TEST_CASE("Gradient checks over many seeds", "[.gradient_rates]") {
  for (const tv::dtype type : dtypes) {
    int healthy[4] = {};
    for (const unit kind : units) {
      for (unsigned seed = 10001; seed <= 10500; ++seed) {
        for (const auto& each : check_network(type, kind, slip::none, seed).parameters) {
          ++healthy[static_cast<int>(each.status)];
        }
      }
    }
    std::printf("| %s | %d / %d / %d |", std::string(name_of(type)).c_str(), healthy[3], healthy[1],
                healthy[0]);
    for (const auto& [mistake, expected] : slips) {
      int failed = 0;
      int named = 0;
      int passed = 0;
      for (const unit kind : units) {
        for (unsigned seed = 10001; seed <= 10025; ++seed) {
          const auto checked = check_network(type, kind, mistake, seed).parameters[0];
          failed += checked.status == status::failed ? 1 : 0;
          named += checked.fault == expected ? 1 : 0;
          passed += checked.status == status::passed ? 1 : 0;
        }
      }
      std::printf(" %d (%d) / %d |", failed, named, passed);
    }
    std::puts("");
  }
}
