#include <algorithm>
#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "commands.hpp"
#include "console.hpp"
#include "diff/reference.hpp"
#include "output_file.hpp"
#include "report/frame.hpp"
#include "report/json_stream.hpp"
#include "report/timeline.hpp"
#include "run/assessment.hpp"

namespace tensorvigil::tool {
namespace {

constexpr std::size_t max_rows = 1000; // of one analysis

void write(page::json_stream& out, const std::vector<std::string>& texts) {
  out.open('[');
  for (const std::string& each : texts) {
    out.text(each);
  }
  out.close(']');
}

void write(page::json_stream& out, const root_cause& cause) {
  const auto given = [&](const char* key, const auto& value) {
    if (value) {
      out.key(key).text(detail::text({*value}));
    }
  };
  out.open('{').key("mechanism").text(name_of(cause.mechanism));
  out.key("op").text(cause.op).key("input").text(cause.input);
  given("row", cause.row);
  given("channel", cause.channel);
  given("slot", cause.slot);
  given("scale_exponent", cause.scale_exponent);
  out.close('}');
}

void write(page::json_stream& out, const std::vector<history_entry>& history) {
  out.open('[');
  for (const history_entry& each : history) {
    out.open('[').text(std::to_string(each.step)).text(each.site).text(name_of(each.role));
    out.number(each.figure, 6).whole(each.non_finite).close(']');
  }
  out.close(']');
}

void write(page::json_stream& out, const analysis::cell& cell) {
  if (const auto* const words = std::get_if<std::string>(&cell)) {
    out.text(*words);
  } else {
    const auto* const figure = std::get_if<double>(&cell);
    out.number(figure != nullptr ? std::optional(*figure) : std::nullopt, 16);
  }
}

void write(page::json_stream& out, const placed_analysis& placed) {
  const analysis& result = placed.result;
  out.open('{').key("kind").text(result.kind).key("headline").text(result.headline);
  out.key("step").text(std::to_string(placed.step)).key("run").whole(placed.run);
  out.key("joint").flag(placed.joint);
  if (placed.scope) {
    out.key("scope").text(*placed.scope);
  }
  if (!result.findings.empty()) {
    out.key("severity")
        .text(name_of(std::ranges::max_element(result.findings, {}, &finding::severity)->severity));
  }
  write(out.key("notes"), result.notes);
  write(out.key("columns"), result.columns);
  const std::size_t shown = std::min(result.rows.size(), max_rows);
  out.key("rows").open('[');
  for (std::size_t row = 0; row < shown; ++row) {
    out.open('[');
    for (const analysis::cell& cell : result.rows[row]) {
      write(out, cell);
    }
    out.close(']');
  }
  out.close(']').key("rows_left_out").whole(placed.rows_left_out + result.rows.size() - shown);
  out.key("others").whole(placed.others).close('}');
}

void write(page::json_stream& out, const placed_finding& placed) {
  const finding& found = placed.found;
  out.open('{').key("kind").text(found.kind).key("severity").text(name_of(found.severity));
  out.key("site").text(found.site).key("role").text(name_of(found.role));
  out.key("message").text(found.message).key("advice").text(found.advice);
  out.key("joint").flag(placed.joint).key("other_ranks").whole(placed.other_ranks);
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
  if (found.cause) {
    write(out.key("cause"), *found.cause);
  }
  write(out.key("bundle").text(found.bundle).key("history"), found.history);
  out.key("evidence").open('[');
  for (const measurement& each : found.evidence) {
    out.open('[').text(each.name).number(each.value, 17).close(']');
  }
  out.close(']').close('}');
}

void write(page::json_stream& out, const assessment& verdict) {
  out.open('{').key("runs").whole(verdict.runs).key("steps").whole(verdict.steps);
  out.key("requests").whole(verdict.requests).key("sites").whole(verdict.sites);
  out.key("ranks").open('['); // as text, which is empty for a run that is no rank
  for (const std::optional<std::uint32_t> rank : verdict.run_ranks) {
    out.text(rank ? std::to_string(*rank) : "");
  }
  out.close(']').key("jobs").whole(verdict.jobs);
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
  out.close(']').key("analyses").open('[');
  for (const placed_analysis& each : verdict.analyses) {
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
  std::vector<std::string> inputs = options.traces.paths;
  inputs.push_back(options.against.reference);
  output_file file(options.output, inputs);
  page::timeline rows;
  assessment verdict = assess(options.traces, rows);
  add_comparison(verdict, options.traces, options.against);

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
