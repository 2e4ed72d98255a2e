#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/act/log_warning.hpp>
#include <tensorvigil/analyze/made_by.hpp>
#include <tensorvigil/analyze/op_lint.hpp>
#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>

#include "support/captured_log.hpp"

namespace tv = tensorvigil;

namespace {

using linter = tv::pipeline<tv::backend::raw, tv::on<tv::op_lint, tv::act::log_warning>>;
using floats = std::vector<float>;
using names = std::vector<std::string>;
using fixture::contains;
using tv::dtype;

const names none;
constexpr float infinity = std::numeric_limits<float>::infinity();

struct tensor {
  std::string name;
  tv::axes shape = {4, 3};
  dtype type = dtype::f32;
  std::uintptr_t storage = 0;
  tv::input_kind kind = tv::input_kind::value;
};

/// Tells of an op as an engine does.
tensor run(const tv::probe& debug, std::string_view type, const std::vector<tensor>& inputs,
           const tensor& output, const std::vector<tv::op_attribute>& attributes = {},
           bool records = false) {
  const auto outline = [](const tensor& each) {
    return tv::op_tensor{{each.type, each.shape}, each.storage, 0, each.kind};
  };
  std::vector<std::string_view> called;
  std::vector<tv::op_tensor> given;
  for (const tensor& each : inputs) {
    called.emplace_back(each.name);
    given.push_back(outline(each));
  }
  const tv::op_tensor made = outline(output);
  const tv::op_details details{given, {&made, 1}, attributes, records};
  debug.op({.name = output.name, .type = type, .inputs = called, .details = &details});
  return output;
}

struct linted {
  fixture::captured_log log;
  linter debug;

  explicit linted(const tv::op_lint& settings = {}, const tv::limits& bounds = {},
                  const tv::debug_config& config = {})
      : debug(log.sink(), settings, bounds, config) {}

  [[nodiscard]] tv::lint_result result() const {
    return debug.get<tv::op_lint>().result();
  }

  /// As "kind site".
  [[nodiscard]] names found() const {
    names all;
    for (const tv::finding& each : debug.snapshot().findings) {
      all.push_back(each.kind + " " + each.site);
    }
    return all;
  }

  void exp(std::string_view name, const floats& exponents) const {
    floats powers = exponents;
    for (float& each : powers) {
      each = std::exp(each);
    }
    const tv::view input(exponents.data(), {exponents.size()});
    debug.activation(name, powers, tv::made_by("Exp", {{"x", input}}));
  }

  /// Divides each row of 2 values by one divisor.
  void divide(std::string_view name, const floats& dividends, const floats& divisors) const {
    floats quotients = dividends;
    for (std::size_t i = 0; i < quotients.size(); ++i) {
      quotients[i] /= divisors[i / 2];
    }
    const tv::view above(dividends.data(), {divisors.size(), 2});
    const tv::view below(divisors.data(), {divisors.size(), 1});
    debug.activation(name, tv::view(quotients.data(), above.shape()),
                     tv::made_by("DIV", {{"x", above}, {"length", below}}));
  }

  /// Breaks one rule of each switch in the configuration, and one through a view.
  void break_rules() const {
    const tensor probs = run(debug, "softmax", {{"z"}}, {"probs"});
    run(debug, "softmax", {probs}, {"twice"});
    run(debug, "log", {run(debug, "view", {probs}, {"flat", {12}})}, {"log", {12}});
    run(debug, "to", {run(debug, "to", {{"x"}}, {"half", {4, 3}, dtype::f16})}, {"back"});
    exp("exp", {85});
  }
};

} // namespace

TEST_CASE("the lint follows a softmax under each engine's names") {
  const struct {
    const char *softmax, *view, *cast, *log, *loss;
  } engines[] = {{"_softmax", "transpose", "_to_copy", "log_", "cross_entropy_loss"},
                 {"SOFT_MAX", "CONT", "CPY", "LOG", "CROSS_ENTROPY_LOSS"},
                 {"Softmax", "Reshape", "Cast", "Log", "SoftmaxCrossEntropyLoss"}};
  for (const auto& engine : engines) {
    CAPTURE(engine.softmax);
    const linted lint;
    for (int step = 0; step < 3; ++step) {
      tensor x = run(lint.debug, engine.softmax, {{"z"}}, {"probs"});
      x = run(lint.debug, engine.view, {x}, {"moved", {3, 4}});
      x = run(lint.debug, engine.cast, {x}, {"wide", {3, 4}, dtype::f64});
      run(lint.debug, engine.log, {x}, {"log"});
      run(lint.debug, engine.loss, {{"z"}, x}, {"soft targets"});
      run(lint.debug, engine.loss, {x, {"labels"}}, {"loss"});
      lint.debug.end_step();
    }
    CHECK(lint.found() == names{"log_after_softmax log", "softmax_twice loss"});
    CHECK(lint.log.count("the softmax \"probs\"") == 2);

    const tv::analysis table = lint.result().to_analysis();
    REQUIRE(table.rows.size() == 2);
    CHECK(std::get<std::string>(table.rows[0][0]) == "softmax_twice");
    CHECK(std::get<double>(table.rows[0][3]) == 3);
    CHECK(contains(table.headline, "2 places in 18 ops"));
  }
}

TEST_CASE("the lint loses track of values that have changed") {
  const linted lint;
  const auto at = [](const char* name, std::uintptr_t storage) {
    return tensor{.name = name, .storage = storage};
  };
  const tensor first = run(lint.debug, "softmax", {{"z"}}, at("probs", 1));
  SECTION("by a write through a view") {
    run(lint.debug, "add_", {run(lint.debug, "view", {first}, at("flat", 1))}, at("add_", 1));
    run(lint.debug, "log", {first}, at("log", 2));
    CHECK(lint.found() == none);
  }
  SECTION("as other values now lie at their address") {
    run(lint.debug, "log", {at("next input", 1)}, at("log", 2));
    CHECK(lint.found() == none);
  }
  SECTION("but not as their name is used again") {
    run(lint.debug, "relu", {{"z"}}, at("probs", 3));
    run(lint.debug, "log", {at("probs", 3)}, at("sound", 4));
    run(lint.debug, "log", {first}, at("log", 2));
    CHECK(lint.found() == names{"log_after_softmax log"});
  }
  SECTION("and keeps requests apart") {
    const auto request = lint.debug.scope(1);
    run(request, "log", {first}, at("log", 2));
    CHECK(lint.found() == none);
  }
  SECTION("and knows that log_softmax gives no probabilities") {
    run(lint.debug, "softmax", {run(lint.debug, "LogSoftmax", {{"z"}}, {"logs"})}, {"again"});
    CHECK(lint.found() == none);
  }
}

TEST_CASE("the lint needs only names from a user's ops, and says what it then lacks") {
  const linted lint;
  CHECK(contains(lint.result().to_analysis().headline, "saw no op"));
  const std::string_view inputs[] = {"z", "probs"};
  lint.debug.op({.name = "probs", .type = "softmax", .inputs = {inputs, 1}});
  // The same op again, which is not a second softmax even though it works in place.
  lint.debug.activation("probs", floats{0.25F, 0.75F}, tv::made_by("softmax", {{"probs"}}));
  lint.debug.op({.name = "log", .type = "log", .inputs = {inputs + 1, 1}});

  CHECK(lint.found() == names{"log_after_softmax log"});
  CHECK(lint.log.count("from 0.25 to 0.75") == 1);
  CHECK(contains(lint.result().notes.at(0), "not checked in 2 of the ops"));
}

TEST_CASE("the lint lacks nothing at an op that gives no tensor") {
  const linted lint;
  const std::string_view name = "loss";
  const tv::op_tensor loss{{dtype::f32, {}}};
  const tv::op_details details{{&loss, 1}};
  lint.debug.op({.name = "item", .type = "item", .inputs = {&name, 1}, .details = &details});
  CHECK(lint.result().ops == 1);
  CHECK(lint.result().notes == none);
}

TEST_CASE("the lint tells a cast round trip that rounds from one that does nothing") {
  const linted lint;
  const auto cast = [&](const tensor& from, const char* name, dtype type) {
    return run(lint.debug, "Cast", {from}, {name, from.shape, type});
  };
  cast(cast(cast({"x"}, "a", dtype::bf16), "b", dtype::f64), "lossy", dtype::f32);
  cast(cast(cast({"x"}, "c", dtype::f64), "idle", dtype::f32), "d", dtype::f64);
  cast(cast({"x"}, "floor", dtype::i32), "e", dtype::f32);
  cast(run(lint.debug, "Relu", {cast({"x"}, "f", dtype::f16)}, {"g", {4, 3}, dtype::f16}), "h",
       dtype::f32);

  REQUIRE(lint.found() == names{"cast_round_trip lossy", "cast_round_trip idle"});
  CHECK(contains(lint.log.messages.at(0), "rounded to bf16"));
  CHECK(lint.log.levels == std::vector{tv::severity::medium, tv::severity::low});
}

TEST_CASE("the lint tells an accidental broadcast from a meant one") {
  const linted lint;
  const tensor column{"column", {5, 1}};
  const tensor flat{"flat", {5}};
  const tv::axes square{5, 5};
  run(lint.debug, "add", {{"x", square}, flat}, {"by row", square});
  run(lint.debug, "mul", {column, {"row", {1, 5}}}, {"outer", square});
  run(lint.debug, "mul", {column, {"rates", {3}}}, {"angles", {5, 3}});
  run(lint.debug, "add", {{"x", {1, 5}}, flat}, {"batch of one", {1, 5}});
  run(lint.debug, "mul", {column, {"mask", {5}, dtype::boolean}}, {"masked", square});
  run(lint.debug, "add", {column, {"b", {5}, dtype::f32, 0, tv::input_kind::weight}},
      {"bias", square});
  run(lint.debug, "sub", {run(lint.debug, "unsqueeze", {{"x", {5}}}, {"spelt out", {5, 1}}), flat},
      {"distances", square});
  run(lint.debug, "ADD", {column, flat}, {"another convention", {5, 1}});
  CHECK(lint.found() == none);

  run(lint.debug, "Sub", {flat, column}, {"error", square});
  run(lint.debug, "mse_loss", {{"row", {1, 5}}, column}, {"loss", {}});
  CHECK(lint.found() == names{"accidental_broadcast error", "accidental_broadcast loss"});
  CHECK(lint.log.count("25 pairs, where 5 would") == 2);
}

TEST_CASE("the lint cites the exponent that is near the end of its dtype") {
  const linted lint;
  lint.exp("sound", {-infinity, -200, 79});
  lint.exp("bad already", {infinity, 0});
  lint.exp("near", {1, 81, 80});
  lint.exp("over", {1, 2, 90});
  const tv::float16 half[] = {tv::float16::nearest(std::exp(10.5))};
  lint.debug.activation("half", tv::view(half, {1}), tv::made_by("exp_", {{"x"}}));

  REQUIRE(lint.found() ==
          names{"exp_near_overflow near", "exp_near_overflow over", "exp_near_overflow half"});
  const auto findings = lint.debug.snapshot().findings;
  CHECK(findings[0].measured("exponent") == 81);
  CHECK(contains(findings[0].message, R"(where its input "x" is 81)"));
  CHECK(findings[0].index == tv::axes{1});
  CHECK(findings[1].measured("exponent") == 90);
  CHECK(findings[1].severity == tv::severity::high);
  CHECK(!findings[2].measured("exponent"));
}

TEST_CASE("the lint cites a divisor near zero only if it blows the quotient up") {
  const linted lint;
  lint.divide("guarded", {3, 4, 0, 0}, {5, 1e-12F});
  lint.divide("large", {1e9F, 4, -infinity, 0}, {5, 2});
  lint.divide("tiny", {-infinity, 4, 1, 2}, {5, -0x1p-30F});
  lint.divide("zero", {3, 4, 0, 0}, {5, 0});
  lint.debug.activation("eps", floats{1e6F}, tv::made_by("rsqrt", {{"variance"}}));
  lint.debug.activation("inverse", floats{0x1p40F}, tv::made_by("Reciprocal", {{"x"}}));
  lint.debug.activation("hidden", floats{1e30F}, tv::made_by("div", {{"x"}, {"y"}}));

  REQUIRE(lint.found() ==
          names{"near_zero_divisor tiny", "near_zero_divisor zero", "near_zero_divisor inverse"});
  const auto findings = lint.debug.snapshot().findings;
  CHECK(findings[0].measured("divisor") == -0x1p-30);
  CHECK(findings[0].index == tv::axes{1, 1});
  CHECK(findings[2].measured("divisor") == 0x1p-40);
  CHECK(contains(lint.result().notes.at(0), "at 1 of the divisions"));
}

TEST_CASE("the lint finds dropout and graph recording where nothing is trained") {
  const linted lint;
  const tensor weight{.name = "w", .kind = tv::input_kind::weight};
  const auto drop = [&](const char* name, const char* train) {
    run(lint.debug, "dropout", {{"x"}}, {name}, {{"p", "0.25"}, {"train", train}});
  };
  const auto pass = [&] {
    drop("first", "True");
    run(lint.debug, "linear", {{"first"}, weight}, {"fc"}, {}, true);
    run(lint.debug, "relu", {{"fc"}}, {"relu"}, {}, true);
    drop("second", "True");
    drop("off", "False");
  };
  const names both{"dropout_in_inference first", "graph_in_inference fc"};

  SECTION("by the phase") {
    lint.debug.phase(tv::phase::evaluation);
    pass();
    lint.debug.end_step();
    CHECK(lint.found() == both);
    CHECK(lint.result().count(tv::lint_rule::dropout_in_inference) == 2);
    CHECK(lint.log.count("drops 25% of its values at random during evaluation.") == 1);
  }
  SECTION("by steps that have no gradient") {
    for (int step = 0; step < 9; ++step) {
      CHECK(lint.found() == none);
      pass();
      if (step <= 6 && step % 3 == 0) {
        lint.debug.gradient("w", floats{1});
      }
      lint.debug.end_step();
    }
    pass();
    lint.debug.end_step();
    CHECK(lint.found() == both);
  }
  SECTION("but not before the engine has seen that training goes on") {
    lint.debug.phase(tv::phase::evaluation);
    drop("input", "True");
    lint.debug.phase(tv::phase::training);
    pass();
    lint.debug.end_step();
    CHECK(lint.found() == none);
  }
  SECTION("by the values, if there are no attributes") {
    lint.debug.phase(tv::phase::inference);
    const floats given{1, 0, 2, 3, 4};
    const tv::view input(given.data(), {5});
    lint.debug.activation("idle", given, tv::made_by("Dropout", {{"x", input}}));
    lint.debug.activation("on", floats{2, 0, 0, 6, 8}, tv::made_by("Dropout", {{"x", input}}));
    CHECK(lint.found() == names{"dropout_in_inference on"});
    CHECK(lint.log.count("drops 25%") == 1);
  }
}

TEST_CASE("each of the lint's settings has its effect, or is named") {
  const auto sites = [](const tv::op_lint& settings, const tv::ai_analysis_config& config = {}) {
    tv::debug_config whole;
    whole.ai_code_analysis_config = config;
    const linted lint(settings, {}, whole);
    lint.break_rules();
    std::string all;
    for (const tv::finding& each : lint.debug.snapshot().findings) {
      all += each.site + " ";
    }
    return all;
  };
  CHECK(sites({}) == "twice log back exp ");
  CHECK(sites({.rules = "exp*|cast_round_trip"}) == "back exp ");
  CHECK(sites({.ignored = "tw*|exp"}) == "log back ");
  CHECK(sites({.config = {.enable_deep_analysis = false}}) == "twice back exp ");
  CHECK(sites({}, {.enable_pattern_recognition = false}) == "log back exp ");
  CHECK(sites({}, {.enable_optimization_suggestions = false}) == "twice log exp ");
  CHECK(sites({}, {.enable_vulnerability_detection = false}) == "twice back ");
  CHECK(sites({}, {.max_analysis_time_secs = 0}) == "twice log back ");

  const linted idle({.config = {.confidence_threshold = 0.5, .enable_caching = false}});
  idle.break_rules();
  const names notes = idle.result().notes;
  REQUIRE(notes.size() == 2);
  CHECK(notes[0].starts_with("confidence_threshold has no effect"));

  const linted misspelt({.rules = "softmax_twice|exp_overflow"});
  CHECK(misspelt.log.count("fits no name") == 1);
}

TEST_CASE("the lint honours sampling and privacy") {
  const linted unsampled({}, {.sampling_rate = 0});
  unsampled.exp("exp", {85});
  CHECK(unsampled.found() == none);
  CHECK(contains(unsampled.result().notes.at(0), "sampling_rate left out"));

  const linted blurred({}, {.statistics_only = true});
  blurred.exp("many", {0, 1, 2, 85.25F});
  blurred.exp("one", {85.25F});
  CHECK(blurred.found().size() == 2);
  CHECK(blurred.log.count("85.25") == 0);
  CHECK(blurred.log.count("is a withheld value") == 1);
}

TEST_CASE("requests on several threads share the lint's one table") {
  const linted lint;
  const auto serve = [&] {
    for (int id = 0; id < 100; ++id) {
      const auto request = lint.debug.scope(id);
      request.activation("exp", floats{1e37F}, tv::made_by("exp", {{"x"}}));
      run(request, "relu", {{"exp"}}, {"relu"});
    }
  };
  std::thread other(serve);
  serve();
  other.join();
  CHECK(lint.found() == names{"exp_near_overflow exp"});
  CHECK(lint.result().hits.at(0).times == 200);
  CHECK(lint.result().ops == 400);
}
