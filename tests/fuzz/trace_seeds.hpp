#pragma once

#include <algorithm>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "target.hpp"

// Traces of both formats, for the readers and for the command.
namespace fuzz {

/// Detectors need more steps than an input has room for. So in a short one, the lines from the
/// first that has a `#` are repeated, with 1, 2 and so on in its place.
inline std::string with_repeats(std::string_view input) {
  const std::size_t mark = input.find('#');
  if (mark == std::string_view::npos || input.size() > 1200) {
    return std::string(input);
  }
  const std::size_t start = input.rfind('\n', mark) + 1;
  std::string out(input.substr(0, start));
  for (int count = 1; count <= 32; ++count) {
    for (const char each : input.substr(start)) {
      out += each == '#' ? std::to_string(count) : std::string{each};
    }
  }
  return out;
}

inline inputs trace_seeds() {
  const std::string recorded = test_file("tools/trace_1.jsonl");
  const std::string header =
      R"({"kind":"header","schema":"tensorvigil/trace/1","run":"r","segment":1,"began":5})"
      "\n";
  const std::string step = R"({"kind":"step","step":#,"time":#000000})"
                           "\n";
  inputs all = {recorded, as_utf16(header + R"({"kind":"fact","key":"\u00e9","value":"\n"})")};
  std::istringstream lines(recorded.substr(recorded.find('\n') + 1));
  for (std::string line; std::getline(lines, line);) {
    all.push_back(header + line + '\n');
    if (const std::size_t at = line.find(R"("step":0)"); at != std::string::npos) {
      all.push_back((header + line.replace(at + 7, 1, "#")).append("\n").append(step));
    }
  }
  for (const char* const more :
       {R"({"kind":"scalar","step":#,"site":"loss","is":"loss","value":1e#,"expected":["nan"]}
{"kind":"scalar","step":#,"site":"held out","is":"validation_loss","value":#})",
        R"({"kind":"tensor","step":#,"site":"w","role":"gradient","dtype":"f16","shape":[2],)"
        R"("non_finite":{},"zeros":0,"min":1,"max":1e#,"mean":1,"m2":1e#,"exponent":#})",
        R"({"kind":"tensor","step":#,"site":"h","role":"activation","dtype":"f32","shape":[64,2],)"
        R"("activation":"relu","channel_axis":-1,"device":"cuda:0","non_finite":{"nan":[1,0]},)"
        R"("note":"n","cause":{"mechanism":"overflow","op":"exp","row":[1],"slot":0},)"
        R"("channels":{"size":2,"zero":[64,#],"non_finite":[0,1],"sums":[0,1],"squares":[0,1]}})",
        R"({"kind":"activity","step":#,"is":"copy_to_host","name":"a","nanoseconds":9,"bytes":4}
{"kind":"op","step":#,"name":"b","type":"mm","inputs":["a"],"device":"cuda:0","nanoseconds":#})",
        R"({"kind":"fact","key":"rank","value":"0"}
{"kind":"fact","key":"world_size","value":"2"}
{"kind":"collective","step":#,"name":"g","type":"all_reduce","dtype":"f32","shape":[2],"time":#})",
        R"({"kind":"context","request":#,"scope":"s#","watched":true}
{"kind":"scalar","step":0,"request":#,"site":"t","is":"step_time","value":#}
{"kind":"lost","lines":#})",
        R"({"kind":"analysis","step":#,"id":#,"type":"t","headline":"h","notes":["n"],)"
        R"("columns":["a","b"],"rows":[[1.5,"x"],[null,"NaN"]],"rows_left_out":1,"findings":[)"
        R"({"type":"f","severity":"high","site":"s","message":"m","evidence":{"e":1}}]})",
        R"({"kind":"finding","step":#,"id":#,"type":"f","severity":"low","site":"s","echoes":1,)"
        R"("role":"scalar","message":"m","history":[{"step":0,"site":"a","figure":2}]})",
        R"({"kind":"header","schema":"tensorvigil/trace/1","run":"r","segment":#1,"began":5})"}) {
    all.push_back((header + more).append("\n").append(step));
  }
  all.push_back(header +
                R"({"kind":"tensor","step":0,"site":"fc","role":"activation","dtype":"f32",)"
                R"("shape":[2,3],"non_finite":{},"min":-1,"max":2,"mean":1,"m2":4,)"
                R"("fingerprint":{"exponent":-20,"non_finite":0,"sums":")" +
                std::string(342, 'B') + "==\"}}\n");
  return all;
}

inline inputs candle_graph_seeds() {
  const std::string run = R"("entrypoint":"e","profile":"debug","cfg":["a"],"phase":"train"})";
  const std::pair<std::string, const char*> records[] = {
      {"tensor", R"("event_id":"t#","static_id":"x","step":#,"shape":[2,#],"dtype":"f32",)"
                 R"("device":"cpu","contiguous":true,"requires_grad":false,"varying_axes":[0]})"},
      {"operation", R"("event_id":"o#","op":"mm","static_id":"y","inputs":["t#"],"output":"t1",)"
                    R"("duration_ns":#000,"source":"a.rs:1"})"},
      {"gradient",
       R"("event_id":"g#","root":"r","key":"w","state":"present","norm":1e#,"step":#})"},
      {"value", R"("event_id":"v#","static_id":"x","min":-1,"max":#,"abs_max":#,"step":#,)"
                R"("nonfinite_count":1,"saturated_count":2})"},
      {"edge_timing",
       R"("event_id":"e#","from_static_id":"x","to_static_id":"y","duration_ns":#})"}};
  const std::string meta = R"({"kind":"meta","schema":"candle-graph/runtime/3",)" + run + '\n';
  std::string lines = meta;
  std::string document = R"({"schema":"candle-graph/runtime/1","run":{)" + run;
  inputs all;
  for (const auto& [kind, fields] : records) {
    const std::string line = R"({"kind":")" + kind + "\"," + fields + '\n';
    all.push_back(meta + line);
    lines += line;
    document += ",\n\"" + kind + "s\":[{" + fields + ']';
  }
  all.push_back(lines);
  std::ranges::replace(lines, '#', '1');
  std::ranges::replace(document, '#', '1');
  all.insert(all.end(), {lines, as_utf16(lines), document + '}'});
  return all;
}

} // namespace fuzz
