#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <tensorvigil/io/config_json.hpp>

#include "io/config_upstream.hpp"
#include "support/captured_log.hpp"
#include "support/poison.hpp"
#include "support/scratch_directory.hpp"

namespace tv = tensorvigil;
using namespace fixture;
using verb = tv::debug_action::verb;

namespace {

tv::debug_config parsed(std::string_view json) {
  const tv::loaded_config loaded = tv::parse_config(json);
  CHECK((loaded.error ? loaded.error->message() : "").empty());
  return loaded.config;
}

std::string refusal(std::string_view json) {
  const tv::loaded_config loaded = tv::parse_config(json, "a.json");
  CHECK(loaded.config == tv::debug_config{.statistics_only = true});
  return loaded.error ? loaded.error->message() : "accepted";
}

std::string utf16(std::u16string_view units, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : units) {
    bytes += static_cast<char>(big_endian ? unit / 256 : unit % 256);
    bytes += static_cast<char>(big_endian ? unit % 256 : unit / 256);
  }
  return bytes;
}

} // namespace

TEST_CASE("every field is optional, and a saved file gives only what was given") {
  CHECK(parsed("{}") == tv::debug_config{});
  CHECK(parsed(tv::format_config({}).text) == tv::debug_config{});
  const tv::debug_config given{.enable_visualization = false, .max_tracked_tensors = 1000};
  CHECK(parsed(tv::format_config(given).text) == given);
}

TEST_CASE("a file of trustformers-debug opens, and its defaults are ours") {
  const tv::environmental_config spelt{.energy_price_per_kwh = 0.12,
                                       .monitoring_interval_secs = 60};
  CHECK(parsed(upstream_defaults) == tv::debug_config{.enable_tensor_inspection = true,
                                                      .enable_gradient_debugging = true,
                                                      .enable_model_diagnostics = true,
                                                      .enable_visualization = false,
                                                      .enable_memory_profiling = true,
                                                      .enable_computation_graph_analysis = true,
                                                      .max_tracked_tensors = 1000,
                                                      .max_gradient_history = 100,
                                                      .sampling_rate = 1,
                                                      .environmental_monitoring_config = spelt});
  CHECK(parsed(upstream_optional_parts) ==
        tv::debug_config{.neural_network_debugging_config = tv::transformer_debug_config{},
                         .distributed_debugging_config = tv::distributed_debug_config{}});
}

TEST_CASE("a setting of torsh is named once as ignored") {
  const auto loaded = tv::parse_config(R"({"debug_dir": "./debug", "sampling_rate": 0.5})");
  CHECK(loaded.config == tv::debug_config{.sampling_rate = 0.5});
  CHECK(loaded.notes == std::vector<std::string>{
                            "debug_dir is a setting of torsh, and is ignored. Use output_dir."});
}

TEST_CASE("hooks are read and written in serde's spelling") {
  constexpr std::string_view json = R"([
    {"hook_id": "a", "hook_type": "ForwardHook", "pattern": "fc*", "condition": "Always",
     "actions": ["LogTensor", {"SaveTensor": {"path": "a/b"}}, "AnalyzeTensor", "BreakInteractive",
                 {"LogWarning": {"message": "m"}}, "StopExecution", "CaptureStackTrace",
                 "VisualizeTensor"], "active": false},
    {"hook_type": "BackwardHook", "condition": "OnNaN"},
    {"hook_type": "ParameterUpdateHook", "condition": "OnInf"},
    {"hook_type": "GradientHook", "condition": {"OnGradientExplosion": {"threshold": 2.5}}},
    {"hook_type": "OperationHook", "condition": {"OnValueRange": {"min": -1, "max": "Infinity"}}},
    {"condition": "OnShapeMismatch"},
    {"condition": {"OnIteration": 18446744073709551615}},
    {"condition": {"Custom": "mean > 1"}}])";
  using type = tv::hook_type;
  namespace on = tv::trigger;
  const std::vector<tv::debug_action> all = {
      {verb::log_tensor},          {verb::save_tensor, "a/b"}, {verb::analyze_tensor},
      {verb::break_interactive},   {verb::log_warning, "m"},   {verb::stop_execution},
      {verb::capture_stack_trace}, {verb::visualize_tensor}};
  const double infinity = as_double(poison::positive_infinity);
  const tv::debug_config config{
      .hooks = {{"a", type::forward, "fc*", on::always{}, all, false},
                {.hook_type = type::backward, .condition = on::on_nan{}},
                {.hook_type = type::parameter_update, .condition = on::on_inf{}},
                {.hook_type = type::gradient, .condition = on::on_gradient_explosion{2.5}},
                {.hook_type = type::operation, .condition = on::on_value_range{-1, infinity}},
                {.condition = on::on_shape_mismatch{}},
                {.condition = on::on_iteration{UINT64_MAX}},
                {.condition = on::custom{"mean > 1"}}}};
  CHECK(parsed(R"({"hooks": )" + std::string(json) + "}") == config);

  const std::string saved = tv::format_config(config).text;
  CHECK(parsed(saved) == config);
  const auto expected = nlohmann::ordered_json::parse(json);
  const auto written = nlohmann::ordered_json::parse(saved)["hooks"];
  CHECK(written[0] == expected[0]);
  for (std::size_t hook = 0; hook < expected.size(); ++hook) {
    CHECK(written[hook]["condition"] == expected[hook]["condition"]);
  }
}

TEST_CASE("a range with one bound is open at the other end") {
  const auto config = parsed(R"({"hooks": [{"condition": {"OnValueRange": {"max": 6}}}]})");
  CHECK(std::get<tv::trigger::on_value_range>(config.hooks.at(0).condition).min < -1e308);
}

TEST_CASE("a file loads as editors and shells save it") {
  const tv::debug_config expected{.max_tracked_tensors = 2000, .output_dir = "//é#€😀\",}"};
  CHECK(parsed("\xef\xbb\xbf// \"why\r\n{ /* a\r\nb */ \"max_tracked_tensors\": 2e3, # c\r\n"
               R"("output_dir": "//é#€😀\",}", )"
               "\r\n// \"sampling_rate\": 0\r\n}// end") == expected);
  const std::u16string text = uR"({"max_tracked_tensors": 2000.0, "output_dir": "//é#€😀\",}"})";
  for (const bool big_endian : {false, true}) {
    CHECK(parsed(utf16(u"\ufeff" + text + u"\r\n", big_endian)) == expected);
    CHECK(parsed(utf16(text, big_endian)) == expected);
    CHECK(contains(refusal(utf16(text, big_endian) + " "), "not text in UTF-8 or UTF-16"));
    CHECK(contains(refusal(utf16(text + char16_t{0xd800}, big_endian)), "not text in UTF-8"));
  }
  CHECK(contains(refusal(std::string_view("{}\0junk", 7)), "not text in UTF-8"));
}

TEST_CASE("an error gives the file, the key or the line, and what was expected") {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {R"({"sampling_rate": 50})", "sampling_rate: must be a number from 0 to 1, not 50."},
      {R"({"statistics_only": "yes"})",
       R"(statistics_only: must be true or false, not the text "yes".)"},
      {R"({"max_tracked_tensors": -1})", "max_tracked_tensors: must be a whole number, 0 or more"},
      {R"({"max_gradient_history": 1.5})",
       "max_gradient_history: must be a whole number, 1 or more"},
      {R"({"max_tracked_tensors": 1e30})", "max_tracked_tensors: must be a whole number in plain"},
      {R"({"output_dir": "C:\temp"})", "output_dir: must be a path with no control character"},
      {R"({"samplng_rate": 1})", "samplng_rate: is not a setting. The nearest is sampling_rate."},
      {R"({"Visualization": 1})", "Visualization: is not a setting. The nearest is enable_visual"},
      {R"({"a\nb": 1})", R"("a\x0ab": is not a setting.)"},
      {R"({"graph_analysis_config": true})", "graph_analysis_config: must be an object"},
      {R"({"neural_network_debugging_config": {"attention_config": {"attention_threshold": 2}}})",
       "neural_network_debugging_config.attention_config.attention_threshold: must be a number"},
      {R"({"environmental_monitoring_config": {"pue": 0.9}})",
       "environmental_monitoring_config.pue: must be a finite number, 1 or more, not 0.9."},
      {R"({"environmental_monitoring_config": {"region": "0123456789 0123456789 0123456789 )"
       R"(0123456789 0123456789 0123456789"}})",
       "environmental_monitoring_config.region: must be text of at most 64 bytes."},
      {R"({"hooks": {}})", "hooks: must be a list in [ ], not an object."},
      {R"({"hooks": [{}, {"active": true, "active": false}]})", "hooks[1].active: is given twice."},
      {R"({"hooks": [{"condition": "OnNan"}]})",
       "hooks[0].condition: must be one of Always, OnNaN"},
      {R"({"hooks": [{"condition": "OnIteration"}]})", "hooks[0].condition.OnIteration: must be a"},
      {R"({"hooks": [{"condition": {"OnInf": 1}}]})", "hooks[0].condition.OnInf: takes no value."},
      {R"({"hooks": [{"actions": [{"SaveTensor": {"pth": ""}}]}]})",
       "hooks[0].actions[0].SaveTensor.pth: is not a setting. The nearest is path."},
      {"[]", "the top level must be an object"},
      {" // nothing\n", "empty."},
      {"/*\n*/{\"a\": 1\n\"b\": 2}", "line 3: bad JSON: unexpected string literal; expected '}'."},
      {"{\n\"a\": True}", "line 2: bad JSON: invalid literal"},
      {"{} /* open", "line 1: bad JSON: invalid literal"},
      {R"({"sampling_rate": 1e999})", "line 1: bad JSON: a number is too large."}};
  for (const auto& [json, start] : cases) {
    const std::string expected = "\"a.json\": " + std::string(start);
    CHECK(refusal(json).substr(0, expected.size()) == expected);
  }
}

TEST_CASE("size, nesting and the number of keys are limited") {
  std::string largest = "{}";
  largest.resize(tv::detail::max_config_bytes, ' ');
  CHECK(parsed(largest) == tv::debug_config{});
  CHECK(contains(refusal(largest + " "), "larger than the limit of 1048576 bytes"));
  CHECK(contains(refusal(std::string(10000, '[')), "deeper than the limit of 16 levels"));
  std::string wide = "{";
  for (int key = 0; key < 1000; ++key) {
    wide += "\"k" + std::to_string(key) + "\": 0,";
  }
  CHECK(contains(refusal(wide + "}"), "k256: is past the limit of 256 keys"));
}

TEST_CASE("a saved file loads equal, and a save that fails leaves the old one") {
  namespace fs = std::filesystem;
  const scratch_directory folder;
  const std::string path = folder / "new/a.json";
  const tv::debug_config config{
      .output_dir = "runs\\é",
      .sampling_rate = 0.1 + 0.2,
      .interpretability_config = {.attribution_methods = {tv::attribution_method::lrp}},
      .environmental_monitoring_config = {.region = "Zürich", .carbon_intensity_override = 12},
      .statistics_only = true};
  fs::create_symlink("new/a.json", folder / "link"); // to nothing, at first
  REQUIRE_FALSE(tv::save_config(folder / "link", {}));
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  REQUIRE_FALSE(tv::save_config(folder / "link", config));
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  CHECK(tv::save_config(path, {.sampling_rate = 2}).value().place == "sampling_rate");
  CHECK(tv::save_config(path, {.output_dir = "\xff"}).value().place == "output_dir");
  CHECK(tv::save_config(path, {.output_dir = std::string(tv::detail::max_config_bytes, 'a')}));
  for (const std::string& unwritable : {folder / "new", path + "/below", std::string()}) {
    CHECK(contains(tv::save_config(unwritable, {}).value().reason, "cannot be written"));
  }
  CHECK(tv::load_config(path).config == config);
  CHECK(folder.files() == std::set<std::string>{"link", "new/a.json"});
}

TEST_CASE("a file that cannot be read, or is too large, is an error that names it") {
  const scratch_directory folder;
  std::ofstream(folder / "large") << std::string(tv::detail::max_config_bytes + 1, ' ');
  const std::pair<std::string, std::string_view> cases[] = {{folder / "absent", "cannot be read"},
                                                            {folder / ".", "cannot be read"},
                                                            {folder / "large", "larger than"}};
  for (const auto& [path, reason] : cases) {
    const tv::failure error = tv::load_config(path).error.value();
    CHECK(error.file == path);
    CHECK(contains(error.reason, reason));
  }
}
