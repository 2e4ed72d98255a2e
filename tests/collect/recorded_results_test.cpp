#include <array>
#include <string>
#include <variant>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/collect/trace.hpp>
#include <tensorvigil/pipeline/replay.hpp>
#include <tensorvigil/tensorvigil.hpp>

#include "support/captured_log.hpp"
#include "support/only_finding.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using fixture::contains;
using fixture::only_finding;

namespace {

struct remembering_log : tv::act::log_warning {
  using depends_on = tv::collect::flight_recorder;
};

using recorder =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite, remembering_log>,
                 tv::on<tv::detect::failed_check, remembering_log>, tv::collect::trace>;

constexpr tv::collect::trace nowhere{"/dev/null"};

tv::analysis failure_at(const char* site, tv::severity level = tv::severity::high) {
  return {"check",
          "One is wrong.",
          {"A note."},
          {"name", "error", "resolution"},
          {{site, 0.1, {}}, {"short"}},
          {{.kind = "wrong", .severity = level, .site = site, .message = "is off."}}};
}

struct counted_result {
  int* conversions;

  [[nodiscard]] tv::analysis to_analysis() const {
    ++*conversions;
    return failure_at("w");
  }
};

struct shelf : tv::trace_listener {
  std::vector<tv::analysis> results;
  std::vector<tv::run_state> runs;
  std::uint64_t rows_left_out = 0;
  int gaps = 0;

  explicit shelf(const std::string& path) {
    const auto failed = tv::read_trace(path, *this);
    REQUIRE((failed ? failed->message() : "").empty());
  }

  void on_gap(const tv::failure& /*what*/) override {
    ++gaps;
  }
  void on_analysis(const tv::analysis_event& event) override {
    results.push_back(event.result);
    runs.push_back(event.run);
    rows_left_out += event.rows_left_out;
  }
};

struct hen;
struct egg {
  static constexpr auto kind = tv::policy_kind::collector;
  using depends_on = hen;
  void on_step(const tv::step_event& /*event*/) {}
};
struct hen : egg {
  using depends_on = tv::features<egg, tv::collect::flight_recorder>;
};

template <class... Features>
using policies_of = typename tv::detail::composition<Features...>::type::policies;

} // namespace

TEST_CASE("a dependency joins once, and only if what needs it is on") {
  using all = tv::detail::list<egg, hen, tv::collect::flight_recorder>;
  STATIC_CHECK(std::same_as<policies_of<egg>, all>);
  STATIC_CHECK(std::same_as<policies_of<tv::when<false, egg>, egg, hen>, all>);
  STATIC_CHECK(policies_of<tv::when<false, egg>>::size == 0);
}

TEST_CASE("a result is converted only for a pipeline that is on") {
  int conversions = 0;
  const counted_result result{&conversions};
  CHECK_FALSE(tv::pipeline<tv::backend::raw>().record(result).alarm);
  CHECK_FALSE(tv::probe().record(result).alarm);
  CHECK(conversions == 0);

  fixture::captured_log log;
  const recorder debug{nowhere, log.sink()};
  CHECK(tv::probe(debug).record(result).alarm);
  CHECK(conversions == 1);
  CHECK(only_finding(debug).detector == "failed_check");
  CHECK(log.count("\"w\" is off.") == 1);
}

TEST_CASE("a failed check that repeats is an echo") {
  fixture::captured_log log;
  const recorder debug{nowhere, log.sink()};
  debug.record(failure_at("w"));
  debug.end_step();
  CHECK_FALSE(debug.record(failure_at("w")).alarm);
  CHECK(only_finding(debug).echoes == 1);
  CHECK(only_finding(debug).last_step == 1);

  CHECK(debug.record(failure_at("b")).alarm);
  CHECK(debug.record(failure_at("w", tv::severity::critical)).alarm);
  CHECK(debug.scope(7).record(failure_at("w")).alarm);
  debug.resume();
  CHECK(debug.record(failure_at("w")).alarm);
}

TEST_CASE("an analysis comes back from a trace, and outlives its segment") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  fixture::captured_log log;
  {
    const recorder debug{tv::collect::trace{.path = path, .max_bytes = 1 << 16}, log.sink()};
    for (int step = 0; step < 3000; ++step) {
      if (step == 1000) {
        debug.scope("r").record(failure_at("w"));
      } else if (step == 1001 || step == 1500) {
        debug.record(tv::analysis{.kind = "forecast", .headline = std::to_string(step)});
      }
      debug.loss(1);
      debug.end_step();
    }
  }
  const shelf read(path);
  CHECK(read.gaps == 1);
  REQUIRE(read.results.size() == 2);
  tv::analysis expected = failure_at("w");
  expected.rows[1].resize(3);
  CHECK(read.results[0].rows == expected.rows);
  CHECK(read.results[0].columns == expected.columns);
  CHECK(read.results[0].notes == expected.notes);
  CHECK(read.runs[0].scope == "r");
  CHECK(read.results[1].headline == "1500");
  CHECK(read.runs[1].step == 1500);

  recorder again{nowhere, log.sink()};
  REQUIRE(tv::replay(path, again));
  CHECK(only_finding(again).scope == "r");
}

TEST_CASE("rows that a line has no room for are counted") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  tv::analysis table{.kind = "forecast", .columns = {"row"}};
  for (int row = 0; row < 5000; ++row) {
    table.rows.push_back({static_cast<double>(row)});
  }
  recorder{tv::collect::trace{.path = path, .max_bytes = 1 << 16}}.record(table);
  const shelf read(path);
  const auto& rows = read.results.at(0).rows;
  REQUIRE(rows.size() > 100);
  CHECK(rows.back() == table.rows[rows.size() - 1]);
  CHECK(read.rows_left_out != 0);
  CHECK(rows.size() + read.rows_left_out == 5000);
}

TEST_CASE("statistics_only blurs the figures of an analysis, and not its names") {
  const fixture::scratch_directory folder;
  const std::string path = folder / "run.jsonl";
  const std::string sentence =
      R"("fc 1.2345" is 1.2345 at [37, 101] (not -77777), in blk.37 at step 1234.)";
  fixture::captured_log log;
  recorder{tv::collect::trace{path}, tv::limits{.statistics_only = true}, log.sink()}.record(
      tv::analysis{"check",
                   sentence,
                   {sentence},
                   {"name", "value", "description"},
                   {{"37", 1.2345, sentence}},
                   {{.message = sentence, .evidence = {{"value", 1.2345}}}}});
  const std::string blurred =
      R"("fc 1.2345" is 1.25 at [37, 101] (not -7.782e+04), in blk.37 at step 1234.)";
  const tv::analysis read = shelf(path).results.at(0);
  CHECK(read.headline == blurred);
  CHECK(read.notes.at(0) == blurred);
  CHECK(read.rows.at(0) == std::vector<tv::analysis::cell>{"37", 1.25, blurred});
  CHECK(read.findings.at(0).measured("value") == 1.25);
  CHECK(log.count(blurred) == 1);
}

TEST_CASE("a replay gives the live cause and history of an absorbed infinity") {
  const fixture::scratch_directory folder;
  fixture::captured_log log;
  const auto record = [&](const std::string& path, double sampling_rate) {
    const recorder debug{tv::collect::trace{path, sampling_rate}, log.sink()};
    const std::array<float, 4> zeros = {};
    for (const float outlier : {2.0F, 40.0F, 800.0F}) {
      const std::array<float, 4> x = {outlier, 0, 1, 0};
      const tv::view input(x.data(), {1, 4});
      debug.activation("x", input);
      debug.activation("norm", outlier == 800 ? tv::view(zeros.data(), {1, 4}) : input,
                       tv::made_by("layer_norm", {{"x", input}}));
      debug.end_step();
    }
    return only_finding(debug);
  };
  const auto replayed = [&](const std::string& path) {
    recorder debug{nowhere, log.sink()};
    REQUIRE(tv::replay(path, debug));
    return only_finding(debug);
  };
  const tv::finding live = record(folder / "whole.jsonl", 1);
  CHECK(contains(describe(live), "\"x\" went from 2 at step 0 to 800 at step 2."));
  const tv::finding again = replayed(folder / "whole.jsonl");
  CHECK(describe(again) == describe(live));
  CHECK(again.history.size() == 6);

  record(folder / "sampled.jsonl", 0);
  const tv::root_cause cause = replayed(folder / "sampled.jsonl").cause.value_or(tv::root_cause{});
  CHECK(cause.mechanism == tv::mechanism::absorbed_infinity);
  CHECK(cause.op == "layer_norm");
  CHECK(cause.input == "x");
  CHECK(cause.row == tv::axes{0});
}
