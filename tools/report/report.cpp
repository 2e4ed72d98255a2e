#include <cstddef>
#include <string>
#include <vector>

#include "commands.hpp"
#include "console.hpp"
#include "output_file.hpp"
#include "report/frame.hpp"
#include "report/json_stream.hpp"
#include "report/timeline.hpp"
#include "run/assessment.hpp"

namespace tensorvigil::tool {
namespace {

void write(page::json_stream& out, const std::vector<std::string>& texts) {
  out.open('[');
  for (const std::string& each : texts) {
    out.text(each);
  }
  out.close(']');
}

void write(page::json_stream& out, const placed_finding& placed) {
  const finding& found = placed.found;
  out.open('{').key("kind").text(found.kind).key("severity").text(name_of(found.severity));
  out.key("site").text(found.site).key("role").text(name_of(found.role));
  out.key("message").text(found.message).key("advice").text(found.advice);
  out.key("run").whole(placed.run).key("phase").text(name_of(found.phase));
  out.key("from_replay").flag(placed.from_replay).key("echoes").whole(found.echoes);
  write(out.key("echo_sites"), found.echo_sites);
  if (placed.has_step) { // as text, since a script's numbers have only 53 bits
    out.key("step").text(std::to_string(found.step));
    out.key("last_step").text(std::to_string(found.last_step));
  }
  if (placed.time) {
    out.key("milliseconds").whole(*placed.time / 1'000'000);
  }
  if (found.scope) {
    out.key("scope").text(*found.scope);
  }
  if (found.index) {
    out.key("index").open('[');
    for (const auto place : *found.index) {
      out.text(std::to_string(place));
    }
    out.close(']');
  }
  out.key("evidence").open('[');
  for (const measurement& each : found.evidence) {
    out.open('[').text(each.name).number(each.value, 17).close(']');
  }
  out.close(']').close('}');
}

void write(page::json_stream& out, const assessment& verdict) {
  out.open('{').key("runs").whole(verdict.runs).key("steps").whole(verdict.steps);
  out.key("requests").whole(verdict.requests).key("sites").whole(verdict.sites);
  write(out.key("files"), verdict.files);
  write(out.key("caveats"), verdict.caveats);
  out.key("facts").open('[');
  for (const run_fact& each : verdict.facts) {
    out.open('[').text(each.key).text(each.value).close(']');
  }
  out.close(']').key("findings").open('[');
  for (const placed_finding& each : verdict.findings) {
    write(out, each);
  }
  out.close(']');
  if (const placed_finding* const cause = verdict.first_cause()) {
    out.key("first_cause").whole(static_cast<std::size_t>(cause - verdict.findings.data()));
  }
  out.close('}');
}

} // namespace

exit_status run_report(const report_options& options) {
  // Opened first, so that a bad name is refused before a long trace is read.
  output_file file(options.output, options.traces.paths);
  page::timeline rows;
  const assessment verdict = assess(options.traces, rows);

  file.write(page::before_data);
  page::json_stream out(file);
  write(out.open('{').key("verdict"), verdict);
  rows.write(out.key("timeline"));
  out.key("checks").verbatim(runtime_json(verdict)).close('}');
  file.write(page::after_data);
  file.commit();

  if (options.output != "-") {
    print("Wrote " + printable(options.output) + '\n');
  }
  return exit_status::clean;
}

} // namespace tensorvigil::tool
