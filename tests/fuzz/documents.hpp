#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tensorvigil/io/config_json.hpp>
#include <tensorvigil/io/execution_order.hpp>
#include <tensorvigil/io/json_tree.hpp>
#include <tensorvigil/io/kernel_baseline.hpp>
#include <tensorvigil/io/mapping_json.hpp>
#include <tensorvigil/report/debug_info_json.hpp>
#include <tensorvigil/report/runtime_json.hpp>

#include "io/config_upstream.hpp"
#include "json_values.hpp"
#include "target.hpp"

// Settings and the other JSON files. An input's first letter says which.
namespace fuzz::documents {

namespace tv = tensorvigil;

inline inputs seeds() {
  const std::string hooks =
      R"(/* a */ {"debug_dir": 1, "max_tracked_tensors": 1e3, "output_dir": "\u00e9", "hooks": [
{"hook_id": "a", "hook_type": "GradientHook", "condition": {"OnValueRange": {"min": "-Infinity"}},
 "actions": ["LogTensor", {"SaveTensor": {"path": "p"}}], "pattern": "fc*"}, // b
{"condition": {"OnIteration": 5}}, {"condition": {"Custom": "max > 1"}}, {"condition": "OnNaN"},
{"condition": {"OnGradientExplosion": {"threshold": 100}}, "active": false},]})";
  return {
      'c' + hooks,
      'c' + as_utf16(hooks),
      'c' + std::string(fixture::upstream_defaults),
      'c' + std::string(fixture::upstream_optional_parts),
      R"(m{"schema": "tensorvigil/mapping/1", "order": "entries", "ignore": ["a*"], "tensors": [
{"reference": "a.{n}", "run": {"name": "b", "role": "gradient", "occurrence": -1, "step": 2,
 "join": 0, "apply": [{"reshape": [-1, 2]}, {"permute": [1, 0]}, {"tail": -2},
 {"slice": {"axis": 0, "start": 1, "stop": 5, "step": 2}}]}}]})",
      R"(b{"schema":"tensorvigil/kernel_baseline/1","times":[
{"kind":"op","name":"a","shapes":"[2]","device":null,"samples":9,"median_ns":1.5,"p90_ns":2e3},
{"kind":"step","phase":"training","median_ns":0,"p90_ns":0,"later":[{}]}]})",
      R"(d{"schema":"tensorvigil/dump/1"}
{"name":"a","file":"a.npy","step":1.0,"role":"gradient","dtype":"bf16","scope":null})",
      R"(o{"w":{"shape":[1]},"__metadata__":{"format":"pt","order":"[\"b\", \"a\"]"}})",
      'i' + nlohmann::json::parse(test_file("report/debug_info_1.json")).dump(),
      'i' + test_file("report/torsh_debug_info.json"),
      's' + tv::report::to_json(tv::runtime::summary{.edge_timings = {{"a", "b", {}}}}),
      R"(s{"edge_timings":[{"from":"a","to":"b","samples":1,"avg_duration_ns":2}]})",
      'a' + tv::report::to_json(tv::runtime::audit{.missing_gradients = {{"root", "key"}},
                                                   .tensor_conflicts = {{}},
                                                   .gradient_conflicts = {{}},
                                                   .identity_mismatches = {{}}}),
      R"(j{"a\n":[1,-2,0.5e-3,18446744073709551615,true,null],"\ud83d\ude00":{"b":"\u00e9\/"}})"};
}

inline void read_config(std::string_view text) {
  const tv::loaded_config loaded = tv::parse_config(text);
  if (!loaded.error) {
    const tv::formatted_config saved = tv::format_config(loaded.config);
    require(!saved.error && tv::parse_config(saved.text).config == loaded.config,
            "a configuration that loads is saved as itself");
  }
}

inline void read_baseline(const std::string& path) {
  tv::detail::kernels::baseline first;
  tv::detail::kernels::baseline second;
  if (read_baseline(path, first)) {
    return;
  }
  // Names that are not UTF-8 are escaped, which may change their order.
  const std::string saved = baseline_text(first);
  require(
      saved.find("\\\\x") != std::string::npos ||
          (!read_baseline(scratch_file("copy", saved), second) && baseline_text(second) == saved),
      "a baseline that loads is saved as itself");
}

inline void read_report(std::string_view text, const auto& parse) {
  if (const auto first = parse(text)) {
    const std::string saved = tv::report::to_json(*first.value);
    const auto second = parse(saved);
    require(second && tv::report::to_json(*second.value) == saved,
            "a report that loads is saved as itself");
  }
}

inline void read_any_json(std::string_view text) {
  tv::detail::json_cursor(text).skip();
  nlohmann::json tree;
  // That parser passes over a byte-order mark, and takes a zero byte for the end.
  if (!text.starts_with('\xef') && text.find('\0') == std::string_view::npos &&
      !tv::detail::parse_json(text, tree, {})) {
    require(tree == nlohmann::json::parse(text), "the bounded tree is the parser's own");
    compare_cursor(text, tree);
  }
}

inline void run(std::string_view input) {
  if (input.empty()) {
    return;
  }
  const std::string_view text = input.substr(1);
  std::vector<tv::detail::dumped_tensor> dumped;
  std::vector<std::string> warnings;
  switch (input.front()) {
  case 'c':
    read_config(text);
    break;
  case 'm':
    static_cast<void>(tv::load_mapping(scratch_file("input", text)));
    break;
  case 'b':
    read_baseline(scratch_file("input", text));
    break;
  case 'd':
    read_dump_index(scratch_file("input", text), dumped, warnings);
    break;
  case 'o': // The length before the header reaches to the end of any file.
    tv::detail::safetensors_order(scratch_file("input", std::string(8, '\1').append(text)));
    break;
  case 'i':
    read_report(text, tv::report::parse_debug_info);
    break;
  case 's':
    read_report(text, tv::report::parse_runtime_summary);
    break;
  case 'a':
    read_report(text, tv::report::parse_runtime_audit);
    break;
  default:
    read_any_json(text);
  }
}

} // namespace fuzz::documents
