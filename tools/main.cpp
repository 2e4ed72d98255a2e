#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <string_view>

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "console.hpp"

namespace tensorvigil::tool {
namespace {

void add_trace_options(CLI::App& command, trace_options& options) {
  command
      .add_option("TRACE", options.paths,
                  "A trace, with the segments beside it; a folder of traces; a candle-graph "
                  "trace; or - for standard input")
      ->type_name("")
      ->required();
  command.add_flag("--last", options.last_run, "Read only the latest start of the program");
  command
      .add_option("--config", options.config_file,
                  "Judge the run anew under this DebugConfig, beside what it recorded")
      ->type_name("FILE");
  command
      .add_option("--analysis-id", options.analysis_id,
                  "Report a trace that gives another analysis_id")
      ->type_name("ID");
  command.add_option("--build-id", options.build_id, "Report a trace that gives another build_id")
      ->type_name("ID");
}

/// They need the option that gives the reference.
void add_comparison_options(CLI::App& command, comparison_options& options,
                            CLI::Option* reference) {
  command.add_option("--map", options.map_file, "Which tensors belong together, in JSON")
      ->type_name("FILE")
      ->needs(reference);
  command
      .add_option("--precision", options.precision,
                  "The coarsest format that either side computes in, if its tensors do not show "
                  "it: f16, bf16, q8_0, q4_K and so on")
      ->type_name("TYPE")
      ->needs(reference);
  command
      .add_option("--tolerance", options.tolerance,
                  "A fixed limit on the relative error, instead of one that follows the noise")
      ->type_name("X")
      ->needs(reference);
}

CLI::Option* add_reference(CLI::App& command, comparison_options& options) {
  CLI::Option* const reference =
      command.add_option("--reference", options.reference, "Add what diff finds against this")
          ->type_name("PATH");
  add_comparison_options(command, options, reference);
  return reference;
}

CLI::App* add_inspect(CLI::App& app, inspect_options& options) {
  CLI::App* const command = app.add_subcommand("inspect", "Measure the tensors in files");
  command
      ->add_option("FILE", options.paths,
                   "A .npy, .npz or .safetensors file, the index of a sharded one, or a folder; "
                   "and .gguf, if the command was built with ggml")
      ->type_name("")
      ->required();
  command->add_flag("--json", options.json, "Write JSON");
  CLI::Option* const architecture =
      command->add_flag("--architecture", options.architecture,
                        "Describe the model instead: parameters by module, tied weights, repeated "
                        "blocks and identical units");
  command
      ->add_option("--windows", options.windows,
                   "For the receptive field: each convolution and pool on the longest path, as "
                   "KERNEL[/STRIDE[/DILATION]], such as 7/2,3/2,3,3")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("LIST")
      ->needs(architecture);
  command->add_option("-j,--threads", options.threads, "The default is one for each core")
      ->excludes(architecture)
      ->check(CLI::Range(1U, 1024U).description(""))
      ->type_name("N");
  command
      ->add_option("--config", options.config_file,
                   "A DebugConfig, for its statistics_only or architecture_analysis_config")
      ->type_name("FILE");
  command->footer("Exit status: 0 if every value is finite, 1 if not, 2 if a file cannot be read.\n"
                  "With --architecture it is 0 or 2.\n"
                  "Example: tensorvigil inspect model.safetensors");
  return command;
}

CLI::App* add_summary(CLI::App& app, summary_options& options) {
  CLI::App* const command = app.add_subcommand("summary", "Say what went wrong first in a run");
  add_trace_options(*command, options.traces);
  CLI::Option* const reference = add_reference(*command, options.against);
  command->add_flag("--json", options.json, "Write JSON");
  command
      ->add_flag("-f,--follow", options.follow,
                 "Show findings as a running job records them, until it ends or Ctrl-C")
      ->excludes(reference);
  command->footer("Exit status: 0 with no High or Critical finding, 1 with one, 2 if a trace "
                  "cannot be read.\nExample: tensorvigil summary run.jsonl --follow");
  return command;
}

CLI::App* add_diff(CLI::App& app, diff_command_options& options) {
  CLI::App* const command =
      app.add_subcommand("diff", "Find the first tensor that departs from a reference");
  CLI::Option* const reference =
      command
          ->add_option("REFERENCE", options.against.reference,
                       "A trace, a .safetensors, .npz or .npy file, or a folder of .npy files")
          ->type_name("")
          ->required();
  command->add_option("RUN", options.run, "Any of those")->type_name("")->required();
  add_comparison_options(*command, options.against, reference);
  command->add_flag("--json", options.json, "Write JSON");
  command->add_flag("--all", options.all, "List every pair and every unmatched name");
  command
      ->add_option("--config", options.config_file,
                   "A DebugConfig, for its differential_debugging_config")
      ->type_name("FILE");
  command->footer("Exit status: 0 if the tensors agree, 1 at a divergence, 2 if a side cannot be "
                  "read or nothing matches.\n"
                  "Example: tensorvigil diff reference.safetensors dump --map names.json");
  return command;
}

CLI::App* add_report(CLI::App& app, report_options& options) {
  CLI::App* const command =
      app.add_subcommand("report", "Write one HTML page on a run, which works offline");
  add_trace_options(*command, options.traces);
  add_reference(*command, options.against);
  command->add_option("-o,--output", options.output, "The page to write")
      ->type_name("FILE")
      ->required();
  command->footer("Example: tensorvigil report run.jsonl -o run.html");
  return command;
}

CLI::App* add_export(CLI::App& app, export_options& options) {
  static const std::map<std::string, export_format> formats = {
      {"tensorboard", export_format::tensorboard},
      {"perfetto", export_format::perfetto},
      {"csv", export_format::csv},
      {"dot", export_format::dot},
      {"candle-graph", export_format::candle_graph}};
  CLI::App* const command = app.add_subcommand("export", "Convert a run for another viewer");
  add_trace_options(*command, options.traces);
  command
      ->add_option_function<std::string>(
          "--to", [&options](const std::string& name) { options.format = formats.at(name); },
          "tensorboard, perfetto, csv, dot or candle-graph")
      ->check(CLI::IsMember(formats).description(""))
      ->type_name("FORMAT")
      ->required();
  command
      ->add_option("-o,--output", options.output,
                   "A folder for tensorboard; otherwise a file, or - for standard output. "
                   "candle-graph is one document if the name ends in .json, and else JSON Lines")
      ->type_name("PATH")
      ->required();
  command
      ->add_option("--candle-version", options.candle_version,
                   "Name the schema candle-graph/runtime/1 or /2 instead of /3")
      ->check(CLI::Range(1, 3).description(""))
      ->type_name("N");
  command->footer("Example: tensorvigil export run.jsonl --to tensorboard -o logs");
  return command;
}

exit_status run(int argc, char** argv) {
  CLI::App app("Finds where a model's numbers first went wrong, and why.", "tensorvigil");
  app.set_version_flag("--version", "tensorvigil " TENSORVIGIL_VERSION);
  app.require_subcommand(0, 1);
  app.footer("A program leaves a trace if its pipeline has tv::collect::trace.\n"
             "'tensorvigil SUBCOMMAND --help' says more.");

  inspect_options inspect;
  summary_options summary;
  diff_command_options diff;
  report_options report;
  export_options exported;
  const CLI::App* const inspecting = add_inspect(app, inspect);
  const CLI::App* const summarising = add_summary(app, summary);
  const CLI::App* const comparing = add_diff(app, diff);
  const CLI::App* const reporting = add_report(app, report);
  const CLI::App* const exporting = add_export(app, exported);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) {
      std::string_view reason = error.what();
      if (constexpr std::string_view own = "tensorvigil: "; reason.starts_with(own)) {
        reason.remove_prefix(own.size());
      }
      throw refusal(std::string(reason) + ". See --help.");
    }
    app.exit(error);
    return exit_status::clean;
  }

  if (inspecting->parsed()) {
    return inspect.architecture ? run_architecture(inspect) : run_inspect(inspect);
  }
  if (summarising->parsed()) {
    return run_summary(summary);
  }
  if (comparing->parsed()) {
    return run_diff(diff);
  }
  if (reporting->parsed()) {
    return run_report(report);
  }
  if (exporting->parsed()) {
    if (exported.candle_version && exported.format != export_format::candle_graph) {
      throw refusal("--candle-version goes with --to candle-graph.");
    }
    return run_export(exported);
  }
  std::fputs(app.help().c_str(), stderr);
  return exit_status::could_not_run;
}

} // namespace
} // namespace tensorvigil::tool

int main(int argc, char** argv) {
  namespace tool = tensorvigil::tool;
  try {
    return static_cast<int>(tool::run(argc, argv));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tensorvigil: %s\n", tool::printable(error.what()).c_str());
    return static_cast<int>(tool::exit_status::could_not_run);
  }
}
