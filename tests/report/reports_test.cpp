#include <array>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <tensorvigil/backend/raw.hpp>
#include <tensorvigil/collect/debug_info.hpp>
#include <tensorvigil/detect/non_finite.hpp>
#include <tensorvigil/pipeline/pipeline.hpp>
#include <tensorvigil/report/debug_info_json.hpp>
#include <tensorvigil/report/gradient_flow_json.hpp>
#include <tensorvigil/report/gradient_flow_text.hpp>

#include "support/poison.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using namespace fixture;
using Catch::Matchers::ContainsSubstring;

namespace {

using info_pipeline =
    tv::pipeline<tv::backend::raw, tv::on<tv::detect::non_finite>, tv::collect::debug_info>;

std::string json_of(info_pipeline& debug) {
  return tv::report::to_json(debug.get<tv::collect::debug_info>().result());
}

std::string sample(const char* name) {
  return (std::filesystem::path(__FILE__).parent_path() / name).string();
}

/// The error that the torsh sample gives after one edit.
std::string error_after(const std::string& from, const std::string& to) {
  std::string json = contents_of(sample("torsh_debug_info.json"));
  json.replace(json.find(from), from.size(), to);
  const auto result = tv::report::parse_debug_info(json);
  REQUIRE_FALSE(result);
  return result.error->message();
}

std::deque<tv::gradient_frame> two_frames() {
  return {{4, false, {{"stem", 1e-3, 0.5, 120, 0.5}, {"head", 1, 2, 240, 1}}},
          {5,
           false,
           {{.name = "stem", .flow_intensity = 0.2, .is_vanishing = true},
            {.name = "\x1b[2J", .non_finite_count = 1, .is_exploding = true}}}};
}

} // namespace

TEST_CASE("a report with non-finite values and a name that is not UTF-8 reads back as it was") {
  info_pipeline debug;
  debug.activation("caf\xe9", poisoned(poison::nan));
  debug.activation("caf\xe8", poisoned(poison::positive_infinity));
  debug.gradient("w", poisoned(poison::negative_infinity));
  const std::string json = json_of(debug);
  for (const char* text : {R"("NaN")", R"("Infinity")", R"("-Infinity")", R"("caf\\xe9")"}) {
    CHECK_THAT(json, ContainsSubstring(text));
  }
  const scratch_directory folder;
  REQUIRE_FALSE(tv::report::save(folder / "a/b/info.json", json));
  const auto read = tv::report::load_debug_info(folder / "a/b/info.json");
  REQUIRE(read);
  CHECK(read.value->anomalies.at(0).anomaly_type == tv::info::anomaly_type::nan_values);
  CHECK(tv::report::to_json(*read.value) == json);
}

TEST_CASE("a file of the first schema reads, and is written as it was") {
  const auto read = tv::report::load_debug_info(sample("debug_info_1.json"));
  REQUIRE(read);
  CHECK(nlohmann::json::parse(tv::report::to_json(*read.value)) ==
        nlohmann::json::parse(contents_of(sample("debug_info_1.json"))));
}

TEST_CASE("a DebugInfo of torsh opens, with the nulls that it writes for NaN") {
  const auto read = tv::report::load_debug_info(sample("torsh_debug_info.json"));
  REQUIRE(read);
  const auto& snapshot = read.value->tensor_snapshots.at("fc1").at(0);
  CHECK_FALSE(snapshot.step);
  CHECK_FALSE(snapshot.statistics.mean);
  CHECK(tv::classify(snapshot.sample_values->at(1)) == tv::float_class::nan);
  CHECK(snapshot.statistics.distribution.percentiles.at(50) == 0.5);
  CHECK(read.value->anomalies.at(0).severity == tv::severity::critical);
  CHECK(read.value->performance_issues.at(0).issue_type ==
        tv::info::performance_issue_type::io_bottleneck);
}

TEST_CASE("a bad report gives an error that names the key") {
  CHECK(error_after("\"Critical\"", "\"Grave\"") ==
        "anomalies[0].severity: expected one of Info, Low, Medium, High, Critical, found "
        "\"Grave\".");
  CHECK(error_after("[1, 2]", "[1, -2]") ==
        R"(tensor_snapshots["fc1"][0].shape[1]: expected a whole number, 0 or more, found -2.)");
  CHECK(error_after("\"location\"", "\"place\"") == "anomalies[0].location: is missing.");
  CHECK(error_after("\"device\"", "\"dtype\"").ends_with("].dtype: is given twice. Keep one."));
  CHECK(error_after("\"F32\"", "F32").starts_with("line 7: bad JSON: invalid literal"));
  CHECK_THAT(error_after("null", "NaN"), ContainsSubstring("NaN and Infinity are not numbers"));
  CHECK(tv::report::parse_debug_info("\n").error->reason == "is empty.");
  CHECK_THAT(error_after("\"50\"", "\"median\""), ContainsSubstring("keys from 0 to 100"));
  CHECK_THAT(error_after("{", R"({"schema": "tensorvigil/debug_info/2",)"),
             ContainsSubstring("schema: expected"));
  CHECK_THAT(tv::report::parse_debug_info("{").error->reason, ContainsSubstring("cut off"));
}

TEST_CASE("a file that cannot be read or written is named") {
  const scratch_directory folder;
  CHECK_THAT(tv::report::load_debug_info(folder / "absent.json").error->message(),
             ContainsSubstring("absent.json\": cannot be read"));
  REQUIRE_FALSE(tv::report::save(folder / "a/file", "text"));
  CHECK_THAT(tv::report::save(folder / "a/file/b", "").value().reason,
             ContainsSubstring("Not a directory"));
  CHECK_THAT(tv::report::save(folder / "a", "").value().reason, ContainsSubstring("be written"));
}

TEST_CASE("with statistics only, no element's value reaches a report") {
  constexpr double sentinel = 7391.125;
  for (const bool statistics_only : {false, true}) {
    info_pipeline debug{tv::limits{.statistics_only = statistics_only}};
    std::vector<double> sparse(512, 0);
    for (const double value : {0.0, sentinel}) {
      sparse[3] = value;
      for (const auto& values : {sparse, std::vector(512, value), std::vector(1, value)}) {
        const std::string name = "t" + std::to_string(values.size() + (values[0] != 0 ? 1 : 0));
        debug.activation(name, values);
        debug.gradient(name, values);
        debug.parameter(name, values);
      }
      debug.end_step();
    }
    CHECK((json_of(debug).find("7391.1") == std::string::npos) == statistics_only);
  }
}

TEST_CASE("frames as CSV") {
  CHECK(tv::report::to_csv({two_frames().front()}) ==
        "step,layer,mean_abs_grad,max_abs_grad,grad_norm,is_vanishing,is_exploding\n"
        "4,stem,1.00000000e-3,5.00000000e-1,1.20000000e2,0,0\n"
        "4,head,1.00000000e0,2.00000000e0,2.40000000e2,0,0\n");
  const auto csv = tv::report::to_csv({{0, false, {{"a,\"b\"\n"}, {"=1+1"}, {" @x,y"}, {"＝1"}}}});
  CHECK_THAT(csv, ContainsSubstring("0,\"a,\"\"b\"\"\n\",0"));
  CHECK_THAT(csv, ContainsSubstring("0,'=1+1,0"));
  CHECK_THAT(csv, ContainsSubstring("0,'＝1,0"));
  CHECK_THAT(csv, ContainsSubstring("0,\"' @x,y\",0"));
}

TEST_CASE("frames as a heat map") {
  CHECK(tv::report::heat_map(two_frames()) == "Gradient flow, steps 4 to 5 (! is not finite)\n"
                                              "         01\n"
                                              "stem    |▒░|\n"
                                              "\\x1b[2J | !|\n"
                                              "head    |█ |\n");
  CHECK_THAT(tv::report::heat_map(two_frames(), 1), ContainsSubstring("steps 5 to 5"));
  CHECK(tv::report::heat_map({}) == "No gradient frames.\n");
}

TEST_CASE("frames as JSON") {
  const auto frames = nlohmann::json::parse(tv::report::to_json(two_frames()));
  CHECK(frames.at(0).at("step").get<int>() == 4);
  CHECK(frames.at(0).at("layers").at(1).at("grad_norm").get<double>() == 240);
  CHECK(frames.at(1).at("layers").at(0).at("is_vanishing").get<bool>());
}
