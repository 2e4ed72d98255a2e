#include <memory>

#include "commands.hpp"
#include "console.hpp"
#include "export/candle_graph.hpp"
#include "export/exporter.hpp"

namespace tensorvigil::tool {
namespace {

void convert(const trace_options& traces, const std::unique_ptr<exporting::exporter>& format) {
  const assessment verdict = assess(traces, *format);
  format->finish(verdict);
  for (const std::string& caveat : verdict.caveats) {
    warn(caveat);
  }
}

} // namespace

exit_status run_export(const export_options& options) {
  if (options.output.empty()) {
    throw refusal("-o is empty. Give it a name.");
  }
  switch (options.format) {
  case export_format::tensorboard:
    convert(options.traces, exporting::tensorboard_exporter(options));
    break;
  case export_format::perfetto:
    convert(options.traces, exporting::perfetto_exporter(options));
    break;
  case export_format::csv:
    convert(options.traces, exporting::csv_exporter(options));
    break;
  case export_format::dot:
    convert(options.traces, exporting::dot_exporter(options));
    break;
  case export_format::candle_graph:
    export_candle_graph(options);
    break;
  }
  if (options.output != "-") {
    print("Wrote " + printable(options.output) + "\n");
  }
  return exit_status::clean;
}

} // namespace tensorvigil::tool
