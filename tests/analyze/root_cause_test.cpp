#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using fixture::contains;
using tv::mechanism;
using tracker = tv::pipeline<tv::backend::raw, tv::preset::root_cause>;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan_value = std::numeric_limits<float>::quiet_NaN();

/// Rows of two, unless it is told otherwise.
struct grid {
  grid(std::initializer_list<float> given, std::size_t width = 2)
      : values(given), view(values.data(), {values.size() / width, width}) {}
  grid(const grid&) = delete;
  grid& operator=(const grid&) = delete;
  ~grid() = default;

  std::vector<float> values;
  tv::view view;
};

struct examined {
  std::vector<tv::finding> probe(tv::op_type type, const tv::view& output,
                                 std::initializer_list<tv::op_input> inputs) const {
    debug.activation("out", output, tv::made_by(type, inputs));
    return debug.snapshot().findings;
  }

  tv::root_cause cause(tv::op_type type, const grid& output,
                       std::initializer_list<tv::op_input> inputs) const {
    const std::vector<tv::finding> found = probe(type, output.view, inputs);
    REQUIRE(found.size() == 1);
    REQUIRE(found[0].cause.has_value());
    return found[0].cause.value_or(tv::root_cause{});
  }

  fixture::captured_log log;
  tracker debug{log.sink()};
};

} // namespace

TEST_CASE("the mechanism follows from what IEEE arithmetic does with the inputs") {
  struct example {
    const char* type;
    float a;
    float b;
    float (*compute)(float, float);
    mechanism expected;
  };
  const auto divide = [](float a, float b) { return a / b; };
  const auto multiply = [](float a, float b) { return a * b; };
  const auto log = [](float a, float) { return std::log(a); };
  const auto power = [](float a, float b) { return std::pow(a, b); };
  const auto rsqrt = [](float a, float) { return 1 / std::sqrt(a); };
  const example all[] = {
      {"add", 3e38F, 3e38F, [](float a, float b) { return a + b; }, mechanism::overflow},
      {"SUB", inf, inf, [](float a, float b) { return a - b; }, mechanism::inf_minus_inf},
      {"Mul", 1e20F, 1e20F, multiply, mechanism::overflow},
      {"mul_", -inf, 0, multiply, mechanism::zero_times_inf},
      {"mul", nan_value, 1, multiply, mechanism::bad_input},
      {"div", 0, 0, divide, mechanism::zero_by_zero},
      {"div", 1, 0, divide, mechanism::division_by_zero},
      {"div", 1e30F, 1e-30F, divide, mechanism::overflow},
      {"div", 1, inf, divide, mechanism::absorbed_infinity},
      {"log", 0, 1, log, mechanism::log_of_zero},
      {"log", -1, 1, log, mechanism::log_of_negative},
      {"sqrt", -1e-9F, 1, [](float a, float) { return std::sqrt(a); }, mechanism::root_of_negative},
      {"rsqrt", -1, 1, rsqrt, mechanism::root_of_negative},
      {"pow", -2, 0.5F, power, mechanism::root_of_negative},
      {"pow", 0, -1, power, mechanism::division_by_zero},
      {"pow", 1e20F, 2, power, mechanism::overflow},
      {"exp", 100, 1, [](float a, float) { return std::exp(a); }, mechanism::overflow},
      {"tanh", -inf, 1, [](float a, float) { return std::tanh(a); }, mechanism::absorbed_infinity},
      {"my_kernel", 1, 1, [](float, float) { return nan_value; }, mechanism::unknown}};
  for (const example& each : all) {
    CAPTURE(each.type, each.a, each.b);
    const grid a{1, 1, 1, each.a};
    const grid b{1, 1, 1, each.b};
    const tv::root_cause cause =
        examined{}.cause(tv::op_type(std::string_view(each.type)),
                         {1, 1, 1, each.compute(each.a, each.b)}, {{"a", a.view}, {"b", b.view}});
    CHECK(name_of(cause.mechanism) == name_of(each.expected));
    CHECK(cause.op == each.type);
  }
}

TEST_CASE("a broadcast divisor is read at the place of the fault") {
  const grid x{1, 2, 3, 4};
  const grid sums({5, 0}, 1);
  const tv::root_cause cause =
      examined{}.cause("div", {0.2F, 0.4F, inf, inf}, {{"x", x.view}, {"sums", sums.view}});
  CHECK(cause.mechanism == mechanism::division_by_zero);
  CHECK(cause.input == "sums");
  CHECK(cause.row == tv::axes{1});
  CHECK(!cause.channel);
}

TEST_CASE("an input that is gone is not vouched for") {
  const auto found =
      examined{}.probe("log", grid{1, nan_value}.view, {{.name = "x", .overwritten = true}});
  CHECK(contains(found.at(0).advice, R"(That is if "x" was finite)"));
}

TEST_CASE("a bad weight is named, with the channel that it spoils") {
  const grid x{1, 2, 3, 4};
  const grid w{1, 0, nan_value, 1};
  const tv::root_cause cause =
      examined{}.cause("linear", {1, nan_value, 3, nan_value},
                       {{"x", x.view}, {"w", w.view, tv::input_kind::weight}});
  CHECK(cause.mechanism == mechanism::bad_weight);
  CHECK(cause.input == "w");
  CHECK(cause.channel == 1);
  CHECK(!cause.row);
}

TEST_CASE("a product whose true result fits must have cast its input") {
  const float reach = GENERATE(65520.F, 1e5F, 131008.F, 131009.F, 3e7F);
  const grid x{1, 2, reach, 4};
  const grid w{0.5F, 0, 0, 0.5F};
  const tv::root_cause cause = examined{}.cause(
      "matmul", {0.5F, 1, inf, nan_value}, {{"x", x.view}, {"w", w.view, tv::input_kind::weight}});
  CHECK(cause.mechanism == mechanism::hidden_cast);
  CHECK(cause.input == "x");
  const int exponent = cause.scale_exponent.value_or(0);
  CHECK(std::ldexp(reach, exponent) <= 65504);
  CHECK(std::ldexp(reach, exponent + 1) > 65504);

  const grid huge{1e25F, 0, 0, 1e25F};
  CHECK(examined{}
            .cause("matmul", {inf, 0, 0, inf}, {{"a", huge.view}, {"b", huge.view}})
            .mechanism == mechanism::overflow);
}

TEST_CASE("a mask may reach a softmax, a maximum or a selection, and nothing else") {
  const grid masked{1, -inf, 2, 3};
  for (const char* type : {"add", "max", "where", "log_softmax"}) {
    CHECK(examined{}
              .probe(tv::op_type(std::string_view(type)), masked.view, {{"x", masked.view}})
              .empty());
  }
  const grid probabilities{1, 0, 0.3F, 0.7F};
  CHECK(examined{}.probe("softmax", probabilities.view, {{"x", masked.view}}).empty());
  CHECK(examined{}.probe("sigmoid", probabilities.view, {{"x", masked.view}}).empty());
  CHECK(examined{}.cause("mean", {{-inf, 2.5F}, 1}, {{"x", masked.view}}).mechanism ==
        mechanism::stray_mask);
  CHECK(examined{}
            .cause("matmul", {-inf, -inf, 1, 1}, {{"x", masked.view}, {"p", probabilities.view}})
            .mechanism == mechanism::stray_mask);
}

TEST_CASE("the lowest value may become a mask, but a weight's -Inf is none") {
  const grid lowest{1, std::numeric_limits<float>::lowest()};
  const grid masked{1, -inf};
  CHECK(examined{}.probe("add", masked.view, {{"a", lowest.view}, {"b", lowest.view}}).empty());
  CHECK(
      examined{}.cause("add", masked, {{"bias", masked.view, tv::input_kind::weight}}).mechanism ==
      mechanism::bad_weight);
}

TEST_CASE("a row that is masked entirely is named, in a softmax or in its parts") {
  const grid scores{1, -inf, -inf, -inf};
  const grid maxima({1, -inf}, 1);
  const tv::root_cause whole =
      examined{}.cause("softmax", {1, 0, nan_value, nan_value}, {{"x", scores.view}});
  const tv::root_cause part = examined{}.cause("sub", {0, -inf, nan_value, nan_value},
                                               {{"x", scores.view}, {"max", maxima.view}});
  for (const tv::root_cause& cause : {whole, part}) {
    CHECK(cause.mechanism == mechanism::masked_row);
    CHECK(cause.row == tv::axes{1});
  }
}

TEST_CASE("a softmax that does not subtract its maximum overflows or underflows") {
  const grid high{1, 2, 100, 4};
  const grid low{1, 2, -200, -300};
  CHECK(examined{}.cause("softmax", {0.3F, 0.7F, nan_value, 0}, {{"x", high.view}}).mechanism ==
        mechanism::overflow);
  CHECK(examined{}
            .cause("softmax", {0.3F, 0.7F, nan_value, nan_value}, {{"x", low.view}})
            .mechanism == mechanism::zero_by_zero);
}

TEST_CASE("a mask elsewhere in the scores is not blamed for a softmax's overflow") {
  const float hidden = GENERATE(-inf, -1e9F);
  const grid masked{100, hidden, 1, 2};
  const grid scores{100, 100, 1, 2};
  const grid mask{0, hidden, 0, 0};
  const grid overflowed{nan_value, 0, 0.3F, 0.7F};
  const tv::root_cause one = examined{}.cause("softmax", overflowed, {{"x", masked.view}});
  const tv::root_cause two =
      examined{}.cause("softmax", overflowed, {{"x", scores.view}, {"mask", mask.view}});
  for (const tv::root_cause& cause : {one, two}) {
    CHECK(cause.mechanism == mechanism::overflow);
    CHECK(cause.input == "x");
  }

  const grid whole_row{hidden, hidden, 0, 0};
  CHECK(examined{}
            .cause("softmax", {nan_value, nan_value, 0.3F, 0.7F},
                   {{"x", scores.view}, {"mask", whole_row.view}})
            .mechanism == mechanism::masked_row);
}

TEST_CASE("a norm's collapsed row is reported only if its squares overflow") {
  const grid weight{1, 1};
  const grid bias{0.5F, -0.5F};
  const grid collapsed{-0.5F, 0.5F, 0.5F, -0.5F};
  const auto normalise = [&](const grid& x, const grid& scale) {
    return examined{}.probe("layer_norm", collapsed.view,
                            {{"x", x.view}, {"weight", scale.view}, {"bias", bias.view}});
  };
  const std::vector<tv::finding> found = normalise({1, 2, 800, 1}, weight);
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == "absorbed_infinity");
  CHECK(found[0].cause.value_or(tv::root_cause{}).row == tv::axes{1});

  CHECK(normalise({1, 2, 0, 0}, weight).empty());     // padding
  CHECK(normalise({1, 2, 800, 800}, weight).empty()); // a constant row
  CHECK(normalise({1, 2, 800, 1}, {0, 0}).empty());   // a weight that starts at 0
}

TEST_CASE("an RMS norm squares its values with their mean in them") {
  const grid x{1, 2, 300, 301};
  const grid collapsed{0.6F, 1.3F, 0, 0};
  for (const char* type : {"rms_norm", "RMS_NORM", "L2_NORM", "SimplifiedLayerNormalization"}) {
    CHECK(examined{}.cause(tv::op_type(std::string_view(type)), collapsed, {{"x", x.view}}).row ==
          tv::axes{1});
  }
  CHECK(examined{}.probe("layer_norm", collapsed.view, {{"x", x.view}}).empty());
}

TEST_CASE("a cache's slot is named, whichever way the cache lies") {
  const grid probabilities({0.5F, 0.5F, 0}, 3);
  const grid query{2, -1};
  const grid by_slot{1, 1, 1, 1, 1, nan_value};
  const grid by_channel({1, 1, 1, 1, 1, nan_value}, 3);
  const auto slot = [](tv::op_type type, const grid& output, const grid& left, const grid& cache) {
    const tv::root_cause cause = examined{}.cause(
        type, output, {{"left", left.view}, {"cache", cache.view, tv::input_kind::cache}});
    CHECK(cause.mechanism == mechanism::bad_cache);
    return cause.slot;
  };
  CHECK(slot("matmul", {1, nan_value}, probabilities, by_slot) == 2);
  CHECK(slot("linear", {1, nan_value}, probabilities, by_channel) == 2);
  CHECK(slot("linear", {{1, 1, nan_value}, 3}, query, by_slot) == 2);
  CHECK(slot("matmul", {{1, 1, nan_value}, 3}, query, by_channel) == 2);
}

TEST_CASE("what a cache gives back after sound steps is traced to the step that wrote it") {
  const examined run;
  const grid scores{-inf, -inf};
  const grid bad{nan_value, nan_value};
  const grid one({1}, 1);
  run.debug.activation("probs", bad.view, tv::made_by("softmax", {{"scores", scores.view}}));
  run.debug.activation("cache", bad.view);
  for (int step = 0; step < 3; ++step) {
    run.debug.end_step();
  }
  const auto read_cache = [&](const auto& debug) {
    debug.activation(
        "mixed", bad.view,
        tv::made_by("matmul", {{"p", one.view}, {"cache", bad.view, tv::input_kind::cache}}));
    return run.debug.snapshot().findings;
  };
  const std::vector<tv::finding> same_run = read_cache(run.debug);
  REQUIRE(same_run.size() == 1);
  CHECK(same_run[0].step == 0);
  CHECK(same_run[0].last_step == 3);

  const std::vector<tv::finding> other_request = read_cache(run.debug.scope("next"));
  REQUIRE(other_request.size() == 2);
  CHECK(other_request[1].measured("origin_step") == 0);
  CHECK(contains(other_request[1].advice, R"(after "probs" went wrong in step 0)"));
}

TEST_CASE("a finding gives the steps that led up to it, as far as the recorder reaches") {
  const std::size_t capacity = GENERATE(7U, 1000U);
  fixture::captured_log log;
  const tracker debug{log.sink(),
                      tv::collect::flight_recorder{.capacity = capacity, .steps = 4, .probes = 3}};
  const auto other = debug.scope("other");
  for (int step = 0; step <= 10; ++step) {
    const grid x{0, static_cast<float>(9 * step)};
    const grid y{1, std::exp(x.values[1])};
    debug.activation("unrelated", grid{1, 2}.view);
    debug.activation("x", x.view);
    other.activation("x", grid{-1000, 0}.view);
    debug.activation("y", y.view, tv::made_by("exp", {{"x", x.view}}));
    debug.end_step();
  }
  const tv::finding found = debug.snapshot().findings.at(0);
  std::vector<double> inputs;
  std::size_t unrelated = 0;
  for (const tv::history_entry& each : found.history) {
    if (each.site == "x") {
      inputs.push_back(each.figure.value_or(0));
    }
    unrelated += each.site == "unrelated" ? 1U : 0U;
  }
  CHECK(inputs ==
        (capacity == 7 ? std::vector<double>{81, 90} : std::vector<double>{54, 63, 72, 81, 90}));
  CHECK(unrelated == 1);
  CHECK(found.history.back().site == "y");
  CHECK(found.history.back().non_finite == 1);
}

TEST_CASE("under statistics_only, a cause gives no value exactly") {
  fixture::captured_log log;
  const tracker debug{log.sink(), tv::limits{.statistics_only = true}};
  const grid x{-1234, 1, 2, 3};
  debug.activation("root", grid{nan_value, 1, 1, 1}.view, tv::made_by("sqrt", {{"x", x.view}}));
  debug.scope("b").activation("exp", grid{inf, 1, 1, 1}.view, tv::made_by("exp", {{"x", x.view}}));
  CHECK(log.messages.size() == 2);
  CHECK(log.count("1234") == 0);
}
